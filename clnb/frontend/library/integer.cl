// The integer functions. The second half of this file is included once for each width, with S
// and U as its signed and unsigned types.

#ifndef BITS
#include "library.h"

#define S char
#define U uchar
#define BITS 8
#include "integer.cl"

#define S short
#define U ushort
#define BITS 16
#include "integer.cl"

#define S int
#define U uint
#define BITS 32
#include "integer.cl"

#define S long
#define U ulong
#define BITS 64
#include "integer.cl"

#define DEFINE_UPSAMPLE(result, high_type, low_type)            \
  EXPORT result __clnb_upsample(high_type high, low_type low) { \
    return (result)high << (8 * sizeof(low)) | low;             \
  }
DEFINE_UPSAMPLE(short, char, uchar)
DEFINE_UPSAMPLE(ushort, uchar, uchar)
DEFINE_UPSAMPLE(int, short, ushort)
DEFINE_UPSAMPLE(uint, ushort, ushort)
DEFINE_UPSAMPLE(long, int, uint)
DEFINE_UPSAMPLE(ulong, uint, uint)

// Operands beyond 24 bits give an implementation-defined result: here, the full product's low bits.
EXPORT int __clnb_mul24(int a, int b) { return (uint)a * (uint)b; }
EXPORT uint __clnb_mul24(uint a, uint b) { return a * b; }
EXPORT int __clnb_mad24(int a, int b, int c) { return (uint)a * (uint)b + (uint)c; }
EXPORT uint __clnb_mad24(uint a, uint b, uint c) { return a * b + c; }

#else

#define U_MAX ((U)-1)
#define S_MAX ((S)(U_MAX >> 1))

EXPORT S __glsl_SAbs(S);
EXPORT S __glsl_SMax(S, S);
EXPORT S __glsl_SMin(S, S);
EXPORT U __glsl_UMax(U, U);
EXPORT U __glsl_UMin(U, U);

EXPORT S __clnb_max(S a, S b) { return __glsl_SMax(a, b); }
EXPORT U __clnb_max(U a, U b) { return __glsl_UMax(a, b); }
EXPORT S __clnb_min(S a, S b) { return __glsl_SMin(a, b); }
EXPORT U __clnb_min(U a, U b) { return __glsl_UMin(a, b); }
EXPORT U __clnb_abs(S a) { return __glsl_SAbs(a); }
EXPORT U __clnb_abs(U a) { return a; }

// Vulkan counts bits in 32-bit integers only.
#if BITS < 64

EXPORT U __clnb_clz(U a) { return BITS - 1 - __glsl_FindUMsb((uint)a); }
EXPORT U __clnb_popcount(U a) { return __hw_bit_count((uint)a); }

#else

EXPORT ulong __clnb_clz(ulong a) {
  uint high = a >> 32, low = a;
  return high ? clz(high) : 32 + clz(low);
}

EXPORT ulong __clnb_popcount(ulong a) { return popcount((uint)(a >> 32)) + popcount((uint)a); }

#endif

EXPORT U __clnb_ctz(U a) { return popcount((U)(~a & (a - 1))); }

EXPORT U __clnb_rotate(U a, U count) {
  return a << (count & (BITS - 1)) | a >> (-count & (BITS - 1));
}

EXPORT S __clnb_clz(S a) { return __clnb_clz((U)a); }
EXPORT S __clnb_ctz(S a) { return __clnb_ctz((U)a); }
EXPORT S __clnb_popcount(S a) { return __clnb_popcount((U)a); }
EXPORT S __clnb_rotate(S a, S count) { return __clnb_rotate((U)a, (U)count); }

#if BITS < 32

EXPORT S __clnb_mul_hi(S a, S b) { return a * b >> BITS; }
EXPORT U __clnb_mul_hi(U a, U b) { return (uint)a * b >> BITS; }

#elif BITS == 32

EXPORT int __clnb_mul_hi(int a, int b) { return __hw_mul_hi(a, b); }
EXPORT uint __clnb_mul_hi(uint a, uint b) { return __hw_mul_hi(a, b); }

#else

EXPORT ulong __clnb_mul_hi(ulong a, ulong b) {
  ulong a_low = (uint)a, a_high = a >> 32;
  ulong b_low = (uint)b, b_high = b >> 32;
  ulong first_cross = a_high * b_low + (a_low * b_low >> 32);
  ulong second_cross = a_low * b_high + (uint)first_cross;
  return a_high * b_high + (first_cross >> 32) + (second_cross >> 32);
}

// Read as unsigned, a negative factor is too large by 2^64.
EXPORT long __clnb_mul_hi(long a, long b) {
  return mul_hi((ulong)a, (ulong)b) - (a >> 63 & b) - (b >> 63 & a);
}

#endif

#define DEFINE_FOR_EITHER_SIGN(T)                                              \
  EXPORT T __clnb_clamp(T a, T low, T high) { return min(max(a, low), high); } \
  EXPORT U __clnb_abs_diff(T a, T b) { return (U)max(a, b) - (U)min(a, b); }   \
  EXPORT T __clnb_hadd(T a, T b) { return (a & b) + ((a ^ b) >> 1); }          \
  EXPORT T __clnb_rhadd(T a, T b) { return (a | b) - ((a ^ b) >> 1); }         \
  EXPORT T __clnb_mad_hi(T a, T b, T c) { return (U)mul_hi(a, b) + (U)c; }
DEFINE_FOR_EITHER_SIGN(S)
DEFINE_FOR_EITHER_SIGN(U)

EXPORT U __clnb_add_sat(U a, U b) { return a + min(b, (U)~a); }

EXPORT U __clnb_sub_sat(U a, U b) { return a - min(a, b); }

EXPORT U __clnb_mad_sat(U a, U b, U c) {
  return mul_hi(a, b) ? U_MAX : add_sat((U)(1U * a * b), c);
}

// The end of the range on the side of a's sign.
HELPER S limit_towards(S a) { return a >> (BITS - 1) ^ S_MAX; }

EXPORT S __clnb_add_sat(S a, S b) {
  S sum = (U)a + (U)b;
  return ((sum ^ a) & (sum ^ b)) < 0 ? limit_towards(a) : sum;
}

EXPORT S __clnb_sub_sat(S a, S b) {
  S difference = (U)a - (U)b;
  return ((difference ^ a) & (a ^ b)) < 0 ? limit_towards(a) : difference;
}

// The double-width result fits if its high half only repeats the sign of the low half.
EXPORT S __clnb_mad_sat(S a, S b, S c) {
  U low = 1U * (U)a * (U)b + (U)c;
  S high = mul_hi(a, b) + (c >> (BITS - 1)) + (low < (U)c);
  return high == (S)low >> (BITS - 1) ? (S)low : limit_towards(high);
}

#undef S
#undef U
#undef BITS
#endif
