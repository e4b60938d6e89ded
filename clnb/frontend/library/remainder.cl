// fmod, remainder and remquo: exact, by long division of the mantissas.

#ifndef PICK
#define TOPIC "remainder.cl"
#include "each_precision.h"
#else

// Returns |x| - quotient |y|, with the quotient rounded down or to nearest even, and that
// quotient's low bits. x and y are finite and not zero.
HELPER real divide_magnitudes(real x, real y, bool to_nearest, uint* quotient) {
  int x_exponent, y_exponent;
  word rest = integer_mantissa(x, &x_exponent);
  // Doubled, so that half of it is an integer too.
  word divisor = integer_mantissa(y, &y_exponent) << 1;
  int digits_left = x_exponent - y_exponent + 1;
  *quotient = 0;
  if (digits_left < 0) return FROM_BITS(magnitude_bits(x));

  while (digits_left > 0) {
    int digits = min(digits_left, WORD_BITS - MANTISSA_BITS - 2);
    rest <<= digits;
    word part = rest / divisor;
    rest -= part * divisor;
    *quotient = (*quotient << digits) + (uint)part;
    digits_left -= digits;
  }
  bool round_up = to_nearest & (2 * rest + (*quotient & 1) > divisor);
  *quotient += round_up;
  real result = (real)(signed_word)(round_up ? rest - divisor : rest);
  return rest == 0 ? 0 : scale_rounded(result, (real)0, y_exponent - MANTISSA_BITS - 1);
}

HELPER real signed_remainder(real x, real y, bool to_nearest, uint* quotient) {
  *quotient = 0;
  if (!is_finite(x) | isnan(y) | (magnitude_bits(y) == 0)) return NAN;
  if (!is_finite_nonzero(x) | isinf(y)) return x;
  return times_sign_of(divide_magnitudes(x, y, to_nearest, quotient), x);
}

EXPORT real __clnb_fmod(real x, real y) {
  uint quotient;
  return signed_remainder(x, y, false, &quotient);
}

EXPORT real2 __clnb_remquo(real x, real y) {
  uint quotient;
  real rest = signed_remainder(x, y, true, &quotient);
  // OpenCL asks for seven bits.
  int low_bits = quotient & 0x7f;
  return (real2)(rest, (real)(sign_bit(x) == sign_bit(y) ? low_bits : -low_bits));
}

EXPORT real __clnb_remainder(real x, real y) { return __clnb_remquo(x, y).x; }

#endif
