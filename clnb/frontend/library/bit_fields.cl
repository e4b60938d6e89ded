// cl_khr_extended_bit_ops. A field may be empty, or as wide as its type.

#include "library.h"

// W is what the type U is computed in: uint, or else ulong.
#define DEFINE_HELPERS(W, BITS)                                                        \
  HELPER W low_bits(W value, uint count) {                                             \
    return count < BITS ? value & (((W)1 << count) - 1) : value;                       \
  }                                                                                    \
  HELPER W sign_extended(W field, uint count) {                                        \
    W sign = (W)1 << (count - 1); /* an empty field is 0, and any sign leaves it so */ \
    return (field ^ sign) - sign;                                                      \
  }
DEFINE_HELPERS(uint, 32)
DEFINE_HELPERS(ulong, 64)

#define DEFINE_FOR(T, S, U, W, BITS)                                           \
  EXPORT T __clnb_bit_reverse(T a) { return __builtin_bitreverse##BITS(a); }   \
  EXPORT T __clnb_bitfield_insert(T base, T insert, uint offset, uint count) { \
    W mask = low_bits(~(W)0, count) << offset;                                 \
    return ((W)base & ~mask) | ((W)insert << offset & mask);                   \
  }                                                                            \
  EXPORT U __clnb_bitfield_extract_unsigned(T base, uint offset, uint count) { \
    return low_bits((W)base >> offset, count);                                 \
  }                                                                            \
  EXPORT S __clnb_bitfield_extract_signed(T base, uint offset, uint count) {   \
    return sign_extended(low_bits((W)base >> offset, count), count);           \
  }
#define DEFINE_FOR_WIDTH(S, U, W, BITS) DEFINE_FOR(S, S, U, W, BITS) DEFINE_FOR(U, S, U, W, BITS)
DEFINE_FOR_WIDTH(char, uchar, uint, 8)
DEFINE_FOR_WIDTH(short, ushort, uint, 16)
DEFINE_FOR_WIDTH(int, uint, uint, 32)
DEFINE_FOR_WIDTH(long, ulong, ulong, 64)
