// Stereo block matching: the shift with the least sum of absolute differences.
__kernel void disparity(__global uchar *map, __global const uchar *left,
                        __global const uchar *right, int w, int h, int radius, int max_shift)
{
    int col = get_global_id(0);
    int row = get_global_id(1);
    if (col >= w || row >= h)
        return;

    int best = 0;
    int best_cost = INT_MAX;
    for (int d = 0; d < max_shift; d++) {
        int cost = 0;
        for (int j = -radius; j <= radius; j++) {
            int y = clamp(row + j, 0, h - 1);
            for (int i = -radius; i <= radius; i++) {
                int xl = clamp(col + i, 0, w - 1);
                int xr = clamp(col + i - d, 0, w - 1);
                cost += abs(left[y * w + xl] - right[y * w + xr]);
            }
        }
        if (cost < best_cost) {
            best_cost = cost;
            best = d;
        }
    }
    map[row * w + col] = (uchar)best;
}
