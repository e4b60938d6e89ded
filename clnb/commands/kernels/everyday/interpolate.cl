// Inverse distance weighting, from a few stations to a grid.
kernel void interpolate(global float* grid, global const float* stations, int count, int width,
                        int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    float sum = 0, weights = 0;
    for (int k = 0; k < count; k++) {
        float dx = x - stations[3 * k], dy = y - stations[3 * k + 1];
        float weight = 1.0f / (dx * dx + dy * dy + 0.001f);
        sum += weight * stations[3 * k + 2];
        weights += weight;
    }
    grid[y * width + x] = sum / weights;
}
