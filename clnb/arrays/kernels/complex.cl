// T is a vector of a real and an imaginary part.

T complex_product(T a, T b) {
    return (T)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Smith's method, as in numpy. It never squares the divisor, which could overflow.
T complex_quotient(T a, T b) {
    if (b.x == 0 && b.y == 0) return a / fabs(b);
    if (fabs(b.x) < fabs(b.y)) {  // multiply both by -i
        a = (T)(a.y, -a.x);
        b = (T)(b.y, -b.x);
    }
    const T ratio = b.y / b.x;
    return (a + (T)(a.y, -a.x) * ratio) * (1 / (b.x + b.y * ratio));
}
