// A struct and an array with constant indices become values. One with a variable index stays.
typedef struct { float scale; int steps[2]; } Settings;
constant int primes[4] = {2, 3, 5, 7};
float scaled(const Settings* s, float x) { return s->scale * x + s->steps[1]; }

kernel void mix_up(global float* y, global const int* unused, int n) {
    Settings settings = {0.5f, {unused[0], primes[2]}};
    int window[3] = {n, n + 1, primes[n & 3]};
    y[0] = scaled(&settings, window[n % 3]);
}
