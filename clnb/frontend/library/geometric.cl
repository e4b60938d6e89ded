// dot, cross, length, distance and normalize, for 1 to 4 lanes.

#ifndef PICK
#define TOPIC "geometric.cl"
#include "each_precision.h"
#else

EXPORT real __clnb_dot(real a, real b) { return a * b; }
EXPORT real __clnb_dot(real2 a, real2 b) { return MAD(a.y, b.y, a.x * b.x); }
EXPORT real __clnb_dot(real3 a, real3 b) { return MAD(a.z, b.z, dot(a.xy, b.xy)); }
EXPORT real __clnb_dot(real4 a, real4 b) { return MAD(a.w, b.w, dot(a.xyz, b.xyz)); }

// Unfused, so that a vector crossed with itself gives exactly zero.
EXPORT real3 __clnb_cross(real3 a, real3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }
EXPORT real4 __clnb_cross(real4 a, real4 b) { return (real4)(cross(a.xyz, b.xyz), 0); }

// Whether a sum of squares has neither overflowed nor lost a term that matters to underflow.
HELPER bool is_in_range(real squares) {
  return (squares > PICK(0x1p-96f, 0x1p-960)) & (squares < INFINITY);
}

// The power of two by which to scale a vector whose sum of squares is out of range.
HELPER int rescue_exponent(real squares) { return squares < 1 ? PICK(100, 600) : PICK(-80, -600); }

EXPORT real __clnb_length(real v) { return fabs(v); }
EXPORT real __clnb_distance(real a, real b) { return fabs(a - b); }
EXPORT real __clnb_normalize(real v) { return isnan(v) ? v : sign(v); }

#define DEFINE_LENGTHS(vector)                                              \
  EXPORT real __clnb_length(vector v) {                                     \
    real squares = dot(v, v);                                               \
    if (is_in_range(squares)) return sqrt(squares);                         \
    int exponent = rescue_exponent(squares);                                \
    v *= POWER_OF_TWO(exponent);                                            \
    return sqrt(dot(v, v)) * POWER_OF_TWO(-exponent);                       \
  }                                                                         \
                                                                            \
  EXPORT real __clnb_distance(vector a, vector b) { return length(a - b); } \
                                                                            \
  EXPORT vector __clnb_normalize(vector v) {                                \
    real squares = dot(v, v);                                               \
    if (is_in_range(squares)) return v * rsqrt(squares);                    \
    vector scaled = v * POWER_OF_TWO(rescue_exponent(squares));             \
    squares = dot(scaled, scaled);                                          \
    if (squares == 0) return v;                                             \
    if (squares == INFINITY) {                                              \
      /* The infinite lanes count as 1, and the others as 0. */             \
      scaled = copysign(step((vector)INFINITY, fabs(v)), v);                \
      squares = dot(scaled, scaled);                                        \
    }                                                                       \
    return scaled * rsqrt(squares);                                         \
  }
DEFINE_LENGTHS(real2)
DEFINE_LENGTHS(real3)
DEFINE_LENGTHS(real4)

#endif
