constant sampler_t edges = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void blur(global float4* out, read_only image2d_t in) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0.0f;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += read_imagef(in, edges, at + (int2)(dx, dy));
    out[at.y * get_global_size(0) + at.x] = sum / 25.0f;
}
