// The standard deviation of each column of a table, in two passes.
__kernel void column_stddev(__global float *stddev, __global float *data, int rows, int cols)
{
    int j = get_global_id(0);

    float mean = 0.0f;
    for (int i = 0; i < rows; i++)
        mean += data[i * cols + j];
    mean /= rows;

    float variance = 0.0f;
    for (int i = 0; i < rows; i++) {
        float diff = data[i * cols + j] - mean;
        variance += diff * diff;
    }
    stddev[j] = sqrt(variance / (rows - 1));
}
