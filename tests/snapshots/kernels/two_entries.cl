// A loop with two entries gets a header that switches to them.
kernel void hop(global int* y, int n) {
    int x = *y;
    if (x & 1) goto odd;
even:
    x /= 2;
odd:
    x += 3;
    if (--n > 0) goto even;
    *y = x;
}
