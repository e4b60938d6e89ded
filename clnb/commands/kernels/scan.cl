#define GROUP 256

// The running sums within each work-group.
kernel void scan(global int* out, global const int* in) {
    local int sums[GROUP];
    int me = get_local_id(0), sum = in[get_global_id(0)];
    for (int back = 1; back < GROUP; back *= 2) {
        sums[me] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me >= back)
            sum += sums[me - back];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sum;
}
