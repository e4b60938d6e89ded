kernel void mandelbrot(global int* turns, float2 corner, float2 step, int limit) {
    int x = get_global_id(0), y = get_global_id(1), turn = 0;
    float2 c = corner + step * (float2)(x, y), z = 0.0f;
    while (turn < limit && dot(z, z) <= 4.0f) {
        z = (float2)(z.x * z.x - z.y * z.y, 2.0f * z.x * z.y) + c;
        turn++;
    }
    turns[y * get_global_size(0) + x] = turn;
}
