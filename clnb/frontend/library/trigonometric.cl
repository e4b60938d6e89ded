// sin, cos and tan, of radians and of half turns. Each reduces its argument to
// quadrant pi/2 + r, with |r| at most a little over pi/4.
// The polynomials come from tests/library/fit_coefficients.py.

#ifndef PICK
#define TOPIC "trigonometric.cl"
#include "each_precision.h"
#else

// Returns one word of the digits of 2/pi, from `offset` bits into the table's word `index`.
HELPER word two_over_pi_digits(int index, word offset) {
  word first = PICK(TWO_OVER_PI_32, TWO_OVER_PI_64)[index];
  word second = PICK(TWO_OVER_PI_32, TWO_OVER_PI_64)[index + 1];
  return first << offset | second >> 1 >> (WORD_BITS - 1 - offset);
}

// Payne and Hanek's reduction: multiply by 2/pi in integers, skipping the leading digits, which
// only add whole turns. Returns r and the quadrant. It is a function of its own to keep the
// callers small.
EXPORT real2 __clnb_reduce_huge_angle(real angle) {
  if (!is_finite(angle)) return (real2)(NAN, 0);
  word mantissa = (TO_BITS(angle) & MANTISSA_MASK) | IMPLICIT_BIT;
  uint skipped = (uint)(TO_BITS(angle) >> MANTISSA_BITS) - EXPONENT_BIAS - MANTISSA_BITS
                 + WORD_BITS - 2;
  int index = skipped / WORD_BITS;
  word offset = skipped % WORD_BITS;
  word digits_0 = two_over_pi_digits(index, offset);
  word digits_1 = two_over_pi_digits(index + 1, offset);
  word digits_2 = two_over_pi_digits(index + 2, offset);

  // The fraction of a turn, in three words.
  word low = mantissa * digits_2;
  word carried = mul_hi(mantissa, digits_2);
  word middle = mantissa * digits_1 + carried;
  word high = mantissa * digits_0 + mul_hi(mantissa, digits_1) + (middle < carried);

  // Past the middle of a quadrant, measure back from the next one.
  uint quadrant = (uint)((high + (SIGN_BIT >> 2)) >> (WORD_BITS - 2));
  high = high << 2 | middle >> (WORD_BITS - 2);
  middle = middle << 2 | low >> (WORD_BITS - 2);
  word sign = high & SIGN_BIT;
  if (sign) {
    high = ~high;
    middle = ~middle;
  }

  // No float or double is close enough to a multiple of pi/2 for `high` to be zero.
  word zeros = clz(high);
  word fraction = high << zeros | middle >> (WORD_BITS - zeros);
  real r = (real)mul_hi(fraction, QUARTER_PI_FRACTION) * POWER_OF_TWO(1 - WORD_BITS - (int)zeros);
  return (real2)(FROM_BITS(TO_BITS(r) | sign), (real)quadrant);
}

// Cody and Waite's reduction: subtract a multiple of pi/2 part by part. The angle has no sign.
HELPER real reduce_radians(real angle, int* quadrant) {
  real multiple = nearest_multiple(angle, TWO_OVER_PI, quadrant);
  real r, limit;
  if (__hw_fma_is_fused()) {
    limit = PICK(0x1p17f, 0x1p40);
    r = MAD(multiple, -HALF_PI_1, angle);
    r = MAD(multiple, -HALF_PI_2, r);
    r = MAD(multiple, -HALF_PI_3, r);
  } else {
    limit = PICK(0x1.8p12f, 0x1.8p27);
    r = MAD(multiple, -SHORT_HALF_PI_1, angle);
    r = MAD(multiple, -SHORT_HALF_PI_2, r);
    r = MAD(multiple, -SHORT_HALF_PI_3, r);
    r = MAD(multiple, -SHORT_HALF_PI_4, r);
    r = MAD(multiple, -SHORT_HALF_PI_5, r);
  }
  if (angle > limit) {
    real2 reduced = __clnb_reduce_huge_angle(angle);
    r = reduced.x;
    *quadrant = (int)reduced.y;
  }
  return r;
}

// Only the final conversion to radians rounds. The angle has no sign.
HELPER real reduce_half_turns(real angle, int* quadrant) {
  angle -= 2 * floor(0.5f * angle);
  real rest = MAD(nearest_multiple(angle, (real)2, quadrant), -0.5f, angle);
  return MAD(rest, PI_HI, rest * PI_LO);
}

HELPER real sin_in_quadrant(real r, int quadrant) {
  real z = r * r;
  real sine = MAD(r * z, sin_polynomial(z), r);
  real cosine = MAD(z, cos_polynomial(z), 1);
  word sign = (word)quadrant << (WORD_BITS - 2) & SIGN_BIT;
  return FROM_BITS(TO_BITS(quadrant & 1 ? cosine : sine) ^ sign);
}

HELPER real tan_in_quadrant(real r, int quadrant) {
  real z = r * r;
  real tangent = MAD(r * z, tan_polynomial(z), r);
  return quadrant & 1 ? accurate_quotient((real)-1, tangent) : tangent;
}

EXPORT real __clnb_sin(real x) {
  int quadrant;
  real r = reduce_radians(fabs(x), &quadrant);
  return near_zero_linear(x, (real)1, times_sign_of(sin_in_quadrant(r, quadrant), x));
}

EXPORT real __clnb_cos(real x) {
  int quadrant;
  real r = reduce_radians(fabs(x), &quadrant);
  return sin_in_quadrant(r, quadrant + 1);
}

EXPORT real2 __clnb_sincos(real x) {
  int quadrant;
  real r = reduce_radians(fabs(x), &quadrant);
  real sine = near_zero_linear(x, (real)1, times_sign_of(sin_in_quadrant(r, quadrant), x));
  return (real2)(sine, sin_in_quadrant(r, quadrant + 1));
}

EXPORT real __clnb_tan(real x) {
  int quadrant;
  real r = reduce_radians(fabs(x), &quadrant);
  return near_zero_linear(x, (real)1, times_sign_of(tan_in_quadrant(r, quadrant), x));
}

// The specification fixes the signs of the exact zeros and infinities below.

HELPER real without_negative_zero(real x) { return FROM_BITS(x == 0 ? 0 : TO_BITS(x)); }

EXPORT real __clnb_sinpi(real x) {
  int quadrant;
  real r = reduce_half_turns(fabs(x), &quadrant);
  real sine = times_sign_of(without_negative_zero(sin_in_quadrant(r, quadrant)), x);
  return near_zero_linear(x, PI_HI, sine);
}

EXPORT real __clnb_cospi(real x) {
  int quadrant;
  real r = reduce_half_turns(fabs(x), &quadrant);
  return without_negative_zero(sin_in_quadrant(r, quadrant + 1));
}

EXPORT real __clnb_tanpi(real x) {
  int quadrant;
  real r = reduce_half_turns(fabs(x), &quadrant);
  word on_axis = (quadrant & 1 ? BITS_OF_INFINITY : 0) | (quadrant & 2 ? SIGN_BIT : 0);
  real tangent = times_sign_of(r == 0 ? FROM_BITS(on_axis) : tan_in_quadrant(r, quadrant), x);
  return near_zero_linear(x, PI_HI, tangent);
}

#endif
