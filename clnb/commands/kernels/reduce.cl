kernel void reduce(global float* sums, global const float* values, uint n, local float* part) {
    uint me = get_local_id(0);
    float sum = 0.0f;
    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        sum += values[i];
    part[me] = sum;
    for (uint active = get_local_size(0) / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active)
            part[me] += part[me + active];
    }
    if (me == 0)
        sums[get_group_id(0)] = part[0];
}
