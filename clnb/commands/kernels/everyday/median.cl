// 3x3 median filter of a gray image. The border is copied.
__kernel void median(__global uchar *dst, __global const uchar *src, int width, int height)
{
    int x = get_global_id(0);
    int y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    if (x == 0 || y == 0 || x == width - 1 || y == height - 1) {
        dst[y * width + x] = src[y * width + x];
        return;
    }

    uchar window[9];
    int count = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            window[count++] = src[(y + dy) * width + (x + dx)];

    // Bubble sort.
    for (int i = 0; i < 8; i++) {
        for (int j = 0; j < 8 - i; j++) {
            if (window[j] > window[j + 1]) {
                uchar tmp = window[j];
                window[j] = window[j + 1];
                window[j + 1] = tmp;
            }
        }
    }
    dst[y * width + x] = window[4];
}
