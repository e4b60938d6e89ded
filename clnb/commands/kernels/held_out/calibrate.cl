// Each reading of a sensor goes through a table of knots, with straight lines between them.
kernel void calibrate(global float* values, global const float* readings, global const float* xs,
                      global const float* ys, int knots, int count) {
    int i = get_global_id(0);
    if (i >= count) return;

    float x = readings[i];
    int k = 1;
    while (k < knots - 1 && xs[k] < x)
        k++;
    float t = (x - xs[k - 1]) / (xs[k] - xs[k - 1]);
    values[i] = ys[k - 1] + t * (ys[k] - ys[k - 1]);
}
