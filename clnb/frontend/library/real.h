// Taking floating-point numbers apart and putting them together.
// These work on the bits, so they keep denormals even on a device that flushes them.

HELPER word magnitude_bits(real x) { return TO_BITS(x) & ~SIGN_BIT; }

HELPER word sign_bit(real x) { return TO_BITS(x) & SIGN_BIT; }

// Negates x if the sign bit of `sign` is set.
HELPER real times_sign_of(real x, real sign) { return FROM_BITS(TO_BITS(x) ^ sign_bit(sign)); }

HELPER bool is_finite(real x) { return fabs(x) < INFINITY; }

HELPER bool is_finite_nonzero(real x) { return magnitude_bits(x) - 1 < BITS_OF_INFINITY - 1; }

// Returns m, normal, with magnitude = m 2^shift.
HELPER real make_normal(real magnitude, int* shift) {
  bool denormal = TO_BITS(magnitude) < IMPLICIT_BIT;
  real raised = FROM_BITS(TO_BITS(magnitude) | BITS_OF_ONE) - 1;
  *shift = denormal ? 1 - EXPONENT_BIAS : 0;
  return denormal ? raised : magnitude;
}

// Returns m, with x = m 2^exponent and 1 <= |m| < 2. x is finite and not zero.
HELPER real split_exponent(real x, int* exponent) {
  word bits = TO_BITS(make_normal(FROM_BITS(magnitude_bits(x)), exponent));
  *exponent += (int)(bits >> MANTISSA_BITS) - EXPONENT_BIAS;
  return FROM_BITS(sign_bit(x) | BITS_OF_ONE | (bits & MANTISSA_MASK));
}

// Returns the integer m, with |x| = m 2^(exponent - MANTISSA_BITS) and IMPLICIT_BIT set.
HELPER word integer_mantissa(real x, int* exponent) {
  return (TO_BITS(split_exponent(x, exponent)) & MANTISSA_MASK) | IMPLICIT_BIT;
}

// Returns value / 2^count, rounded to nearest, ties to even. count is at least 1.
HELPER word shift_right_to_nearest(word value, int count) {
  word below_half = ((word)1 << (count - 1)) - 1;
  return (value + below_half + ((value >> count) & 1)) >> count;
}

// Returns the step in x's bits that moves it towards x + excess.
HELPER word step_towards(real x, real excess) {
  return excess == 0 ? 0 : sign_bit(x) == sign_bit(excess) ? 1 : -1;
}

// Returns (x + excess) 2^n with one rounding. x is finite, not zero, and x + excess rounded;
// excess only breaks the ties of a denormal result.
HELPER real scale_rounded(real x, real excess, int n) {
  int exponent;
  word mantissa = integer_mantissa(x, &exponent);
  int biased = exponent + n + EXPONENT_BIAS;
  word bits = ((word)(biased - 1) << MANTISSA_BITS) + mantissa;
  if (biased > 2 * EXPONENT_BIAS) bits = BITS_OF_INFINITY;
  if (biased < 1) {
    int dropped = min(1 - biased, MANTISSA_BITS + 2);
    bits = shift_right_to_nearest((mantissa << 2) + step_towards(x, excess), dropped + 2);
  }
  return FROM_BITS(sign_bit(x) | bits);
}

// Returns x * factor rounded to an integer, and that integer's low bits in n.
// Adding 1.5 2^MANTISSA_BITS pushes the fraction out, and is faster than a conversion.
HELPER real nearest_multiple(real x, real factor, int* n) {
  const real rounder = PICK(0x1.8p23f, 0x1.8p52);
  real shifted = MAD(x, factor, rounder);
  *n = (int)(TO_BITS(shifted) - TO_BITS(rounder));
  return shifted - rounder;
}

// Unlike clamp, this lets a NaN through.
HELPER real limit_magnitude(real x, real limit) {
  return fabs(x) > limit ? times_sign_of(limit, x) : x;
}

// Returns f(x), given as `ordinary`, for an f that has this slope at zero.
HELPER real near_zero_linear(real x, real slope, real ordinary) {
#if IS_DOUBLE
  if (MENDS_DENORMALS && fabs(x) < 0x1p-900) return slope == 1 ? x : lowered(raised(x) * slope);
#endif
  return ordinary;
}
