// One step of the heat equation. The faces of the grid keep their temperature.
kernel void heat3d(global float* next, global const float* u, int nx, int ny, int nz, float alpha) {
    int x = get_global_id(0);
    int y = get_global_id(1);
    int z = get_global_id(2);
    if (x >= nx || y >= ny || z >= nz)
        return;
    int i = (z * ny + y) * nx + x;
    if (x == 0 || y == 0 || z == 0 || x == nx - 1 || y == ny - 1 || z == nz - 1) {
        next[i] = u[i];
        return;
    }
    float around = u[i - 1] + u[i + 1] + u[i - nx] + u[i + nx] + u[i - nx * ny] + u[i + nx * ny];
    next[i] = u[i] + alpha * (around - 6.0f * u[i]);
}
