// tgamma, lgamma and lgamma_r.
// The polynomials come from tests/library/fit_coefficients.py.

#ifndef PICK
#define TOPIC "gamma.cl"
#include "each_precision.h"
#else

#include "exp_core.h"
#include "log_core.h"

#define STIRLING_FROM 8

HELPER bool is_pole(real x) { return (x <= 0) & (x == trunc(x)); }

// For an x that is not a pole.
HELPER bool gamma_is_negative(real x) { return (x < 0) & (floor(0.5f * x) != 0.5f * floor(x)); }

// For |x| below STIRLING_FROM: step from 1 + z to x by gamma(t + 1) = t gamma(t).
// Every t on the way is exact, being no larger than x.
HELPER real gamma_by_recurrence(real x) {
  real z = x - rint(x);
  real numerator = 1;
  real denominator = MAD(z, gamma_polynomial(z), 1);
  int steps = (int)rint(x) - 1;
  for (int k = 1; k <= steps; k++) numerator *= z + k;
  for (int k = 0; k > steps; k--) denominator *= z + k;
  // Refining the quotient would underflow.
  return fabs(x) < 0x1p-60f ? 1 / x : accurate_quotient(numerator, denominator);
}

// Returns log |gamma(x)|, for |x| from STIRLING_FROM to 2^64, away from the poles.
HELPER real2 log_gamma_by_stirling(real x) {
  real a = fabs(x);
  real inverse = 1 / a;
  real remainder = MAD(inverse, stirling_polynomial(inverse * inverse), HALF_LOG_TWO_PI_LO);
  real2 result = wide_product(wide_log(a), ordered_sum(a, (real)-0.5f));
  result = wide_sum(result, ordered_sum(-a, HALF_LOG_TWO_PI_HI));
  result = wide_sum(result, wide(remainder, (real)0));
  if (x > 0) return result;
  // The reflection formula: |gamma(-a)| gamma(a) = pi / |a sin(pi a)|.
  return -wide_sum(result, wide_log(fabs(a * sinpi(a)) * INVERSE_PI_HI));
}

EXPORT real __clnb_tgamma(real x) {
  // A device may flush a denormal float in some of the steps below and not in others.
  bool is_zero = sizeof(real) == sizeof(float) ? fabs(x) < FLT_MIN : x == 0;
  if (is_zero) return times_sign_of((real)INFINITY, x);
  if (is_pole(x) | isnan(x)) return NAN;
  if (x > 200) return INFINITY;
#if IS_DOUBLE
  if (MENDS_DENORMALS && fabs(x) < DBL_MIN) return 0x1p1022 / raised(x);
#endif
  if (fabs(x) < STIRLING_FROM) return gamma_by_recurrence(x);
  real magnitude = exp_of_wide(log_gamma_by_stirling(x));
  return gamma_is_negative(x) ? -magnitude : magnitude;
}

EXPORT real __clnb_lgamma(real x) {
  if (isnan(x)) return x;
  if (is_pole(x) | isinf(x)) return INFINITY;
  if ((x == 1) | (x == 2)) return 0;
  if (fabs(x) < 0x1p-60f) return -log(fabs(x));
  if (x > 0x1p64f) return x * (log(x) - 1);
  if (fabs(x) >= STIRLING_FROM) return log_gamma_by_stirling(x).hi;
  if ((x <= 0.5f) | (x >= 2.5f)) return log(fabs(gamma_by_recurrence(x)));
  // Around the zeros at 1 and 2, work with gamma(x) - 1.
  real z = x - (x < 1.5f ? 1 : 2);
  real p = gamma_polynomial(z);
  return log1p(z * (x < 1.5f ? -p : 1 - p) / MAD(z, p, 1));
}

EXPORT real2 __clnb_lgamma_r(real x) {
  int sign = is_pole(x) | isnan(x) ? 0 : gamma_is_negative(x) ? -1 : 1;
  return (real2)(lgamma(x), (real)sign);
}

#endif
