// sinh, cosh, tanh and their inverses.
// The polynomials come from tests/library/fit_coefficients.py.

#ifndef PICK
#define TOPIC "hyperbolic.cl"
#include "each_precision.h"
#else

#include "exp_core.h"

// Above this, 1 is lost beside x^2. Below its reciprocal, x^2 is lost beside 1.
#define SQUARE_DOMINATES 0x1p28f

// Returns (exp(a) + sign exp(-a)) / 2.
HELPER real mean_of_exponentials(real a, real sign) {
  real half_exp = scaled_exp(a, -1);
  // A huge divisor is outside Vulkan's guarantee.
  return half_exp + 0.25f * sign / fmin(half_exp, (real)0x1p100f);
}

EXPORT real __clnb_sinh(real x) {
  real a = fabs(x), z = x * x;
  real result = a < 1 ? MAD(a * z, sinh_polynomial(z), a) : mean_of_exponentials(a, (real)-1);
  return near_zero_linear(x, (real)1, times_sign_of(result, x));
}

EXPORT real __clnb_cosh(real x) {
  return fabs(x) < 1 / SQUARE_DOMINATES ? 1 : mean_of_exponentials(fabs(x), (real)1);
}

EXPORT real __clnb_tanh(real x) {
  real a = fabs(x), z = x * x;
  real near_zero = MAD(a * z, tanh_polynomial(z), a);
  real far_out = 1 - 2 / (scaled_exp(2 * fmin(a, (real)20), 0) + 1);
  return near_zero_linear(x, (real)1, times_sign_of(a > 0.625f ? far_out : near_zero, x));
}

EXPORT real __clnb_asinh(real x) {
  real a = fabs(x), z = x * x;
  if (a > SQUARE_DOMINATES) return times_sign_of(log(a) + LN2, x);
  // sqrt(1 + z) - 1, without the cancellation.
  real excess = z / (1 + accurate_sqrt(1 + z));
  return near_zero_linear(x, (real)1, times_sign_of(log1p(a + excess), x));
}

EXPORT real __clnb_acosh(real x) {
  if (x < 1) return NAN;
  if (x > SQUARE_DOMINATES) return log(x) + LN2;
  real t = x - 1;
  return log1p(t + accurate_sqrt(MAD(t, t, 2 * t)));
}

EXPORT real __clnb_atanh(real x) {
  real a = fabs(x);
  if (a < 1 / SQUARE_DOMINATES) return x;
  if (a >= 1) return a == 1 ? x * INFINITY : NAN;
  return times_sign_of(0.5f * log1p(accurate_quotient(2 * a, 1 - a)), x);
}

#endif
