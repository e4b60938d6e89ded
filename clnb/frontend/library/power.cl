// pow, powr, pown and rootn: exp(y log x), with the product kept wide because exp magnifies
// its error by up to the size of the result's exponent.

#ifndef PICK
#define TOPIC "power.cl"
#include "each_precision.h"
#else

#include "exp_core.h"
#include "log_core.h"

// For a positive, finite base. Beyond 2^64, y only decides between 0, 1 and infinity.
HELPER real ordinary_power(real base, real y) {
  return exp_of_wide(wide_product(wide_log(base), clamp(y, (real)-0x1p64f, (real)0x1p64f)));
}

// For a base of zero or infinity, or an infinite y.
HELPER real limiting_power(real base, bool y_is_positive) {
  return (base > 1) == y_is_positive ? INFINITY : 0;
}

// Returns x^y, where y is n or 1 / n, and n is not zero.
HELPER real power_for_integer(real x, int n, real2 y) {
  if (isnan(x)) return x;
  real base = fabs(x);
  real power = is_positive_finite(base) ? exp_of_wide(wide_product(wide_log(base), y))
                                        : limiting_power(base, n > 0);
  return n & 1 ? times_sign_of(power, x) : power;
}

// An int has more digits than a float.
#define WIDE_INTEGER(n) exact_sum((real)((n) & ~0xff), (real)((n) & 0xff))

EXPORT real __clnb_pow(real x, real y) {
  real base = fabs(x);
  real power = ordinary_power(base, y);
  // Both, since fabs may flush a denormal that the test of x sees.
  if (is_positive_finite(x) & is_positive_finite(base) & is_finite(y)) return power;

  if ((y == 0) | (x == 1) | ((x == -1) & isinf(y))) return 1;
  if (isnan(x) | isnan(y)) return NAN;
  bool y_is_integer = trunc(y) == y;
  if (!is_positive_finite(base) | isinf(y)) {
    power = limiting_power(base, y > 0);
  } else if (!y_is_integer) {
    return NAN;
  }
  bool y_is_odd = y_is_integer & (trunc(0.5f * y) != 0.5f * y);
  return y_is_odd ? times_sign_of(power, x) : power;
}

EXPORT real __clnb_powr(real x, real y) {
  if (is_positive_finite(x) & is_finite(y)) return ordinary_power(x, y);
  // What is left of y = 0 and x = 1 are 0^0, inf^0 and 1^inf.
  if (!(x >= 0) | isnan(y) | (y == 0) | (x == 1)) return NAN;
  return limiting_power(x, y > 0);
}

EXPORT real __clnb_pown(real x, int n) {
  return n == 0 ? 1 : power_for_integer(x, n, WIDE_INTEGER(n));
}

EXPORT real __clnb_rootn(real x, int n) {
  bool is_negative = TO_BITS(x) > SIGN_BIT;  // a comparison might take a denormal for zero
  if ((n == 0) | (is_negative & !(n & 1))) return NAN;
  return power_for_integer(x, n, wide_quotient((real)1, WIDE_INTEGER(n)));
}

#endif
