// Rounding to integers, and the fractions left over.

#ifndef PICK
#define TOPIC "rounding.cl"
#include "each_precision.h"
#else

EXPORT real __clnb_ceil(real x) { return __glsl_Ceil(x); }
EXPORT real __clnb_floor(real x) { return __glsl_Floor(x); }

#if IS_DOUBLE

// For doubles, lavapipe's Trunc leaves numbers above 2^24 alone, and its RoundEven rounds 1.5 to 1.
EXPORT double __clnb_trunc(double x) { return times_sign_of(floor(fabs(x)), x); }

EXPORT double __clnb_rint(double x) {
  double whole = floor(fabs(x));
  double fraction = fabs(x) - whole;
  bool is_odd = floor(0.5 * whole) != 0.5 * whole;
  bool up = (fraction > 0.5) | ((fraction == 0.5) & is_odd);
  return times_sign_of(up ? whole + 1 : whole, x);
}

#else

EXPORT float __clnb_trunc(float x) { return __glsl_Trunc(x); }
EXPORT float __clnb_rint(float x) { return __glsl_RoundEven(x); }

#endif

// Vulkan's Round may send ties either way.
EXPORT real __clnb_round(real x) {
  real whole = trunc(fabs(x));
  return times_sign_of(fabs(x) - whole >= 0.5f ? whole + 1 : whole, x);
}

EXPORT real2 __clnb_modf(real x) {
  real whole = trunc(x);
  return (real2)(copysign(isinf(x) ? 0 : x - whole, x), whole);
}

EXPORT real2 __clnb_fract(real x) {
  real whole = floor(x);
  real fraction = x - whole;
  // A tiny negative x would round up to 1.
  if (fraction == 1) fraction = FROM_BITS(BITS_OF_ONE - 1);
  if ((x == 0) | isinf(x)) fraction = FROM_BITS(sign_bit(x));
  return (real2)(fraction, whole);
}

#endif
