// An outlier score: the mean distance from each point to the K nearest of some landmarks.
#define K 4

__kernel void nearest(__global float *score, __global const float2 *points,
                      __global const float2 *landmarks, int num_points, int num_landmarks)
{
    int p = get_global_id(0);
    if (p >= num_points)
        return;

    float best[K];
    for (int k = 0; k < K; k++)
        best[k] = FLT_MAX;

    for (int l = 0; l < num_landmarks; l++) {
        float2 d = points[p] - landmarks[l];
        float dist = dot(d, d);
        for (int k = 0; k < K; k++) {
            if (dist < best[k]) {
                float displaced = best[k];
                best[k] = dist;
                dist = displaced;
            }
        }
    }

    float total = 0.0f;
    for (int k = 0; k < K; k++)
        total += sqrt(best[k]);
    score[p] = total / K;
}
