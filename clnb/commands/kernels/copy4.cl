kernel void copy4(global float4* out, global const float4* in) {
    size_t i = get_global_id(0);
    out[i] = in[i];
}
