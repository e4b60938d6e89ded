// The device's fast forms: native_*, half_*, fast_*, and the relaxed_* functions, which replace
// the accurate ones under -cl-fast-relaxed-math.

#include "library.h"

#define LOG2_10 (M_LN10_F / M_LN2_F)
#define LOG10_2 (M_LN2_F / M_LN10_F)

EXPORT float __clnb_native_sin(float x) { return __glsl_Sin(x); }
EXPORT float __clnb_native_cos(float x) { return __glsl_Cos(x); }
EXPORT float __clnb_native_tan(float x) { return __glsl_Sin(x) / __glsl_Cos(x); }
EXPORT float __clnb_native_exp(float x) { return __glsl_Exp2(x * M_LOG2E_F); }
EXPORT float __clnb_native_exp2(float x) { return __glsl_Exp2(x); }
EXPORT float __clnb_native_exp10(float x) { return __glsl_Exp2(x * LOG2_10); }
EXPORT float __clnb_native_log(float x) { return __glsl_Log2(x) * M_LN2_F; }
EXPORT float __clnb_native_log2(float x) { return __glsl_Log2(x); }
EXPORT float __clnb_native_log10(float x) { return __glsl_Log2(x) * LOG10_2; }
EXPORT float __clnb_native_powr(float x, float y) { return __glsl_Exp2(y * __glsl_Log2(x)); }
EXPORT float __clnb_native_sqrt(float x) { return __glsl_Sqrt(x); }
EXPORT float __clnb_native_rsqrt(float x) { return __glsl_InverseSqrt(x); }
EXPORT float __clnb_native_recip(float x) { return native_divide(1.0f, x); }
EXPORT float __clnb_native_divide(float x, float y) {
#pragma clang fp reassociate(on)  // which marks it as relaxed, so that no pass mends it
  return x / y;
}

#define ALIAS(name, target) \
  EXPORT float __clnb_##name(float x) { return target(x); }

// half_* must stay within 8192 ULP. Vulkan bounds only the absolute error of sin, cos, and log2
// near 1, which is not enough where the result is small.

ALIAS(half_sin, sin)
ALIAS(half_cos, cos)
ALIAS(half_tan, tan)
ALIAS(half_exp, native_exp)
ALIAS(half_exp2, native_exp2)
ALIAS(half_exp10, native_exp10)
ALIAS(half_sqrt, native_sqrt)
ALIAS(half_rsqrt, native_rsqrt)
ALIAS(half_recip, native_recip)

EXPORT float __clnb_half_log2(float x) {
  float f = x - 1;
  float near_one = f * mad(f, -0.5f * M_LOG2E_F, M_LOG2E_F);
  return fabs(f) < 0x1p-7f ? near_one : __glsl_Log2(x);
}

EXPORT float __clnb_half_log(float x) { return half_log2(x) * M_LN2_F; }
EXPORT float __clnb_half_log10(float x) { return half_log2(x) * LOG10_2; }
EXPORT float __clnb_half_powr(float x, float y) { return powr(x, y); }
EXPORT float __clnb_half_divide(float x, float y) { return x / y; }

ALIAS(relaxed_sin, native_sin)
ALIAS(relaxed_cos, native_cos)
ALIAS(relaxed_tan, native_tan)
ALIAS(relaxed_exp, native_exp)
ALIAS(relaxed_exp2, native_exp2)
ALIAS(relaxed_exp10, native_exp10)
ALIAS(relaxed_log, native_log)
ALIAS(relaxed_log2, native_log2)
ALIAS(relaxed_log10, native_log10)

EXPORT float2 __clnb_relaxed_sincos(float x) { return (float2)(__glsl_Sin(x), __glsl_Cos(x)); }

EXPORT float __clnb_relaxed_powr(float x, float y) { return native_powr(x, y); }

// Relaxed or not, a negative base keeps its sign under an odd power, and x^0 is 1.
HELPER float signed_power(float x, float y, bool y_is_odd) {
  float magnitude = y == 0 ? 1 : native_powr(fabs(x), y);
  return y_is_odd ? copysign(magnitude, x) : magnitude;
}

EXPORT float __clnb_relaxed_pow(float x, float y) {
  return signed_power(x, y, trunc(0.5f * y) != 0.5f * y);
}

EXPORT float __clnb_relaxed_pown(float x, int n) { return signed_power(x, n, n & 1); }

#define DEFINE_FAST_LENGTHS(vector)                                                    \
  EXPORT float __clnb_fast_length(vector v) { return __glsl_Sqrt(dot(v, v)); }         \
                                                                                       \
  EXPORT float __clnb_fast_distance(vector a, vector b) { return fast_length(a - b); } \
                                                                                       \
  EXPORT vector __clnb_fast_normalize(vector v) {                                      \
    float squares = dot(v, v);                                                         \
    return v * (squares == 0 ? 1 : __glsl_InverseSqrt(squares));                       \
  }
DEFINE_FAST_LENGTHS(float)
DEFINE_FAST_LENGTHS(float2)
DEFINE_FAST_LENGTHS(float3)
DEFINE_FAST_LENGTHS(float4)
