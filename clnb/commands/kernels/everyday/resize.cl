// Bilinear interpolation.
kernel void resize(global float* out, global const float* in, int width, int height,
                   int in_width, int in_height) {
    int x = get_global_id(0);
    int y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    float u = x * (float)(in_width - 1) / width;
    float v = y * (float)(in_height - 1) / height;
    int x0 = (int)u, y0 = (int)v;
    int x1 = min(x0 + 1, in_width - 1), y1 = min(y0 + 1, in_height - 1);
    float fx = u - x0, fy = v - y0;
    float top = in[y0 * in_width + x0] * (1.0f - fx) + in[y0 * in_width + x1] * fx;
    float bottom = in[y1 * in_width + x0] * (1.0f - fx) + in[y1 * in_width + x1] * fx;
    out[y * width + x] = top * (1.0f - fy) + bottom * fy;
}
