// Each pixel of a gray image becomes the darkest of the 3 by 3 around it.
kernel void erode(global uchar* out, global const uchar* in, int width, int height) {
    int x = get_global_id(0);
    int y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    int darkest = 255;
    for (int dy = -1; dy <= 1; dy++) {
        for (int dx = -1; dx <= 1; dx++) {
            int nx = x + dx, ny = y + dy;
            if (nx >= 0 && nx < width && ny >= 0 && ny < height)
                darkest = min(darkest, (int)in[ny * width + nx]);
        }
    }
    out[y * width + x] = darkest;
}
