// asin, acos, atan and atan2, in radians and in half turns.
// The polynomials come from tests/library/fit_coefficients.py.

#ifndef PICK
#define TOPIC "inverse_trigonometric.cl"
#include "each_precision.h"
#else

// Returns half_turns pi + radians, in the unit asked for. half_turns is 0, 1/2 or 1.
HELPER real angle_from(real half_turns, real radians, bool in_half_turns) {
  if (in_half_turns) return half_turns + MAD(radians, INVERSE_PI_HI, radians * INVERSE_PI_LO);
  return MAD(half_turns, PI_HI, MAD(half_turns, PI_LO, radians));
}

#define ONE_RADIAN(in_half_turns) ((in_half_turns) ? INVERSE_PI_HI : 1)

// Returns asin(a) for a up to 1/2. Above, where the series is slow, it returns acos(a), which is
// 2 asin(sqrt((1 - a) / 2)).
HELPER real asin_or_acos(real a) {
  bool folded = a > 0.5f;
  real z = folded ? MAD(a, -0.5f, 0.5f) : a * a;
  real s = folded ? accurate_sqrt(z) : a;
  real angle = MAD(s * z, asin_polynomial(z), s);
  return a > 1 ? NAN : folded ? 2 * angle : angle;
}

HELPER real arcsine(real x, bool in_half_turns) {
  bool folded = fabs(x) > 0.5f;
  real angle = asin_or_acos(fabs(x));
  real half_turns = folded ? 0.5f : 0;
  angle = times_sign_of(angle_from(half_turns, folded ? -angle : angle, in_half_turns), x);
  return near_zero_linear(x, ONE_RADIAN(in_half_turns), angle);
}

HELPER real arccosine(real x, bool in_half_turns) {
  bool folded = fabs(x) > 0.5f;
  real angle = times_sign_of(asin_or_acos(fabs(x)), x);
  real half_turns = !folded ? 0.5f : x < 0 ? 1 : 0;
  return angle_from(half_turns, folded ? angle : -angle, in_half_turns);
}

// For t from 0 to 1.
HELPER real atan_in_first_octant(real t) {
  real z = t * t;
  return MAD(t * z, atan_polynomial(z), t);
}

HELPER real arctangent(real x, bool in_half_turns) {
  real a = fabs(x);
  bool steep = a > 1;
  // A huge divisor is outside Vulkan's guarantee.
  real angle = atan_in_first_octant(steep ? 1 / fmin(a, (real)0x1p100f) : a);
  real half_turns = steep ? 0.5f : 0;
  angle = times_sign_of(angle_from(half_turns, steep ? -angle : angle, in_half_turns), x);
  return near_zero_linear(x, ONE_RADIAN(in_half_turns), angle);
}

// Returns smaller / larger for 0 <= smaller < larger, both scaled to where the division is safe.
HELPER real slope_of(real smaller, real larger) {
#if IS_DOUBLE
  if (MENDS_DENORMALS) return __clnb_gradual_divide(smaller, larger);
#endif
  real scale = larger > PICK(0x1p100f, 0x1p900) ? 0x1p-28f
               : larger < 0x1p70f               ? PICK(0x1p56f, 0x1p200)
                                                : 1;
  return larger == INFINITY ? 0 : accurate_quotient(smaller * scale, larger * scale);
}

HELPER real arctangent_of_point(real y, real x, bool in_half_turns) {
  if (isnan(x) | isnan(y)) return NAN;
  real run = fabs(x), rise = fabs(y);
  bool leftwards = sign_bit(x) != 0;
  if (run == rise) {
    real half_turns = rise == 0 ? (leftwards ? 1 : 0) : (leftwards ? 0.75f : 0.25f);
    return times_sign_of(in_half_turns ? half_turns : half_turns * PI_HI, y);
  }
  bool steep = rise > run;
  real slope = slope_of(fmin(run, rise), fmax(run, rise));
  real angle = atan_in_first_octant(slope);
  real half_turns = steep ? 0.5f : leftwards ? 1 : 0;
  angle = angle_from(half_turns, steep == leftwards ? angle : -angle, in_half_turns);
  if (half_turns == 0) angle = near_zero_linear(slope, ONE_RADIAN(in_half_turns), angle);
  return times_sign_of(angle, y);
}

EXPORT real __clnb_asin(real x) { return arcsine(x, false); }
EXPORT real __clnb_asinpi(real x) { return arcsine(x, true); }
EXPORT real __clnb_acos(real x) { return arccosine(x, false); }
EXPORT real __clnb_acospi(real x) { return arccosine(x, true); }
EXPORT real __clnb_atan(real x) { return arctangent(x, false); }
EXPORT real __clnb_atanpi(real x) { return arctangent(x, true); }
EXPORT real __clnb_atan2(real y, real x) { return arctangent_of_point(y, x, false); }
EXPORT real __clnb_atan2pi(real y, real x) { return arctangent_of_point(y, x, true); }

#endif
