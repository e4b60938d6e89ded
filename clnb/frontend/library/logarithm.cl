// log, log2, log10 and log1p.
// The polynomials come from tests/library/fit_coefficients.py.

#ifndef PICK
#define TOPIC "logarithm.cl"
#include "each_precision.h"
#else

#include "log_core.h"

// Returns log(1 + f) - f, for an f from reduce_for_log.
HELPER real log_beyond_linear(real f) {
#if IS_DOUBLE
  // A polynomial in f would need over twenty terms. With s = f / (2 + f), 2 s = f - s f.
  real s = f / (2 + f);
  real z = s * s;
  return s * MAD(z, MAD(z, atanh_polynomial(z), TWO_THIRDS_HI), -f);
#else
  return f * f * log_polynomial(f);
#endif
}

// Any logarithm of x: `ordinary` where x is positive and finite.
HELPER real with_special_cases(real x, real ordinary) {
  real special = x == 0 ? -INFINITY : x < 0 ? NAN : x;
  return is_positive_finite(x) ? ordinary : special;
}

EXPORT real __clnb_log(real x) {
  real exponent;
  real f = reduce_for_log(x, &exponent);
  return with_special_cases(x, MAD(exponent, LN2, f + log_beyond_linear(f)));
}

EXPORT real __clnb_log2(real x) {
  real exponent;
  real f = reduce_for_log(x, &exponent);
  real small_terms = MAD(log_beyond_linear(f), LOG2_E_HI, f * LOG2_E_LO);
  return with_special_cases(x, exponent + MAD(f, LOG2_E_HI, small_terms));
}

// The extra bits make the logarithms of powers of ten exact.
EXPORT real __clnb_log10(real x) {
  real2 result = wide_product(wide_log(x), wide(LOG10_E_HI, LOG10_E_LO));
  return with_special_cases(x, result.hi + result.lo);
}

EXPORT real __clnb_log1p(real x) {
  if (fabs(x) < 0x1p-60f) return x;
  real2 sum = exact_sum((real)1, x);
  real exponent;
  real f = reduce_for_log(sum.hi, &exponent);
  // What rounding 1 + x lost, to first order. A huge divisor is outside Vulkan's guarantee.
  real lost = sum.lo / fmin(sum.hi, (real)0x1p100f);
  if (exponent == 0) {
    f = x;
    lost = 0;
  }
  real small_terms = log_beyond_linear(f) + MAD(exponent, SHORT_LN2_LO, lost);
  return with_special_cases(sum.hi, MAD(exponent, SHORT_LN2_HI, f) + small_terms);
}

#endif
