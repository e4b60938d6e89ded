// Scales each row by its root mean square. One work-group takes one row.
__kernel void rms_norm(__global float* y, __global const float* x, __global const float* weight,
                       int cols, float eps, __local float* partial) {
    int lid = get_local_id(0);
    int threads = get_local_size(0);
    __global const float* row_in = x + get_group_id(0) * cols;
    __global float* row_out = y + get_group_id(0) * cols;

    float sum = 0.0f;
    for (int c = lid; c < cols; c += threads) {
        sum += row_in[c] * row_in[c];
    }
    partial[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int stride = threads / 2; stride > 0; stride /= 2) {
        if (lid < stride) {
            partial[lid] += partial[lid + stride];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    float scale = rsqrt(partial[0] / cols + eps);
    for (int c = lid; c < cols; c += threads) {
        row_out[c] = row_in[c] * scale * weight[c];
    }
}
