// Over the classes of each pixel. Each class has a plane of its own.
kernel void softmax(global float* out, global const float* scores, int classes, int n) {
    int i = get_global_id(0);
    if (i >= n)
        return;
    float largest = scores[i], sum = 0;
    for (int c = 1; c < classes; c++)
        largest = fmax(largest, scores[c * n + i]);
    for (int c = 0; c < classes; c++)
        sum += exp(scores[c * n + i] - largest);
    for (int c = 0; c < classes; c++)
        out[c * n + i] = exp(scores[c * n + i] - largest) / sum;
}
