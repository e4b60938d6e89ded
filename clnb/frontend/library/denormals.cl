// The slow paths of doubles, for a device that flushes denormals. clnb/passes/legalize/keep_denormals.py
// calls them. lavapipe copies a function into each caller, so they are short before they are fast.

#ifndef PICK
#define TOPIC "denormals.cl"
#include "each_precision.h"
#elif IS_DOUBLE

// A denormal becomes a number just above DBL_MIN, which the device does not take for zero.
EXPORT double __clnb_gradual_stand_in(double x) {
  return FROM_BITS(TO_BITS(x) | (magnitude_bits(x) - 1 < IMPLICIT_BIT - 1 ? IMPLICIT_BIT : 0));
}

// Two numbers that the device puts in the order of x and y. Flushing only one keeps the order.
EXPORT double2 __clnb_gradual_stand_ins(double x, double y) {
  bool both_are_tiny = (magnitude_bits(x) | magnitude_bits(y)) - 1 < IMPLICIT_BIT - 1;
  word exponent = both_are_tiny ? BITS_OF_ONE : 0;
  return (double2)(FROM_BITS(TO_BITS(x) | exponent), FROM_BITS(TO_BITS(y) | exponent));
}

EXPORT double __clnb_gradual_widen(float x) {
  double denormal = copysign((double)(int)(as_uint(x) & 0x7fffff) * 0x1p-149, (double)x);
  return fabs(x) < FLT_MIN ? denormal : (double)x;
}

// Adding 2^-97 leaves a denormal float's digits in the mantissa.
EXPORT float __clnb_gradual_narrow(double x) {
  float denormal = copysign(as_float((uint)TO_BITS(fabs(x) + 0x1p-97)), (float)x);
  return fabs(x) < FLT_MIN ? denormal : (float)x;
}

EXPORT double __clnb_gradual_inverse_sqrt(double x) {
  bool is_tiny = fabs(x) < DBL_MIN;
  return __glsl_InverseSqrt(is_tiny ? raised(x) : x) * (is_tiny ? 0x1p511 : 1);
}

EXPORT double __clnb_gradual_fma(double a, double b, double c) {
  bool in_order = magnitude_bits(a) < magnitude_bits(b);
  double small = in_order ? a : b, large = in_order ? b : a;
  double x = raised(small), y = __clnb_gradual_stand_in(large), z = raised(c);
  double2 product = exact_product(x, y);
  bool is_tiny = (fabs(product.hi) < 0x1p222) & (fabs(c) < 0x1p-800);
  if (!is_tiny) {
    // The result is far from the denormals, so a denormal c can only break a tie.
    bool is_denormal = fabs(small) < DBL_MIN;
    x = is_denormal ? x : small;
    y = is_denormal ? y * 0x1p-1022 : y;
    z = __clnb_gradual_stand_in(c);
  }
  double result = fma(x, y, z);
  double2 sum = exact_sum(product.hi, z);
  return is_tiny ? lowered(result, ((sum.hi - result) + sum.lo) + product.lo) : result;
}

EXPORT double __clnb_gradual_divide(double a, double b) {
  bool b_is_tiny = fabs(b) < DBL_MIN;
  double dividend = raised(a), divisor = b_is_tiny ? raised(b) : b;
  double quotient = dividend / divisor;
  // Unless b was raised, an overflow shows that a and a / b are both normal.
  if (b_is_tiny) return quotient;
  double excess = times_sign_of(residual(dividend, quotient, divisor), divisor);
  return is_finite(quotient) ? lowered(quotient, excess) : a / b;
}

#endif
