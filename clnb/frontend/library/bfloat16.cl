// The bfloat16 format as bits: a float's upper half. All is in integers, so denormals are kept.

#include "library.h"

EXPORT float __clnb_bfloat16_bits_to_float(uint bits) { return as_float(bits << 16); }

// `bias` carries into the upper half just where the magnitude is rounded up.
#define DEFINE_TO_BITS(rounding, bias)                                             \
  EXPORT uint __clnb_to_bfloat16_bits_##rounding(float x) {                        \
    uint bits = as_uint(x);                                                        \
    bool is_nan = (bits & 0x7fffffff) > 0x7f800000;                                \
    return (is_nan ? bits | 0x400000 : bits + (bias)) >> 16;                       \
  }
DEFINE_TO_BITS(rte, 0x7fff + (bits >> 16 & 1))
DEFINE_TO_BITS(rtz, 0)
DEFINE_TO_BITS(rtp, bits >> 31 ? 0 : 0xffff)
DEFINE_TO_BITS(rtn, bits >> 31 ? 0xffff : 0)
