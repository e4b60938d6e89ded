#define GROUP 256

// A body is its position and, in w, its mass.
kernel void nbody(global float4* pull, global const float4* bodies, int n) {
    local float4 tile[GROUP];
    float4 self = bodies[get_global_id(0)];
    float3 sum = 0.0f;
    for (int start = 0; start < n; start += GROUP) {
        tile[get_local_id(0)] = bodies[start + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < GROUP; k++) {
            float3 d = tile[k].xyz - self.xyz;
            float inverse = rsqrt(dot(d, d) + 0.01f);
            sum += d * (tile[k].w * inverse * inverse * inverse);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    pull[get_global_id(0)] = (float4)(sum, 0.0f);
}
