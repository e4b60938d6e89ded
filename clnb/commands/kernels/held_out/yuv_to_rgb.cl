// A video frame in NV12, with one pair of chroma bytes for each 2 by 2 pixels, to packed RGB.
__kernel void yuv_to_rgb(__global uchar *rgb, __global const uchar *luma,
                         __global const uchar *chroma, int width, int height)
{
    int x = get_global_id(0);
    int y = get_global_id(1);
    if (x >= width || y >= height)
        return;

    int pixel = y * width + x;
    int pair = (y / 2) * width + (x / 2) * 2;
    int c = luma[pixel] - 16;
    int d = chroma[pair] - 128;
    int e = chroma[pair + 1] - 128;
    rgb[3 * pixel + 0] = clamp((298 * c + 409 * e + 128) >> 8, 0, 255);
    rgb[3 * pixel + 1] = clamp((298 * c - 100 * d - 208 * e + 128) >> 8, 0, 255);
    rgb[3 * pixel + 2] = clamp((298 * c + 516 * d + 128) >> 8, 0, 255);
}
