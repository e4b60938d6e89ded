// The functions of a number's sign, exponent and neighbours.

#ifndef PICK
#define TOPIC "representation.cl"
#include "each_precision.h"
#else

EXPORT real __clnb_fabs(real x) { return __glsl_FAbs(x); }

EXPORT real __clnb_copysign(real x, real y) { return FROM_BITS(magnitude_bits(x) | sign_bit(y)); }

EXPORT real __clnb_nan(word code) {
  const word quiet_bit = IMPLICIT_BIT >> 1;
  return FROM_BITS(BITS_OF_INFINITY | quiet_bit | (code & MANTISSA_MASK));
}

EXPORT real2 __clnb_frexp(real x) {
  if (!is_finite_nonzero(x)) return (real2)(x, 0);
  int exponent;
  real mantissa = split_exponent(x, &exponent);
  return (real2)(0.5f * mantissa, (real)(exponent + 1));
}

// Vulkan's Ldexp is undefined for large exponents.
EXPORT real __clnb_ldexp(real x, int n) {
  return is_finite_nonzero(x) ? scale_rounded(x, (real)0, clamp(n, -4096, 4096)) : x;
}

EXPORT int __clnb_ilogb(real x) {
  if (magnitude_bits(x) == 0) return FP_ILOGB0;
  if (!is_finite(x)) return isnan(x) ? FP_ILOGBNAN : INT_MAX;
  int exponent;
  split_exponent(x, &exponent);
  return exponent;
}

EXPORT real __clnb_logb(real x) {
  if (magnitude_bits(x) == 0) return -INFINITY;
  return is_finite(x) ? ilogb(x) : fabs(x);
}

// Orders numbers as integers, since a comparison might take denormals for zero.
HELPER signed_word rank_of(real x) { return sign_bit(x) ? -magnitude_bits(x) : TO_BITS(x); }

EXPORT real __clnb_nextafter(real x, real y) {
  if (isnan(x) | isnan(y)) return NAN;
  if (rank_of(x) == rank_of(y)) return y;
  if (rank_of(x) == 0) return FROM_BITS(sign_bit(y) | 1);
  bool outwards = (rank_of(y) > rank_of(x)) == (rank_of(x) > 0);
  return FROM_BITS(outwards ? TO_BITS(x) + 1 : TO_BITS(x) - 1);
}

#endif
