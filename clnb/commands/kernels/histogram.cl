// For work-groups of 256, one work-item a bin.
kernel void histogram(global uint* counts, global const uchar* bytes, uint n) {
    local uint bins[256];
    uint me = get_local_id(0);
    bins[me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&bins[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&counts[me], bins[me]);
}
