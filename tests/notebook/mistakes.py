"""Kernels with one mistake each, of the kinds that the debugger is for."""

# The right halo is read from one column too far. Nothing is out of bounds, so no check tells.
STENCIL = """#define T 8
float at(global const float* in, int x, int y, int n) {
    int column = clamp(x, 0, n - 1);
    return in[y * n + column];
}

kernel void blur(global float* out, global const float* in, int n) {
    local float tile[T][T + 2];
    int lx = get_local_id(0), ly = get_local_id(1);
    int x = get_global_id(0), y = get_global_id(1);
    tile[ly][lx + 1] = at(in, x, y, n);
    if (lx == 0)
        tile[ly][0] = at(in, x - 1, y, n);
    if (lx == T - 1)
        tile[ly][T + 1] = at(in, x + 2, y, n);
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int d = 0; d < 3; d++)
        sum += tile[ly][lx + d];
    out[y * n + x] = sum / 3;
}
"""

# The row's greatest value is not subtracted, so one exp overflows.
SOFTMAX = """kernel void softmax(global float* out, global const float* scores, int n) {
    global const float* row = scores + get_global_id(0) * n;
    float total = 0;
    for (int j = 0; j < n; j++) {
        float e = exp(row[j]);
        total += e;
    }
    for (int j = 0; j < n; j++) {
        float share = exp(row[j]) / total;
        out[get_global_id(0) * n + j] = share;
    }
}
"""

# No mistake, but a value of each kind, a helper with a pointer, and a loop whose arms differ.
RAYS = """typedef struct { float3 at; int hits[2]; } Ray;
float bounce(Ray* ray) {
    ray->at.y *= 0.5f;
    return ray->at.y;
}
kernel void rays(global float* out, global const float4* starts, int turns) {
    int i = get_global_id(0);
    Ray beam = {starts[i].xyz, {0, 7}};
    float kept[4];
    global const float4* p = starts + 12;
    for (int t = 0; t < turns; t++) {
        if (i % 3 == 0)
            kept[t % 4] = bounce(&beam);
        else
            kept[t % 4] = p->x;  // <img src=x onerror="console.error(1)">
    }
    out[i] = kept[0];
}
"""
