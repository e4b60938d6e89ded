// sqrt, rsqrt, cbrt and hypot.

#ifndef PICK
#define TOPIC "roots.cl"
#include "each_precision.h"
#else

#if IS_DOUBLE

EXPORT double __clnb_sqrt(double x) {
  return __hw_maths_is_accurate() ? __glsl_Sqrt(x) : __clnb_sqrt_rounded(x);
}

// Vulkan promises doubles only float accuracy.
EXPORT double __clnb_rsqrt(double x) {
  double estimate = __glsl_InverseSqrt(x);
  double refined = improve_inverse_root(x, estimate);
  return is_finite(refined) ? refined : estimate;
}

#else

EXPORT float __clnb_sqrt(float x) { return __glsl_Sqrt(x); }

EXPORT float __clnb_rsqrt(float x) { return __glsl_InverseSqrt(x); }

#endif

HELPER real improve_cube_root(real root, real cube) {
  real square = root * root;
  return root - MAD(square, root, -cube) / (3 * square);
}

EXPORT real __clnb_cbrt(real x) {
  if (!is_finite_nonzero(x)) return x;
  int exponent;
  real mantissa = fabs(split_exponent(x, &exponent));
  // The offset makes the division round down.
  int third = (int)((uint)(exponent + 1200) / 3) - 400;
  real cube = mantissa * POWER_OF_TWO(exponent - 3 * third);
  // The device's estimate has about 20 good bits, and each step doubles them.
  real root = __glsl_Exp2(__glsl_Log2((float)cube) * (1.0f / 3));
  root = improve_cube_root(root, cube);
  if (IS_DOUBLE) root = improve_cube_root(root, cube);
  return times_sign_of(root * POWER_OF_TWO(third), x);
}

EXPORT real __clnb_hypot(real x, real y) {
  if (isinf(x) | isinf(y)) return INFINITY;
  // Bring the larger side close to 1, so that its square is in range.
  int exponent = (int)(max(magnitude_bits(x), magnitude_bits(y)) >> MANTISSA_BITS) - EXPONENT_BIAS;
  exponent = clamp(exponent, 1 - EXPONENT_BIAS, EXPONENT_BIAS - 1);
#if IS_DOUBLE
  if (MENDS_DENORMALS && exponent < -900) {
    x = raised(x);
    y = raised(y);
    return lowered(accurate_sqrt(MAD(x, x, y * y)));
  }
#endif
  x *= POWER_OF_TWO(-exponent);
  y *= POWER_OF_TWO(-exponent);
  return accurate_sqrt(MAD(x, x, y * y)) * POWER_OF_TWO(exponent);
}

#endif
