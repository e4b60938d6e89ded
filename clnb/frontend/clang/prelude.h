/* The types, constants and macros that OpenCL C gives every program.
 * The built-in functions are declared by clang itself (-fdeclare-opencl-builtins). */
#line 4 "<prelude>" /* so that no output names the folder where clnb is installed */
#ifndef __CLNB_PRELUDE_H
#define __CLNB_PRELUDE_H

/* Features. OpenCL C 3.0 made optional what 2.0 requires, and clang's declarations look for
 * the 3.0 macros under both versions. __CLNB_VERSION is that of OpenCL C, also under C++. */

#if __CLNB_VERSION == 200
#define __opencl_c_atomic_order_acq_rel 1
#define __opencl_c_atomic_order_seq_cst 1
#define __opencl_c_atomic_scope_device 1
#define __opencl_c_generic_address_space 1
#define __opencl_c_images 1
#define __opencl_c_program_scope_global_variables 1
#define __opencl_c_read_write_images 1
#define __opencl_c_work_group_collective_functions 1
#endif

/* Without generic pointers, a built-in has one overload for each address space. */
#ifndef __opencl_c_generic_address_space
#define __opencl_c_named_address_space_builtins 1
#endif

#if defined(cl_khr_subgroups) || defined(__opencl_c_subgroups)
#define __opencl_subgroup_builtins 1
#endif

/* Allows `static constant` in functions, and `static` and `extern` before OpenCL C 1.2. */
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable

/* Types */

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;

#define __CLNB_VECTORS(T)                               \
  typedef T T##2 __attribute__((ext_vector_type(2)));   \
  typedef T T##3 __attribute__((ext_vector_type(3)));   \
  typedef T T##4 __attribute__((ext_vector_type(4)));   \
  typedef T T##8 __attribute__((ext_vector_type(8)));   \
  typedef T T##16 __attribute__((ext_vector_type(16)));

__CLNB_VECTORS(char)
__CLNB_VECTORS(uchar)
__CLNB_VECTORS(short)
__CLNB_VECTORS(ushort)
__CLNB_VECTORS(int)
__CLNB_VECTORS(uint)
__CLNB_VECTORS(long)
__CLNB_VECTORS(ulong)
__CLNB_VECTORS(float)
#ifdef cl_khr_fp64
__CLNB_VECTORS(double)
#endif
#ifdef cl_khr_fp16
__CLNB_VECTORS(half)
#endif
#undef __CLNB_VECTORS

#ifdef __cplusplus
#define NULL nullptr
/* Any class can be a kernel's parameter, since the host is told its layout. */
#pragma OPENCL EXTENSION __cl_clang_non_portable_kernel_param_types : enable
#else
#define NULL ((void*)0)
#endif

#define __kernel_exec(X, typen) \
  __kernel __attribute__((work_group_size_hint(X, 1, 1))) __attribute__((vec_type_hint(typen)))
#define kernel_exec(X, typen) __kernel_exec(X, typen)

/* Qualcomm's attribute names a "half" or a "full" wave of an Adreno GPU. */
#define qcom_reqd_sub_group_size(wave) \
  intel_reqd_sub_group_size(__builtin_strcmp(wave, "half") ? 128 : 64)

/* Integer limits */

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-127 - 1)
#define CHAR_MAX SCHAR_MAX
#define CHAR_MIN SCHAR_MIN
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32767 - 1)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-2147483647 - 1)
#define UINT_MAX 0xffffffff
#define LONG_MAX 0x7fffffffffffffffL
#define LONG_MIN (-0x7fffffffffffffffL - 1)
#define ULONG_MAX 0xffffffffffffffffUL

/* Floating-point limits and constants */

#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MAX

#define MAXFLOAT 0x1.fffffep127f
#define HUGE_VALF (__builtin_huge_valf())
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))

#define FLT_DIG 6
#define FLT_MANT_DIG 24
#define FLT_MAX_10_EXP +38
#define FLT_MAX_EXP +128
#define FLT_MIN_10_EXP -37
#define FLT_MIN_EXP -125
#define FLT_RADIX 2
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1.0p-126f
#define FLT_EPSILON 0x1.0p-23f

#define M_E_F 2.71828182846f
#define M_LOG2E_F 1.44269504089f
#define M_LOG10E_F 0.434294481903f
#define M_LN2_F 0.69314718056f
#define M_LN10_F 2.30258509299f
#define M_PI_F 3.14159265359f
#define M_PI_2_F 1.57079632679f
#define M_PI_4_F 0.785398163397f
#define M_1_PI_F 0.318309886184f
#define M_2_PI_F 0.636619772368f
#define M_2_SQRTPI_F 1.1283791671f
#define M_SQRT2_F 1.41421356237f
#define M_SQRT1_2_F 0.707106781187f

#ifdef cl_khr_fp64
#define HUGE_VAL (__builtin_huge_val())

#define DBL_DIG 15
#define DBL_MANT_DIG 53
#define DBL_MAX_10_EXP +308
#define DBL_MAX_EXP +1024
#define DBL_MIN_10_EXP -307
#define DBL_MIN_EXP -1021
#define DBL_RADIX 2
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1.0p-1022
#define DBL_EPSILON 0x1.0p-52
#endif

/* Also without doubles: float kernels often use these, and they then count as float. */
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.4342944819032518276511
#define M_LN2 0.6931471805599453094172
#define M_LN10 2.302585092994045684018
#define M_PI 3.141592653589793238463
#define M_PI_2 1.570796326794896619231
#define M_PI_4 0.7853981633974483096157
#define M_1_PI 0.3183098861837906715378
#define M_2_PI 0.6366197723675813430755
#define M_2_SQRTPI 1.128379167095512573896
#define M_SQRT2 1.414213562373095048802
#define M_SQRT1_2 0.7071067811865475244008

#ifdef cl_khr_fp16
#define HALF_DIG 3
#define HALF_MANT_DIG 11
#define HALF_MAX_10_EXP +4
#define HALF_MAX_EXP +16
#define HALF_MIN_10_EXP -4
#define HALF_MIN_EXP -13
#define HALF_RADIX 2
#define HALF_MAX 0x1.ffcp15h
#define HALF_MIN 0x1.0p-14h
#define HALF_EPSILON 0x1.0p-10h

#define M_E_H 2.7182818h
#define M_LOG2E_H 1.442695h
#define M_LOG10E_H 0.43429448h
#define M_LN2_H 0.69314718h
#define M_LN10_H 2.3025851h
#define M_PI_H 3.1415927h
#define M_PI_2_H 1.5707963h
#define M_PI_4_H 0.78539816h
#define M_1_PI_H 0.31830989h
#define M_2_PI_H 0.63661977h
#define M_2_SQRTPI_H 1.1283792h
#define M_SQRT2_H 1.4142136h
#define M_SQRT1_2_H 0.70710678h
#endif

/* Reinterpretation */

#define as_char(x) __builtin_astype((x), char)
#define as_char2(x) __builtin_astype((x), char2)
#define as_char3(x) __builtin_astype((x), char3)
#define as_char4(x) __builtin_astype((x), char4)
#define as_char8(x) __builtin_astype((x), char8)
#define as_char16(x) __builtin_astype((x), char16)
#define as_uchar(x) __builtin_astype((x), uchar)
#define as_uchar2(x) __builtin_astype((x), uchar2)
#define as_uchar3(x) __builtin_astype((x), uchar3)
#define as_uchar4(x) __builtin_astype((x), uchar4)
#define as_uchar8(x) __builtin_astype((x), uchar8)
#define as_uchar16(x) __builtin_astype((x), uchar16)
#define as_short(x) __builtin_astype((x), short)
#define as_short2(x) __builtin_astype((x), short2)
#define as_short3(x) __builtin_astype((x), short3)
#define as_short4(x) __builtin_astype((x), short4)
#define as_short8(x) __builtin_astype((x), short8)
#define as_short16(x) __builtin_astype((x), short16)
#define as_ushort(x) __builtin_astype((x), ushort)
#define as_ushort2(x) __builtin_astype((x), ushort2)
#define as_ushort3(x) __builtin_astype((x), ushort3)
#define as_ushort4(x) __builtin_astype((x), ushort4)
#define as_ushort8(x) __builtin_astype((x), ushort8)
#define as_ushort16(x) __builtin_astype((x), ushort16)
#define as_int(x) __builtin_astype((x), int)
#define as_int2(x) __builtin_astype((x), int2)
#define as_int3(x) __builtin_astype((x), int3)
#define as_int4(x) __builtin_astype((x), int4)
#define as_int8(x) __builtin_astype((x), int8)
#define as_int16(x) __builtin_astype((x), int16)
#define as_uint(x) __builtin_astype((x), uint)
#define as_uint2(x) __builtin_astype((x), uint2)
#define as_uint3(x) __builtin_astype((x), uint3)
#define as_uint4(x) __builtin_astype((x), uint4)
#define as_uint8(x) __builtin_astype((x), uint8)
#define as_uint16(x) __builtin_astype((x), uint16)
#define as_long(x) __builtin_astype((x), long)
#define as_long2(x) __builtin_astype((x), long2)
#define as_long3(x) __builtin_astype((x), long3)
#define as_long4(x) __builtin_astype((x), long4)
#define as_long8(x) __builtin_astype((x), long8)
#define as_long16(x) __builtin_astype((x), long16)
#define as_ulong(x) __builtin_astype((x), ulong)
#define as_ulong2(x) __builtin_astype((x), ulong2)
#define as_ulong3(x) __builtin_astype((x), ulong3)
#define as_ulong4(x) __builtin_astype((x), ulong4)
#define as_ulong8(x) __builtin_astype((x), ulong8)
#define as_ulong16(x) __builtin_astype((x), ulong16)
#define as_float(x) __builtin_astype((x), float)
#define as_float2(x) __builtin_astype((x), float2)
#define as_float3(x) __builtin_astype((x), float3)
#define as_float4(x) __builtin_astype((x), float4)
#define as_float8(x) __builtin_astype((x), float8)
#define as_float16(x) __builtin_astype((x), float16)
#define as_size_t(x) __builtin_astype((x), size_t)
#define as_ptrdiff_t(x) __builtin_astype((x), ptrdiff_t)
#define as_intptr_t(x) __builtin_astype((x), intptr_t)
#define as_uintptr_t(x) __builtin_astype((x), uintptr_t)

#ifdef cl_khr_fp64
#define as_double(x) __builtin_astype((x), double)
#define as_double2(x) __builtin_astype((x), double2)
#define as_double3(x) __builtin_astype((x), double3)
#define as_double4(x) __builtin_astype((x), double4)
#define as_double8(x) __builtin_astype((x), double8)
#define as_double16(x) __builtin_astype((x), double16)
#endif

#ifdef cl_khr_fp16
#define as_half(x) __builtin_astype((x), half)
#define as_half2(x) __builtin_astype((x), half2)
#define as_half3(x) __builtin_astype((x), half3)
#define as_half4(x) __builtin_astype((x), half4)
#define as_half8(x) __builtin_astype((x), half8)
#define as_half16(x) __builtin_astype((x), half16)
#endif

/* Fences and atomics */

typedef uint cl_mem_fence_flags;
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2

/* clang has 64-bit overloads only of atom_*, and only where the device has them. A call would
 * otherwise take a 32-bit overload, with no more than a warning about the pointer. */
#ifndef __CLNB_ATOMICS_COME_LATER
#define __CLNB_ATOMIC(prefix, space, T)                                 \
  T __attribute__((overloadable)) prefix##inc(volatile space T*);       \
  T __attribute__((overloadable)) prefix##dec(volatile space T*);       \
  T __attribute__((overloadable)) prefix##add(volatile space T*, T);    \
  T __attribute__((overloadable)) prefix##sub(volatile space T*, T);    \
  T __attribute__((overloadable)) prefix##min(volatile space T*, T);    \
  T __attribute__((overloadable)) prefix##max(volatile space T*, T);    \
  T __attribute__((overloadable)) prefix##and(volatile space T*, T);    \
  T __attribute__((overloadable)) prefix##or(volatile space T*, T);     \
  T __attribute__((overloadable)) prefix##xor(volatile space T*, T);    \
  T __attribute__((overloadable)) prefix##xchg(volatile space T*, T);   \
  T __attribute__((overloadable)) prefix##cmpxchg(volatile space T*, T, T);
#define __CLNB_ATOMICS(prefix, space)                                     \
  __CLNB_ATOMIC(prefix, space, int) __CLNB_ATOMIC(prefix, space, uint)    \
  __CLNB_ATOMIC(prefix, space, long) __CLNB_ATOMIC(prefix, space, ulong)  \
  float __attribute__((overloadable)) prefix##xchg(volatile space float*, float);

__CLNB_ATOMICS(atom_, __global)
__CLNB_ATOMICS(atom_, __local)
__CLNB_ATOMICS(atomic_, __global)
__CLNB_ATOMICS(atomic_, __local)
#undef __CLNB_ATOMIC
#undef __CLNB_ATOMICS
#endif

#if __CLNB_VERSION >= 200
#define CLK_IMAGE_MEM_FENCE 4

typedef enum memory_order {
  memory_order_relaxed = __ATOMIC_RELAXED,
  memory_order_acquire = __ATOMIC_ACQUIRE,
  memory_order_release = __ATOMIC_RELEASE,
  memory_order_acq_rel = __ATOMIC_ACQ_REL,
  memory_order_seq_cst = __ATOMIC_SEQ_CST
} memory_order;

#define ATOMIC_VAR_INIT(value) (value)
#define ATOMIC_FLAG_INIT 0
#endif

/* sub_group_barrier takes a scope under every version. */
#if __CLNB_VERSION >= 200 || defined(__opencl_subgroup_builtins)
typedef enum memory_scope {
  memory_scope_work_item = __OPENCL_MEMORY_SCOPE_WORK_ITEM,
  memory_scope_sub_group = __OPENCL_MEMORY_SCOPE_SUB_GROUP,
  memory_scope_work_group = __OPENCL_MEMORY_SCOPE_WORK_GROUP,
  memory_scope_device = __OPENCL_MEMORY_SCOPE_DEVICE,
  memory_scope_all_svm_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES,
  memory_scope_all_devices = memory_scope_all_svm_devices
} memory_scope;
#endif

/* The extensions that clang does not declare. overloads.py decides whether to leave them out. */

#ifndef __CLNB_WITHOUT_EXTENSIONS
#define __CLNB_OVERLOAD __attribute__((overloadable))

#ifdef __opencl_c_generic_address_space
#define __CLNB_WRITABLE(declare, ...) declare(__generic, __VA_ARGS__)
#else
#define __CLNB_WRITABLE(declare, ...) \
  declare(__global, __VA_ARGS__) declare(__local, __VA_ARGS__) declare(__private, __VA_ARGS__)
#endif
#define __CLNB_LOAD(space, name, T) T __CLNB_OVERLOAD name(size_t, const space ushort*);
#define __CLNB_STORE(space, name, T)                        \
  void __CLNB_OVERLOAD name(T, size_t, space ushort*);       \
  void __CLNB_OVERLOAD name##_rte(T, size_t, space ushort*); \
  void __CLNB_OVERLOAD name##_rtz(T, size_t, space ushort*); \
  void __CLNB_OVERLOAD name##_rtp(T, size_t, space ushort*); \
  void __CLNB_OVERLOAD name##_rtn(T, size_t, space ushort*);
#define __CLNB_BFLOAT16(N)                                                       \
  __CLNB_LOAD(__constant, vload_bfloat16##N, float##N)                           \
  __CLNB_WRITABLE(__CLNB_LOAD, vload_bfloat16##N, float##N)                      \
  __CLNB_WRITABLE(__CLNB_STORE, vstore_bfloat16##N, float##N)                    \
  ushort##N __CLNB_OVERLOAD intel_convert_bfloat16##N##_as_ushort##N(float##N); \
  float##N __CLNB_OVERLOAD intel_convert_as_bfloat16##N##_float##N(ushort##N);
__CLNB_BFLOAT16()
__CLNB_BFLOAT16(2)
__CLNB_BFLOAT16(3)
__CLNB_BFLOAT16(4)
__CLNB_BFLOAT16(8)
__CLNB_BFLOAT16(16)

#define __CLNB_COPIES(to, from)                                                              \
  event_t __CLNB_OVERLOAD async_work_group_copy_2D2D(                                        \
      to void*, size_t, const from void*, size_t, size_t, size_t, size_t, size_t, size_t,    \
      event_t);                                                                              \
  event_t __CLNB_OVERLOAD async_work_group_copy_3D3D(                                        \
      to void*, size_t, const from void*, size_t, size_t, size_t, size_t, size_t, size_t,    \
      size_t, size_t, size_t, event_t);
__CLNB_COPIES(__local, __global)
__CLNB_COPIES(__global, __local)
void __CLNB_OVERLOAD async_work_group_copy_fence(cl_mem_fence_flags);

#ifdef cl_khr_work_group_uniform_arithmetic
#define __CLNB_SCANS(name, T)                             \
  T __CLNB_OVERLOAD work_group_reduce_##name(T);          \
  T __CLNB_OVERLOAD work_group_scan_inclusive_##name(T);  \
  T __CLNB_OVERLOAD work_group_scan_exclusive_##name(T);
#define __CLNB_INTEGER_SCANS(T) \
  __CLNB_SCANS(mul, T) __CLNB_SCANS(and, T) __CLNB_SCANS(or, T) __CLNB_SCANS(xor, T)
__CLNB_INTEGER_SCANS(int)
__CLNB_INTEGER_SCANS(uint)
__CLNB_INTEGER_SCANS(long)
__CLNB_INTEGER_SCANS(ulong)
__CLNB_SCANS(logical_and, int)
__CLNB_SCANS(logical_or, int)
__CLNB_SCANS(logical_xor, int)
__CLNB_SCANS(mul, float)
#ifdef cl_khr_fp64
__CLNB_SCANS(mul, double)
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__CLNB_SCANS(mul, half)
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif
#endif

#undef __CLNB_OVERLOAD
#undef __CLNB_WRITABLE
#undef __CLNB_LOAD
#undef __CLNB_STORE
#undef __CLNB_BFLOAT16
#undef __CLNB_COPIES
#undef __CLNB_SCANS
#undef __CLNB_INTEGER_SCANS
#endif

/* Samplers */

#define CLK_NORMALIZED_COORDS_FALSE 0
#define CLK_NORMALIZED_COORDS_TRUE 1
#define CLK_ADDRESS_NONE 0
#define CLK_ADDRESS_CLAMP_TO_EDGE 2
#define CLK_ADDRESS_CLAMP 4
#define CLK_ADDRESS_REPEAT 6
#define CLK_ADDRESS_MIRRORED_REPEAT 8
#define CLK_FILTER_NEAREST 0x10
#define CLK_FILTER_LINEAR 0x20

/* Image channel orders and data types, with the values of the OpenCL API */

#define CLK_R 0x10B0
#define CLK_A 0x10B1
#define CLK_RG 0x10B2
#define CLK_RA 0x10B3
#define CLK_RGB 0x10B4
#define CLK_RGBA 0x10B5
#define CLK_BGRA 0x10B6
#define CLK_ARGB 0x10B7
#define CLK_INTENSITY 0x10B8
#define CLK_LUMINANCE 0x10B9
#define CLK_Rx 0x10BA
#define CLK_RGx 0x10BB
#define CLK_RGBx 0x10BC
#define CLK_DEPTH 0x10BD
#define CLK_DEPTH_STENCIL 0x10BE
#define CLK_sRGB 0x10BF
#define CLK_sRGBx 0x10C0
#define CLK_sRGBA 0x10C1
#define CLK_sBGRA 0x10C2
#define CLK_ABGR 0x10C3

#define CLK_SNORM_INT8 0x10D0
#define CLK_SNORM_INT16 0x10D1
#define CLK_UNORM_INT8 0x10D2
#define CLK_UNORM_INT16 0x10D3
#define CLK_UNORM_SHORT_565 0x10D4
#define CLK_UNORM_SHORT_555 0x10D5
#define CLK_UNORM_INT_101010 0x10D6
#define CLK_SIGNED_INT8 0x10D7
#define CLK_SIGNED_INT16 0x10D8
#define CLK_SIGNED_INT32 0x10D9
#define CLK_UNSIGNED_INT8 0x10DA
#define CLK_UNSIGNED_INT16 0x10DB
#define CLK_UNSIGNED_INT32 0x10DC
#define CLK_HALF_FLOAT 0x10DD
#define CLK_FLOAT 0x10DE
#define CLK_UNORM_INT24 0x10DF
#define CLK_UNORM_INT_101010_2 0x10E0

/* A function, so that a program's own macro or variable of this name replaces it in silence. */
#if defined(NDEBUG) && !defined(__CLNB_OWN_ASSERT)
#define assert(...) ((void)0)
#elif !defined(__CLNB_OWN_ASSERT)
void __attribute__((overloadable)) assert(bool);
#endif

#ifdef __cplusplus
extern "C" int printf(__constant const char*, ...) __attribute__((format(printf, 1, 2)));
#elif __CLNB_VERSION >= 120
int printf(__constant const char*, ...) __attribute__((format(printf, 1, 2)));
#else
/* Before 1.2, clang lets only reserved names be variadic. */
int __printf(__constant const char*, ...) __asm__("printf") __attribute__((format(printf, 1, 2)));
#define printf __printf
#endif

#endif
