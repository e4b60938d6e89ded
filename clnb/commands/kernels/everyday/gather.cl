kernel void gather(global float* out, global const float* table, global const int* indices, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = table[indices[i]];
}
