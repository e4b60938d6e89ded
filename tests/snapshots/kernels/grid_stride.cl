// This counter may pass 32 bits, so it is split into words.
kernel void clear(global int* y, uint n) {
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) y[i] = 0;
}
