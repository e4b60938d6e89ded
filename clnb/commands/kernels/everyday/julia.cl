// How many turns of z = z * z + c each pixel takes to escape.
kernel void julia(global int* turns, int width, int height, float c_re, float c_im, int limit) {
    int x = get_global_id(0);
    int y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    float re = 3.0f * x / width - 1.5f;
    float im = 2.0f * y / height - 1.0f;
    int turn = 0;
    while (turn < limit && re * re + im * im < 4.0f) {
        float next_re = re * re - im * im + c_re;
        im = 2.0f * re * im + c_im;
        re = next_re;
        turn++;
    }
    turns[y * width + x] = turn;
}
