// exp, exp2, exp10 and expm1.
// The polynomials come from tests/library/fit_coefficients.py.

#ifndef PICK
#define TOPIC "exponential.cl"
#include "each_precision.h"
#else

#include "exp_core.h"

EXPORT real __clnb_exp(real x) {
#if !IS_DOUBLE
  if (__hw_maths_is_accurate()) {
    // 2^n is always a normal float. What lies beyond stays in the rest, and overflows from there.
    int n;
    float multiple = nearest_multiple(fmin(fmax(x, -87.0f), 88.0f), LOG2_E_HI, &n);
    float rest = __glsl_Fma(x, LOG2_E_LO, __glsl_Fma(x, LOG2_E_HI, -multiple));
    return __glsl_Exp2(rest) * POWER_OF_TWO(n);
  }
#endif
  return scaled_exp(x, 0);
}

EXPORT real __clnb_exp2(real x) {
#if !IS_DOUBLE
  if (__hw_maths_is_accurate()) return __glsl_Exp2(x);
#endif
  int n;
  x = limit_magnitude(x, EXP_LIMIT * LOG2_E_HI);
  real r = x - nearest_multiple(x, (real)1, &n);
  return times_power_of_two(exp_near_zero(r * LN2), n);
}

EXPORT real __clnb_exp10(real x) {
  int n;
  x = limit_magnitude(x, EXP_LIMIT * LOG10_E_HI);
  real multiple = nearest_multiple(x, LOG2_10, &n);
  real r = MAD(multiple, -SHORT_LOG10_2_LO, MAD(multiple, -SHORT_LOG10_2_HI, x));
  return times_power_of_two(exp_near_zero(r * LN10), n);
}

EXPORT real __clnb_expm1(real x) {
  if (x < -40) return -1;
  if (x > 40) return scaled_exp(x, 0);
  if (MENDS_DENORMALS ? fabs(x) < 0x1p-60f : x == 0) return x;
  int n;
  real r = reduce_by_ln2(x, &n);
  real scale = POWER_OF_TWO(n);
  // scale r and scale - 1 may cancel, so they meet before the small term is rounded in.
  return MAD(scale * r * r, exp_polynomial(r), MAD(scale, r, scale - 1));
}

#endif
