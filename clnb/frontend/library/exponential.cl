// exp, exp2, exp10 and expm1.
// The polynomials come from tests/library/fit_coefficients.py.

#ifndef PICK
#define TOPIC "exponential.cl"
#include "each_precision.h"
#else

#include "exp_core.h"

EXPORT real __clnb_exp(real x) { return scaled_exp(x, 0); }

EXPORT real __clnb_exp2(real x) {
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
  if (x > 40) return exp(x);
  if (MENDS_DENORMALS ? fabs(x) < 0x1p-60f : x == 0) return x;
  int n;
  real r = reduce_by_ln2(x, &n);
  real scale = POWER_OF_TWO(n);
  // scale r and scale - 1 may cancel, so they meet before the small term is rounded in.
  return MAD(scale * r * r, exp_polynomial(r), MAD(scale, r, scale - 1));
}

#endif
