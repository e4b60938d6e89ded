kernel void fill(float* y) {
    y[i] = 1;
}
