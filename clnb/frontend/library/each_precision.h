// Includes the file named by TOPIC twice: with `real` as float, then as double.
// PICK(for_float, for_double) chooses between the two, and is defined only meanwhile.
//
// Literals in such a file carry an f, so they must be exact in float.

#include "library.h"
#include "coefficients.h"
#include "denormals.h"

#define IS_DOUBLE PICK(0, 1)
#define MENDS_DENORMALS (IS_DOUBLE && __hw_flushes_doubles())
#define real PICK(float, double)
#define real2 PICK(float2, double2)
#define real3 PICK(float3, double3)
#define real4 PICK(float4, double4)
#define word PICK(uint, ulong)
#define signed_word PICK(int, long)

#define WORD_BITS PICK(32, 64)
#define MANTISSA_BITS PICK(23, 52)
#define EXPONENT_BIAS PICK(127, 1023)
#define SIGN_BIT ((word)1 << (WORD_BITS - 1))
#define IMPLICIT_BIT ((word)1 << MANTISSA_BITS)
#define MANTISSA_MASK (IMPLICIT_BIT - 1)
#define BITS_OF_ONE ((word)EXPONENT_BIAS << MANTISSA_BITS)
#define BITS_OF_INFINITY (SIGN_BIT - IMPLICIT_BIT)

#define TO_BITS(x) __builtin_astype((real)(x), word)
#define FROM_BITS(bits) __builtin_astype((word)(bits), real)
// For n within the exponents of normal numbers.
#define POWER_OF_TWO(n) FROM_BITS((word)((n) + EXPONENT_BIAS) << MANTISSA_BITS)
// The casts let a float literal stand beside a double.
#define MAD(a, b, c) __glsl_Fma((real)(a), (real)(b), (real)(c))

#define PICK(for_float, for_double) for_float
#include "real.h"
#include "wide.h"
#include TOPIC
#undef PICK

#define PICK(for_float, for_double) for_double
#include "real.h"
#include "wide.h"
#include TOPIC
#undef PICK
