// c = a b, where a is m by k and b is k by n.
kernel void naive_matmul(global float* c, global const float* a, global const float* b,
                         int m, int n, int k) {
    int column = get_global_id(0);
    int row = get_global_id(1);
    if (row < m && column < n) {
        float sum = 0.0f;
        for (int i = 0; i < k; i++)
            sum += a[row * k + i] * b[i * n + column];
        c[row * n + column] = sum;
    }
}
