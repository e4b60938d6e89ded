// Arithmetic beyond the precision of `real`. A wide number is a real2 worth .hi + .lo.
// Operands must keep well away from overflow and underflow.

HELPER real2 wide(real hi, real lo) { return (real2)(lo, hi); }

// Exact, given |a| >= |b| or a = 0.
HELPER real2 ordered_sum(real a, real b) {
  real sum = a + b;
  return wide(sum, b - (sum - a));
}

HELPER real2 exact_sum(real a, real b) {
  real sum = a + b;
  real from_b = sum - a;
  return wide(sum, (a - (sum - from_b)) + (b - from_b));
}

// x rounded to half its digits, so that products of such halves are exact.
HELPER real upper_half(real x) {
  const word unit = (word)1 << PICK(12, 27);
  return FROM_BITS((TO_BITS(x) + unit / 2) & -unit);
}

HELPER real2 exact_product(real a, real b) {
  real product = a * b;
  if (__hw_fma_is_fused()) return wide(product, MAD(a, b, -product));
  real a_hi = upper_half(a), a_lo = a - a_hi;
  real b_hi = upper_half(b), b_lo = b - b_hi;
  return wide(product, a_hi * b_hi - product + a_hi * b_lo + a_lo * b_hi + a_lo * b_lo);
}

// Returns target - a b with one rounding, given that a b is close to target.
HELPER real residual(real target, real a, real b) {
  if (__hw_fma_is_fused()) return MAD(-a, b, target);
  real2 product = exact_product(a, b);
  return (target - product.hi) - product.lo;
}

HELPER real2 wide_sum(real2 a, real2 b) {
  real2 sum = exact_sum(a.hi, b.hi);
  return ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}

HELPER real2 wide_product(real2 a, real b) {
  real2 product = exact_product(a.hi, b);
  return wide(product.hi, MAD(a.lo, b, product.lo));
}

HELPER real2 wide_product(real2 a, real2 b) {
  real2 product = wide_product(a, b.hi);
  return wide(product.hi, MAD(a.hi, b.lo, product.lo));
}

HELPER real2 wide_quotient(real a, real2 b) {
  real inverse = 1 / b.hi;
  real quotient = a * inverse;
  return wide(quotient, MAD(-quotient, b.lo, residual(a, quotient, b.hi)) * inverse);
}

// Barely over half an ULP, where the device's division may be off by 2.5.
HELPER real accurate_quotient(real a, real b) {
  real inverse = 1 / b;
  real quotient = a * inverse;
  return MAD(residual(a, quotient, b), inverse, quotient);
}

// Likewise for the square root of a positive x, given 1 over that root to within a few ULP.
HELPER real root_from_inverse(real x, real inverse) {
  real root = x * inverse;
  return MAD(residual(x, root, root), 0.5f * inverse, root);
}

// x is finite.
HELPER real accurate_sqrt(real x) { return x == 0 ? x : root_from_inverse(x, rsqrt(x)); }

// One third-order step towards 1 / sqrt(x), which triples the good bits.
HELPER real improve_inverse_root(real x, real estimate) {
  real error = MAD(-x * estimate, estimate, 1);
  return MAD(estimate * error, MAD(error, 0.375f, 0.5f), estimate);
}
