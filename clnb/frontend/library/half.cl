// The functions of half. Most compute in float, whose 13 extra bits hide its errors.

#include "library.h"

#define UNARY(name) \
  EXPORT half __clnb_##name(half x) { return name((float)x); }
#define BINARY(name) \
  EXPORT half __clnb_##name(half x, half y) { return name((float)x, (float)y); }
#define TERNARY(name) \
  EXPORT half __clnb_##name(half x, half y, half z) { return name((float)x, (float)y, (float)z); }
#define WITH_INT(name) \
  EXPORT half __clnb_##name(half x, int n) { return name((float)x, n); }
#define TWO_RESULTS(name)             \
  EXPORT float2 __clnb_##name(float); \
  EXPORT half2 __clnb_##name(half x) { return convert_half2(__clnb_##name((float)x)); }

UNARY(sin) UNARY(cos) UNARY(tan) UNARY(sinpi) UNARY(cospi) UNARY(tanpi)
UNARY(asin) UNARY(acos) UNARY(atan) UNARY(asinpi) UNARY(acospi) UNARY(atanpi)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1)
UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(logb)
UNARY(rsqrt) UNARY(cbrt) UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma)
UNARY(ceil) UNARY(floor) UNARY(rint) UNARY(round) UNARY(trunc)
UNARY(degrees) UNARY(radians) UNARY(sign)
BINARY(atan2) BINARY(atan2pi) BINARY(pow) BINARY(powr) BINARY(hypot)
BINARY(fmod) BINARY(remainder) BINARY(fdim) BINARY(step)
BINARY(fmin) BINARY(fmax) BINARY(min) BINARY(max) BINARY(minmag) BINARY(maxmag)
TERNARY(clamp) TERNARY(mix) TERNARY(smoothstep)
WITH_INT(ldexp) WITH_INT(pown) WITH_INT(rootn)
TWO_RESULTS(sincos) TWO_RESULTS(frexp) TWO_RESULTS(modf) TWO_RESULTS(lgamma_r)

EXPORT float2 __clnb_fract(float);
EXPORT half2 __clnb_fract(half x) {
  const float below_one = 0x1.ffcp-1f;
  float2 parts = __clnb_fract((float)x);
  return (half2)((half)(parts.x > below_one ? below_one : parts.x), (half)parts.y);
}

EXPORT float2 __clnb_remquo(float, float);
EXPORT half2 __clnb_remquo(half x, half y) {
  return convert_half2(__clnb_remquo((float)x, (float)y));
}

EXPORT int __clnb_ilogb(half x) { return ilogb((float)x); }

// Rounding twice is harmless for a root, as float has over twice the digits.
EXPORT half __clnb_sqrt(half x) { return __clnb_sqrt_rounded((float)x); }

// The product is exact in float.
EXPORT half __clnb_fma(half a, half b, half c) {
  float product = (float)a * (float)b;
  float sum = product + (float)c;
  return isfinite(sum) ? __clnb_sum_rounded_to_odd(product, (float)c) : sum;
}

EXPORT half __clnb_mad(half a, half b, half c) { return __glsl_Fma(a, b, c); }

EXPORT half __clnb_fabs(half x) { return __glsl_FAbs(x); }

#define SIGN_BIT 0x8000
#define FROM_BITS(bits) as_half((ushort)(bits))

EXPORT half __clnb_copysign(half x, half y) {
  return FROM_BITS((as_ushort(x) & ~SIGN_BIT) | (as_ushort(y) & SIGN_BIT));
}

EXPORT half __clnb_nan(ushort code) { return FROM_BITS(0x7e00 | (code & 0x3ff)); }

// Orders numbers as integers, since a comparison might take denormals for zero.
HELPER int rank_of(half x) {
  int bits = as_ushort(x);
  return bits & SIGN_BIT ? SIGN_BIT - bits : bits;
}

EXPORT half __clnb_nextafter(half x, half y) {
  if (isnan(x) | isnan(y)) return NAN;
  if (rank_of(x) == rank_of(y)) return y;
  if (rank_of(x) == 0) return FROM_BITS((as_ushort(y) & SIGN_BIT) | 1);
  bool outwards = (rank_of(y) > rank_of(x)) == (rank_of(x) > 0);
  return FROM_BITS(as_ushort(x) + (outwards ? 1 : -1));
}

#define DEFINE_GEOMETRY(n)                                     \
  EXPORT half __clnb_dot(half##n a, half##n b) {               \
    return dot(convert_float##n(a), convert_float##n(b));      \
  }                                                            \
  EXPORT half __clnb_length(half##n v) {                       \
    return length(convert_float##n(v));                        \
  }                                                            \
  EXPORT half __clnb_distance(half##n a, half##n b) {          \
    return distance(convert_float##n(a), convert_float##n(b)); \
  }                                                            \
  EXPORT half##n __clnb_normalize(half##n v) {                 \
    return convert_half##n(normalize(convert_float##n(v)));    \
  }
DEFINE_GEOMETRY()
DEFINE_GEOMETRY(2)
DEFINE_GEOMETRY(3)
DEFINE_GEOMETRY(4)

EXPORT half3 __clnb_cross(half3 a, half3 b) {
  return convert_half3(cross(convert_float3(a), convert_float3(b)));
}

EXPORT half4 __clnb_cross(half4 a, half4 b) { return (half4)(cross(a.xyz, b.xyz), 0); }
