// c = a b, for n by n floats. A work-group makes TILE_ROWS by TILE_COLUMNS of c, and each of its
// work-items keeps ITEM_ROWS by ITEM_COLUMNS of that in registers. Every TILE_ size divides n, and
// TILE_DEPTH and ITEM_COLUMNS are multiples of 4.
// Launch it with global_size=(n / ITEM_COLUMNS, n / ITEM_ROWS).
#ifndef TILE_ROWS
#define TILE_ROWS 128
#endif
#ifndef TILE_COLUMNS
#define TILE_COLUMNS 128
#endif
#ifndef TILE_DEPTH
#define TILE_DEPTH 16
#endif
#ifndef ITEM_ROWS
#define ITEM_ROWS 8
#endif
#ifndef ITEM_COLUMNS
#define ITEM_COLUMNS 8
#endif

#define GROUP_WIDTH (TILE_COLUMNS / ITEM_COLUMNS)
#define GROUP_HEIGHT (TILE_ROWS / ITEM_ROWS)
#define GROUP_SIZE (GROUP_WIDTH * GROUP_HEIGHT)
// From here on, widths count float4s.
#define A_WIDTH (TILE_DEPTH / 4)
#define B_WIDTH (TILE_COLUMNS / 4)
#define ITEM_WIDTH (ITEM_COLUMNS / 4)
#define A_LOADS (TILE_ROWS * A_WIDTH / GROUP_SIZE)
#define B_LOADS (TILE_DEPTH * B_WIDTH / GROUP_SIZE)

#if TILE_ROWS * A_WIDTH % GROUP_SIZE || TILE_DEPTH * B_WIDTH % GROUP_SIZE
#error the work-items cannot share the loading of a tile equally
#endif

// An array stays in registers only if every index into it is a constant.
#define UNROLLED(i, count) _Pragma("unroll") for (uint i = 0; i < (count); i++)

kernel __attribute__((reqd_work_group_size(GROUP_WIDTH, GROUP_HEIGHT, 1)))
void register_matmul(global float4* c, global const float4* a, global const float4* b, uint n) {
    local float4 a_tile[TILE_ROWS * A_WIDTH], b_tile[TILE_DEPTH * B_WIDTH];
    uint x = get_local_id(0), y = get_local_id(1), item = y * GROUP_WIDTH + x;
    uint top = get_group_id(1) * TILE_ROWS, left = get_group_id(0) * B_WIDTH, width = n / 4;

    float4 sums[ITEM_ROWS][ITEM_WIDTH], a_next[A_LOADS], b_next[B_LOADS];
    UNROLLED(row, ITEM_ROWS) UNROLLED(column, ITEM_WIDTH) sums[row][column] = 0.0f;

#define FETCH_TILES(start)                                                        \
    UNROLLED(i, A_LOADS) {                                                        \
        uint at = item + i * GROUP_SIZE;                                          \
        a_next[i] = a[(top + at / A_WIDTH) * width + (start) / 4 + at % A_WIDTH]; \
    }                                                                             \
    UNROLLED(i, B_LOADS) {                                                        \
        uint at = item + i * GROUP_SIZE;                                          \
        b_next[i] = b[((start) + at / B_WIDTH) * width + left + at % B_WIDTH];    \
    }

    FETCH_TILES(0)
    for (uint start = 0; start < n; start += TILE_DEPTH) {
        UNROLLED(i, A_LOADS) a_tile[item + i * GROUP_SIZE] = a_next[i];
        UNROLLED(i, B_LOADS) b_tile[item + i * GROUP_SIZE] = b_next[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        // The next tiles arrive while these are multiplied. The last turn fetches its own again.
        uint next = min(start + TILE_DEPTH, n - TILE_DEPTH);
        FETCH_TILES(next)
        UNROLLED(k, A_WIDTH) {
            // Neighbouring work-items take neighbouring columns, so they read different banks.
            float4 from_b[4][ITEM_WIDTH];
            UNROLLED(i, 4) UNROLLED(column, ITEM_WIDTH)
                from_b[i][column] = b_tile[(4 * k + i) * B_WIDTH + column * GROUP_WIDTH + x];
            UNROLLED(row, ITEM_ROWS) {
                float4 from_a = a_tile[(row * GROUP_HEIGHT + y) * A_WIDTH + k];
                UNROLLED(column, ITEM_WIDTH) {
                    float4 sum = sums[row][column];
                    sum += from_a.x * from_b[0][column];
                    sum += from_a.y * from_b[1][column];
                    sum += from_a.z * from_b[2][column];
                    sum += from_a.w * from_b[3][column];
                    sums[row][column] = sum;
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    UNROLLED(row, ITEM_ROWS) UNROLLED(column, ITEM_WIDTH) {
        uint at = (top + row * GROUP_HEIGHT + y) * width + left + column * GROUP_WIDTH + x;
        c[at] = sums[row][column];
    }
}
