// erf and erfc.
// The polynomials come from tests/library/fit_coefficients.py.

#ifndef PICK
#define TOPIC "error_function.cl"
#include "each_precision.h"
#else

#include "exp_core.h"

// For |x| up to 1.
HELPER real erf_near_zero(real x) { return x * erf_polynomial(x * x); }

// For a from 1/2 up. By 28 the result has underflowed.
HELPER real erfc_far_out(real a) {
  a = limit_magnitude(a, (real)28);
  real factor = accurate_quotient(erfc_polynomial((a - 3) / (a + 3)), a + 0.5f);
  real2 exponent = exact_product(-a, a);
  if (!MENDS_DENORMALS) return exp_of_wide(exponent) * factor;
  // Only the last step may underflow.
  int extra = a > 26 ? 1010 : 0;
  return times_power_of_two(scaled_exp_of_wide(exponent, extra) * factor, -extra);
}

EXPORT real __clnb_erf(real x) {
  real a = fabs(x);
#if IS_DOUBLE
  if (a >= 1) return times_sign_of(1 - erfc_far_out(a), x);
  return near_zero_linear(x, M_2_SQRTPI, erf_near_zero(x));
#else
  // The device's exp2 is good enough for a term that is small beside the result.
  real far_out = 1 - __glsl_Exp2(log2_erfc_polynomial(fmin(a, 4.0f)));
  real near_zero = erf_near_zero(x);
  return a >= 1 ? times_sign_of(far_out, x) : near_zero;
#endif
}

EXPORT real __clnb_erfc(real x) {
  if (fabs(x) < 0.5f) return 1 - erf_near_zero(x);
  real tail = erfc_far_out(fabs(x));
  return x < 0 ? 2 - tail : tail;
}

#endif
