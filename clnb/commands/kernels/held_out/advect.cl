// Semi-Lagrangian advection: follow the flow backwards and interpolate the density there.
#define IX(i, j, k) ((i) + N * ((j) + N * (k)))

__kernel void advect(__global float *d, __global const float *d0, __global const float *u,
                     __global const float *v, __global const float *w, const int N, const float dt)
{
    const int i = get_global_id(0);
    const int j = get_global_id(1);
    const int k = get_global_id(2);

    if (i < N && j < N && k < N) {
        float x = clamp(i - dt * u[IX(i, j, k)], 0.5f, N - 1.5f);
        float y = clamp(j - dt * v[IX(i, j, k)], 0.5f, N - 1.5f);
        float z = clamp(k - dt * w[IX(i, j, k)], 0.5f, N - 1.5f);
        int i0 = (int)x, j0 = (int)y, k0 = (int)z;
        float s = x - i0, t = y - j0, r = z - k0;

        float c00 = mix(d0[IX(i0, j0, k0)], d0[IX(i0 + 1, j0, k0)], s);
        float c10 = mix(d0[IX(i0, j0 + 1, k0)], d0[IX(i0 + 1, j0 + 1, k0)], s);
        float c01 = mix(d0[IX(i0, j0, k0 + 1)], d0[IX(i0 + 1, j0, k0 + 1)], s);
        float c11 = mix(d0[IX(i0, j0 + 1, k0 + 1)], d0[IX(i0 + 1, j0 + 1, k0 + 1)], s);
        d[IX(i, j, k)] = mix(mix(c00, c10, t), mix(c01, c11, t), r);
    }
}
