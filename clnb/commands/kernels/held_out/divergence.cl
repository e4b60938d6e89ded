// The divergence of a flow in a periodic box, by central differences.
int cell(int i, int j, int k, int n) {
    return (((k + n) % n) * n + (j + n) % n) * n + (i + n) % n;
}

kernel void divergence(global float* result, global const float* u, global const float* v,
                       global const float* w, int n, float h) {
    int i = get_global_id(0), j = get_global_id(1), k = get_global_id(2);
    float du = u[cell(i + 1, j, k, n)] - u[cell(i - 1, j, k, n)];
    float dv = v[cell(i, j + 1, k, n)] - v[cell(i, j - 1, k, n)];
    float dw = w[cell(i, j, k + 1, n)] - w[cell(i, j, k - 1, n)];
    result[cell(i, j, k, n)] = (du + dv + dw) / (2.0f * h);
}
