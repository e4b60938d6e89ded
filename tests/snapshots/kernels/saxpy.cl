// size_t narrows, and a by-value argument becomes a push constant.
kernel void saxpy(global float* y, global const float* x, float a, uint n) {
    size_t i = get_global_id(0);
    if (i < n) y[i] += a * x[i];
}
