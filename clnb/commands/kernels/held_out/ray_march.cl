// The depth of each pixel of a ball on a floor, found by sphere tracing.
float scene(float3 p) {
    return fmin(length(p - (float3)(0.0f, 0.0f, 3.0f)) - 1.0f, p.y + 1.0f);
}

kernel void ray_march(global float* depth, int width, int height, int max_steps) {
    int px = get_global_id(0), py = get_global_id(1);
    if (px >= width || py >= height) return;

    float3 dir = normalize((float3)(px - 0.5f * width, 0.5f * height - py, (float)height));
    float t = 0.0f;
    for (int step = 0; step < max_steps; step++) {
        float d = scene(t * dir);
        if (d < 0.001f || t > 20.0f) break;
        t += d;
    }
    depth[py * width + px] = fmin(t, 20.0f);
}
