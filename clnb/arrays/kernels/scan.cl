// The running sums of one chunk of one row. `totals` has, for each chunk, the sum up to its end.
// That is added last, so that a long row's large sum rounds each element once.
#if WIDTH > 1
const INDEX item = get_group_id(0), lane = get_local_id(0);
#else
const INDEX item = i;
#endif
const INDEX row = (COUNT)item % (COUNT)results;
const INDEX start = (COUNT)item / (COUNT)results * chunk, stop = min(start + chunk, count);
const T before = start ? totals[item - results] : IDENTITY;
T carry = IDENTITY;
#if WIDTH == 1
for (INDEX k = start; k < stop; k++) {
    carry = combine(carry, TERM(row, k));
    WRITE_y(row, k, combine(before, carry));
}
#else
// Neighbouring work-items load neighbouring terms, and each then sums eight in a row. A gap after
// every eight keeps those in different banks.
#define SLOT(n) tile[(n) + (n) / 8]
local T tile[9 * WIDTH], sums[2][WIDTH];
for (INDEX first = start; first < stop; first += 8 * WIDTH) {
    for (int step = 0; step < 8; step++) {
        const uint n = step * WIDTH + lane;
        SLOT(n) = first + (INDEX)n < stop ? TERM(row, first + (INDEX)n) : IDENTITY;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    T own = IDENTITY;
    for (int step = 0; step < 8; step++) own = combine(own, tile[9 * lane + step]);
    int side = 0;
    sums[side][lane] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int distance = 1; distance < WIDTH; distance *= 2) {
        if (lane >= distance) own = combine(sums[side][lane - distance], own);
        side ^= 1;
        sums[side][lane] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    T running = lane ? combine(carry, sums[side][lane - 1]) : carry;
    carry = combine(carry, sums[side][WIDTH - 1]);
    for (int step = 0; step < 8; step++) {
        tile[9 * lane + step] = running = combine(running, tile[9 * lane + step]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 0; step < 8; step++) {
        const uint n = step * WIDTH + lane;
        if (first + (INDEX)n < stop) WRITE_y(row, first + (INDEX)n, combine(before, SLOT(n)));
    }
}
#endif
