// The operators whose meaning in numpy is not C's. T is their type, and U wraps round without harm.

#if IS_FLOAT

// The remainder has the divisor's sign.
T modulo(T a, T b) {
    T rest = fmod(a, b);
    if (b == 0) return rest;
    if (rest == 0) return copysign((T)0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

// floor(a / b) would be one too high where the quotient is rounded up to a whole number.
T floor_divide(T a, T b) {
    if (b == 0) return a / b;
    T rest = fmod(a, b);
    T quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
    if (quotient == 0) return copysign((T)0, a / b);
    T whole = floor(quotient);
    return quotient - whole > 0.5f ? whole + 1 : whole;
}

#else

// A division by zero gives 0. The lowest integer over -1 wraps round.
#define IS_MINUS_ONE(b) ((b) < 0 && (b) == -1)

T modulo(T a, T b) {
    if (b == 0 || IS_MINUS_ONE(b)) return 0;
    T rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

T floor_divide(T a, T b) {
    if (b == 0) return 0;
    if (IS_MINUS_ONE(b)) return 0 - (U)a;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

T integer_power(T base, T exponent) {
    U result = 1, square = base;
    for (U left = exponent; left; left >>= 1) {
        if (left & 1) result *= square;
        square *= square;
    }
    return result;
}

#endif
