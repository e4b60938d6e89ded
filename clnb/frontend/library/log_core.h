// The natural logarithm, for the topics that build on it.

HELPER bool is_positive_finite(real x) { return (x > 0) & (x < INFINITY); }

// Returns f, with x = (1 + f) 2^exponent and 1 + f between sqrt(1/2) and sqrt(2).
HELPER real reduce_for_log(real x, real* exponent) {
  int shift;
  word bits = TO_BITS(make_normal(x, &shift));
  word exponent_field = (bits - TO_BITS(SQRT_HALF)) & ~MANTISSA_MASK;
  *exponent = (int)((signed_word)exponent_field >> MANTISSA_BITS) + shift;
  return FROM_BITS(bits - exponent_field) - 1;
}

// The logarithm of a positive, finite x, with about 6 (float) or 10 (double) extra bits.
// It uses log(1 + f) = 2 atanh(s), where s = f / (2 + f).
HELPER real2 wide_log(real x) {
  real exponent;
  real f = reduce_for_log(x, &exponent);
  real2 s = wide_quotient(f, ordered_sum((real)2, f));
  real2 sum = ordered_sum(exponent * SHORT_LN2_HI, 2 * s.hi);
  real z = s.hi * s.hi;
  real small_terms = MAD(exponent, SHORT_LN2_LO, sum.lo);
#if IS_DOUBLE
  // Results reach 2^1024, so pow magnifies even the rounding errors of the cubic term.
  real2 factor = ordered_sum(TWO_THIRDS_HI, MAD(z, atanh_polynomial(z), TWO_THIRDS_LO));
  real2 cubic = wide_product(wide_product(exact_product(s.hi, s.hi), s.hi), factor);
  small_terms = MAD(s.lo, MAD(2, MAD(z, z, z), 2), small_terms);
  return wide_sum(wide(sum.hi, small_terms), cubic);
#else
  small_terms = MAD(s.lo, MAD(2, z, 2), small_terms);
  real factor = MAD(z, atanh_polynomial(z), TWO_THIRDS_HI);
  return ordered_sum(sum.hi, MAD(s.hi * z, factor, small_terms));
#endif
}
