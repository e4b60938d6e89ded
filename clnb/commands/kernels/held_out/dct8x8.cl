/* The discrete cosine transform of JPEG, on each 8x8 block: rows first, then columns. */
#define BLOCK 8

__kernel void dct8x8(__global float *coeffs, __global const uchar *image,
                     __constant float *basis, uint width)
{
    __local float pixels[BLOCK][BLOCK];
    __local float rows[BLOCK][BLOCK];
    uint tx = get_local_id(0), ty = get_local_id(1);
    uint index = get_global_id(1) * width + get_global_id(0);
    uint k;

    pixels[ty][tx] = image[index] - 128.0f;
    barrier(CLK_LOCAL_MEM_FENCE);

    float acc = 0;
    for (k = 0; k < BLOCK; ++k)
        acc += basis[tx * BLOCK + k] * pixels[ty][k];
    rows[ty][tx] = acc;
    barrier(CLK_LOCAL_MEM_FENCE);

    acc = 0;
    for (k = 0; k < BLOCK; ++k)
        acc += basis[ty * BLOCK + k] * rows[k][tx];
    coeffs[index] = acc;
}
