// The conversions to and from integers that saturate, or round in another way than a cast.

#include "library.h"

#define IS_SIGNED(T) ((T)-1 < 0)
#define MIN_OF(T) (IS_SIGNED(T) ? (T)((T)1 << (8 * sizeof(T) - 1)) : (T)0)
#define MAX_OF(T) ((T)~MIN_OF(T))

#define FOR_EACH_INTEGER(DEFINE, argument)         \
  DEFINE(char, argument) DEFINE(uchar, argument)   \
  DEFINE(short, argument) DEFINE(ushort, argument) \
  DEFINE(int, argument) DEFINE(uint, argument)     \
  DEFINE(long, argument) DEFINE(ulong, argument)

// Integer to integer. The bounds are those that both types can hold, and are constants.

#define SHARED_MIN(A, B) ((long)MIN_OF(A) > (long)MIN_OF(B) ? (long)MIN_OF(A) : (long)MIN_OF(B))
#define SHARED_MAX(A, B) \
  ((ulong)MAX_OF(A) < (ulong)MAX_OF(B) ? (ulong)MAX_OF(A) : (ulong)MAX_OF(B))

#define DEFINE_SATURATING(To, From)                                     \
  EXPORT To __clnb_convert_##To##_sat(From x) {                         \
    const From low = SHARED_MIN(To, From), high = SHARED_MAX(To, From); \
    return clamp(x, low, high);                                         \
  }
FOR_EACH_INTEGER(DEFINE_SATURATING, char)
FOR_EACH_INTEGER(DEFINE_SATURATING, uchar)
FOR_EACH_INTEGER(DEFINE_SATURATING, short)
FOR_EACH_INTEGER(DEFINE_SATURATING, ushort)
FOR_EACH_INTEGER(DEFINE_SATURATING, int)
FOR_EACH_INTEGER(DEFINE_SATURATING, uint)
FOR_EACH_INTEGER(DEFINE_SATURATING, long)
FOR_EACH_INTEGER(DEFINE_SATURATING, ulong)

// Floating to integer. The upper bound is MAX + 1, which is exact where MAX may not be.

#define DEFINE_SATURATING_CAST(To, From)                                  \
  EXPORT To __clnb_convert_##To##_sat(From x) {                           \
    const From low = MIN_OF(To), beyond = (From)(MAX_OF(To) / 2 + 1) * 2; \
    To in_range = (To)fmax(x, low);                                       \
    return isnan(x) ? (To)0 : x >= beyond ? MAX_OF(To) : in_range;        \
  }
FOR_EACH_INTEGER(DEFINE_SATURATING_CAST, float)
FOR_EACH_INTEGER(DEFINE_SATURATING_CAST, double)

#define DEFINE_SATURATING_THROUGH_FLOAT(To, From) \
  EXPORT To __clnb_convert_##To##_sat(From x) { return convert_##To##_sat((float)x); }
FOR_EACH_INTEGER(DEFINE_SATURATING_THROUGH_FLOAT, half)

#define DEFINE_ROUNDING(To, From, mode, round_function)                            \
  EXPORT To __clnb_convert_##To##_##mode(From x) { return (To)round_function(x); } \
  EXPORT To __clnb_convert_##To##_sat_##mode(From x) {                             \
    return convert_##To##_sat(round_function(x));                                  \
  }
#define DEFINE_ROUNDINGS(To, From)      \
  DEFINE_ROUNDING(To, From, rte, rint)  \
  DEFINE_ROUNDING(To, From, rtp, ceil)  \
  DEFINE_ROUNDING(To, From, rtn, floor) \
  EXPORT To __clnb_convert_##To##_sat_rtz(From x) { return convert_##To##_sat(x); }
FOR_EACH_INTEGER(DEFINE_ROUNDINGS, half)
FOR_EACH_INTEGER(DEFINE_ROUNDINGS, float)
FOR_EACH_INTEGER(DEFINE_ROUNDINGS, double)

// Integer to floating: drop the digits that do not fit, convert exactly, and step away from zero
// if the direction (-1, 0 or 1) asks for it.

#define DEFINE_DIRECTED_MAGNITUDE(To, Bits, DIGITS, Magnitude)                         \
  HELPER To directed_##To(Magnitude magnitude, bool negative, int direction) {         \
    int dropped = max((int)(8 * sizeof(magnitude)) - (int)clz(magnitude) - DIGITS, 0); \
    Magnitude kept = magnitude >> dropped << dropped;                                  \
    bool outwards = (kept != magnitude) & (direction == (negative ? -1 : 1));          \
    To result = as_##To(as_##Bits((To)kept) + outwards);                               \
    return negative ? -result : result;                                                \
  }
DEFINE_DIRECTED_MAGNITUDE(float, uint, FLT_MANT_DIG, uint)
DEFINE_DIRECTED_MAGNITUDE(float, uint, FLT_MANT_DIG, ulong)
DEFINE_DIRECTED_MAGNITUDE(double, ulong, DBL_MANT_DIG, uint)
DEFINE_DIRECTED_MAGNITUDE(double, ulong, DBL_MANT_DIG, ulong)

// Unary plus widens char and short to int. Rounding twice in one direction is harmless.
#define DEFINE_DIRECTED(From, mode)                           \
  EXPORT float __clnb_convert_float_##mode(From x) {          \
    return directed_float(abs(+x), x < 0, DIRECTION_##mode);  \
  }                                                           \
  EXPORT double __clnb_convert_double_##mode(From x) {        \
    return directed_double(abs(+x), x < 0, DIRECTION_##mode); \
  }                                                           \
  EXPORT half __clnb_convert_half_##mode(From x) {            \
    return convert_half_##mode(convert_float_##mode(x));      \
  }
#define DIRECTION_rtn -1
#define DIRECTION_rtz 0
#define DIRECTION_rtp 1
FOR_EACH_INTEGER(DEFINE_DIRECTED, rtn)
FOR_EACH_INTEGER(DEFINE_DIRECTED, rtz)
FOR_EACH_INTEGER(DEFINE_DIRECTED, rtp)
