// Conversions between floating types with a chosen rounding, and the half format as bits, for
// vload_half and vstore_half. All work in integers, so they keep denormals on every device.

#ifndef PICK
#define TOPIC "convert_floating.cl"
#include "each_precision.h"
#else

#if !IS_DOUBLE
typedef enum { rte, rtz, rtp, rtn } Rounding;
#endif

// Returns the bits of x in a narrower format.
HELPER uint narrowed_bits(real x, int exponent_bits, int mantissa_bits, Rounding rounding) {
  int bias = (1 << (exponent_bits - 1)) - 1;
  uint infinity = (2U * bias + 1) << mantissa_bits;
  bool negative = sign_bit(x) != 0;
  bool outwards = rounding == (negative ? rtn : rtp);
  uint sign = (uint)negative << (exponent_bits + mantissa_bits);
  word magnitude = magnitude_bits(x);
  if (magnitude > BITS_OF_INFINITY) return sign | infinity | 1U << (mantissa_bits - 1);
  if (magnitude == BITS_OF_INFINITY) return sign | infinity;

  // A normal result keeps its exponent above the mantissa, so that rounding can carry into it.
  int biased = (int)(magnitude >> MANTISSA_BITS) - EXPONENT_BIAS + bias;
  word digits = (magnitude & MANTISSA_MASK) | (magnitude >= IMPLICIT_BIT ? IMPLICIT_BIT : 0);
  digits += (word)max(biased - 1, 0) << MANTISSA_BITS;
  int dropped = min(MANTISSA_BITS - mantissa_bits + max(1 - biased, 0), MANTISSA_BITS + 2);
  word rounded = rounding == rte ? shift_right_to_nearest(digits, dropped)
                                 : (digits + (outwards ? ((word)1 << dropped) - 1 : 0)) >> dropped;
  word largest = ((rounding == rte) | outwards) ? infinity : infinity - 1;
  return sign | (uint)min(rounded, largest);
}

#define DEFINE_TO_HALF_BITS(rounding) \
  EXPORT uint __clnb_to_half_bits_##rounding(real x) { return narrowed_bits(x, 5, 10, rounding); }
DEFINE_TO_HALF_BITS(rte)
DEFINE_TO_HALF_BITS(rtz)
DEFINE_TO_HALF_BITS(rtp)
DEFINE_TO_HALF_BITS(rtn)

#define DEFINE_TO_HALF(rounding)                               \
  EXPORT half __clnb_convert_half_##rounding(real x) {         \
    return as_half((ushort)__clnb_to_half_bits_##rounding(x)); \
  }
DEFINE_TO_HALF(rtz)
DEFINE_TO_HALF(rtp)
DEFINE_TO_HALF(rtn)

#if IS_DOUBLE

EXPORT float __clnb_convert_float_rtz(double x) { return as_float(narrowed_bits(x, 8, 23, rtz)); }
EXPORT float __clnb_convert_float_rtp(double x) { return as_float(narrowed_bits(x, 8, 23, rtp)); }
EXPORT float __clnb_convert_float_rtn(double x) { return as_float(narrowed_bits(x, 8, 23, rtn)); }

#else

EXPORT float __clnb_half_bits_to_float(uint bits) {
  uint magnitude = bits & 0x7fff;
  uint rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  uint normal = (magnitude << 13) + (rebias << 23);
  uint denormal = as_uint((float)magnitude * 0x1p-24f);
  return as_float((bits & 0x8000) << 16 | (magnitude < 0x400 ? denormal : normal));
}

#endif

#endif
