// What every file of the built-in library starts from.
//
// A call to the built-in NAME resolves to the __clnb_NAME with the same parameter types, or else
// to the scalar one, lane by lane. A built-in that stores through a pointer returns a 2-vector
// instead: its result, then the value to store.
//
// Float, half and 32-bit code uses no wider type, and float code no narrower one, because a
// device may lack them. Results must hold whether or not the device fuses __glsl_Fma or flushes
// denormals, and with a division or root that is as inexact as Vulkan allows.
//
// Denormal doubles must be kept even where the device flushes them. clnb/passes/legalize/keep_denormals.py
// mends comparisons, floor, ceil, fmin and fmax, and the arithmetic of the plain formulas that it
// lists. Any other function looks after its own arithmetic, under MENDS_DENORMALS.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define EXPORT __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, always_inline))

// __glsl_NAME is the GLSL.std.450 instruction of that name.
#define DECLARE_FLOATING_INSTRUCTIONS(T) \
  EXPORT T __glsl_Ceil(T);               \
  EXPORT T __glsl_FAbs(T);               \
  EXPORT T __glsl_Floor(T);              \
  EXPORT T __glsl_Fma(T, T, T);          \
  EXPORT T __glsl_InverseSqrt(T);        \
  EXPORT T __glsl_NMax(T, T);            \
  EXPORT T __glsl_NMin(T, T);            \
  EXPORT T __glsl_RoundEven(T);          \
  EXPORT T __glsl_Sqrt(T);               \
  EXPORT T __glsl_Trunc(T);
DECLARE_FLOATING_INSTRUCTIONS(half)
DECLARE_FLOATING_INSTRUCTIONS(float)
DECLARE_FLOATING_INSTRUCTIONS(double)

EXPORT float __glsl_Cos(float);
EXPORT float __glsl_Exp2(float);
EXPORT float __glsl_Log2(float);
EXPORT float __glsl_Sin(float);
EXPORT int __glsl_FindUMsb(uint);

EXPORT uint __hw_bit_count(uint);
EXPORT int __hw_mul_hi(int, int);
EXPORT uint __hw_mul_hi(uint, uint);
// Constants for each device: the branch that one rules out is removed.
EXPORT bool __hw_fma_is_fused(void);
EXPORT bool __hw_maths_is_accurate(void);
EXPORT bool __hw_flushes_doubles(void);

// Shared between files, and not OpenCL built-ins.
EXPORT float __clnb_sqrt_rounded(float);
EXPORT double __clnb_sqrt_rounded(double);
EXPORT float __clnb_sum_rounded_to_odd(float, float);
EXPORT double __clnb_sum_rounded_to_odd(double, double);
EXPORT double __clnb_gradual_divide(double, double);
