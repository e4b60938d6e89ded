// Combine one chunk of the terms of one result. WIDTH work-items share a chunk, and each takes
// eight terms at a time. The order is fixed, so a float sum is the same on every run.
#if WIDTH > 1
const INDEX item = get_group_id(0), lane = get_local_id(0);
#else
const INDEX item = i, lane = 0;
#endif
const INDEX result = (COUNT)item % (COUNT)results;
const INDEX start = (COUNT)item / (COUNT)results * chunk, stop = min(start + chunk, count);
#define PAIR(k) combine(TERM(result, k), TERM(result, k + WIDTH))
#define FOUR(k) combine(PAIR(k), PAIR(k + 2 * WIDTH))
T total = IDENTITY;
INDEX k = start + lane;
for (; k + 7 * WIDTH < stop; k += 8 * WIDTH) {
    total = combine(total, combine(FOUR(k), FOUR(k + 4 * WIDTH)));
}
for (; k < stop; k += WIDTH) total = combine(total, TERM(result, k));
#if WIDTH > 1
local T shared[WIDTH];
shared[lane] = total;
for (int distance = WIDTH / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < distance) shared[lane] = total = combine(total, shared[lane + distance]);
}
#endif
if (lane == 0) totals[item] = total;
