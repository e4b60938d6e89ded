// OpenCL's common functions, and the maths functions that only compare or combine.

#ifndef PICK
#define TOPIC "common.cl"
#include "each_precision.h"
#else

// NMin and NMax ignore a lone NaN, as OpenCL's do.
EXPORT real __clnb_fmin(real x, real y) { return __glsl_NMin(x, y); }
EXPORT real __clnb_fmax(real x, real y) { return __glsl_NMax(x, y); }
EXPORT real __clnb_min(real x, real y) { return __glsl_NMin(x, y); }
EXPORT real __clnb_max(real x, real y) { return __glsl_NMax(x, y); }

EXPORT real __clnb_clamp(real x, real low, real high) {
  return __glsl_NMin(__glsl_NMax(x, low), high);
}

EXPORT real __clnb_maxmag(real x, real y) {
  return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y);
}

EXPORT real __clnb_minmag(real x, real y) {
  return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y);
}

EXPORT real __clnb_fdim(real x, real y) { return x <= y ? 0 : x - y; }

EXPORT real __clnb_mad(real a, real b, real c) { return __glsl_Fma(a, b, c); }

EXPORT real __clnb_mix(real x, real y, real share) { return MAD(y - x, share, x); }

EXPORT real __clnb_degrees(real radians) { return radians * DEGREES_PER_RADIAN; }

EXPORT real __clnb_radians(real degrees) { return degrees * RADIANS_PER_DEGREE; }

EXPORT real __clnb_step(real edge, real x) { return x < edge ? 0.0f : 1.0f; }

EXPORT real __clnb_smoothstep(real low, real high, real x) {
  real t = clamp((x - low) / (high - low), (real)0, (real)1);
  return t * t * MAD(t, -2, 3);
}

EXPORT real __clnb_sign(real x) {
  if (isnan(x)) return 0;
  return FROM_BITS(sign_bit(x) | (x == 0 ? 0 : BITS_OF_ONE));
}

#endif
