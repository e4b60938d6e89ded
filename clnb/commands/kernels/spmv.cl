// A sparse matrix in compressed rows, times a vector.
kernel void spmv(global float* y, global const int* starts, global const int* columns,
                 global const float* values, global const float* x) {
    int row = get_global_id(0);
    float sum = 0.0f;
    for (int k = starts[row]; k < starts[row + 1]; k++)
        sum += values[k] * x[columns[k]];
    y[row] = sum;
}
