// fma, division and square root with a single rounding, from a device that promises none.

#ifndef PICK
#define TOPIC "correctly_rounded.cl"
#include "each_precision.h"
#else

// Of the two numbers around an inexact sum, this takes the odd one, so that a later rounding to
// fewer digits still sees on which side the sum lay.
EXPORT real __clnb_sum_rounded_to_odd(real a, real b) {
  real2 sum = exact_sum(a, b);
  word bits = TO_BITS(sum.hi);
  return bits & 1 ? sum.hi : FROM_BITS(bits + step_towards(sum.hi, sum.lo));
}

// Boldo and Melquiond's emulation: adding the two halves of the result rounds a b + c correctly.
HELPER real2 fma_in_two_terms(real a, real b, real c) {
  real2 product = exact_product(a, b);
  real2 sum = exact_sum(c, product.hi);
  return wide(sum.hi, __clnb_sum_rounded_to_odd(sum.lo, product.lo));
}

// The same on the mantissas, for operands whose partial results would leave the normal range.
HELPER real fma_of_any_size(real a, real b, real c) {
  if (!is_finite_nonzero(a) | !is_finite_nonzero(b)) return a * b + c;
  if (!is_finite(c)) return c;
  int a_exponent, b_exponent, c_exponent;
  a = split_exponent(a, &a_exponent);
  b = split_exponent(b, &b_exponent);
  int exponent = a_exponent + b_exponent;
  if (is_finite_nonzero(c)) {
    real c_mantissa = split_exponent(c, &c_exponent);
    int gap = c_exponent - exponent;
    if (gap > MANTISSA_BITS + 4) return c;
    // Below the product's last digit, only the sign of c matters.
    c = c_mantissa * POWER_OF_TWO(max(gap, -2 * MANTISSA_BITS - 4));
  }
  real2 terms = fma_in_two_terms(a, b, c);
  real2 result = exact_sum(terms.hi, terms.lo);
  return result.hi == 0 ? 0 : scale_rounded(result.hi, result.lo, exponent);
}

HELPER bool exponent_is_within(real x, int limit) {
  word lowest = TO_BITS(POWER_OF_TWO(-limit));
  return magnitude_bits(x) - lowest < TO_BITS(POWER_OF_TWO(limit)) - lowest;
}

EXPORT real __clnb_fma(real a, real b, real c) {
  if (__hw_fma_is_fused()) return __glsl_Fma(a, b, c);
  const int limit = PICK(36, 400);
  bool c_is_moderate = exponent_is_within(c, 2 * limit) | (magnitude_bits(c) == 0);
  if (exponent_is_within(a, limit) & exponent_is_within(b, limit) & c_is_moderate) {
    real2 terms = fma_in_two_terms(a, b, c);
    return terms.hi + terms.lo;
  }
  return fma_of_any_size(a, b, c);
}

EXPORT real __clnb_divide_rounded(real a, real b) {
  int a_exponent, b_exponent;
  real dividend = split_exponent(a, &a_exponent);
  real divisor = split_exponent(b, &b_exponent);
  if (!is_finite_nonzero(a) | !is_finite_nonzero(b)) {
    // Beside a zero, an infinity or a NaN, only the other operand's sign matters.
    return (is_finite_nonzero(a) ? dividend : a) / (is_finite_nonzero(b) ? divisor : b);
  }
  // Of the two numbers around the quotient, take the one that leaves less.
  real quotient = accurate_quotient(dividend, divisor);
  real excess = times_sign_of(residual(dividend, quotient, divisor), divisor);
  real other = FROM_BITS(TO_BITS(quotient) + step_towards(quotient, excess));
  real other_excess = times_sign_of(residual(dividend, other, divisor), divisor);
  if (fabs(other_excess) < fabs(excess)) {
    quotient = other;
    excess = other_excess;
  }
  return scale_rounded(quotient, excess, a_exponent - b_exponent);
}

EXPORT real __clnb_sqrt_rounded(real x) {
  if (TO_BITS(x) > SIGN_BIT) return NAN;
  if (!is_finite_nonzero(x)) return x;
  int exponent;
  real square = split_exponent(x, &exponent);
  if (exponent & 1) square *= 2;
  // A float's estimate is far cheaper than a double's, and the square is now in its range.
  real estimate = rsqrt((float)square);
  real root = root_from_inverse(square, improve_inverse_root(square, estimate));
  // Tuckerman's test: the nearest root has root below < square <= root above.
  real below = FROM_BITS(TO_BITS(root) - 1), above = FROM_BITS(TO_BITS(root) + 1);
  bool too_small = residual(square, root, above) > 0;
  bool too_large = residual(square, root, below) <= 0;
  return (too_small ? above : too_large ? below : root) * POWER_OF_TWO(exponent >> 1);
}

#endif
