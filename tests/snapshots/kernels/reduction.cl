// A loop with a barrier, a local argument, and an atomic.
kernel void total(global int* sum, global const int* x, local int* tile) {
    size_t own = get_local_id(0);
    tile[own] = x[get_global_id(0)];
    for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < step) tile[own] += tile[own + step];
    }
    if (own == 0) atomic_add(sum, tile[0]);
}
