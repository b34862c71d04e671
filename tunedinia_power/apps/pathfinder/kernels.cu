// pathfinder: each row's sums are its weights plus the least of the three sums above.
//
// A tile of columns stays in registers while it moves down many rows. Each row spoils one more column at either end,
// so tiles overlap by a halo, and only their middles are stored.
#include "../opaque.cuh"
#include "../streaming.cuh"

#define SHARED_MEMORY 0
#define SHUFFLES_IN_A_BLOCK 1
#define LONE_WARPS 2

using Cells = Pack<int, cols_per_load>;

constexpr int NO_PATH = 0x7fffffff;  // Beyond the wall. It is never the least, which is what clamping comes to.
constexpr int LAST = cols_per_load - 1;
constexpr int TILE_THREADS = exchange == LONE_WARPS ? WARP : block_size;
constexpr int TILE_COLS = TILE_THREADS * loads_per_row * cols_per_load;

// A warp's packs lie side by side, so that each of its loads is one run of memory.
__device__ __forceinline__ int position_in_tile(int pack) {
    const int thread = threadIdx.x % TILE_THREADS;
    return (thread / WARP * loads_per_row + pack) * WARP + thread % WARP;
}

// The sums just west and east of each pack. Two sets of slots in turn need one barrier a row.
__device__ __forceinline__ void fetch_neighbours(const Cells (&sums)[loads_per_row], int turn,
                                                 int (&west)[loads_per_row], int (&east)[loads_per_row]) {
#if exchange == SHARED_MEMORY
    constexpr int SLOTS = block_size * loads_per_row;
    int* const firsts = reinterpret_cast<int*>(dynamic_shared) + turn * 2 * SLOTS;
    int* const lasts = cols_per_load == 1 ? firsts : firsts + SLOTS;
#pragma unroll
    for (int pack = 0; pack < loads_per_row; ++pack) {
        firsts[position_in_tile(pack)] = sums[pack][0];
        lasts[position_in_tile(pack)] = sums[pack][LAST];
    }
    __syncthreads();
#pragma unroll
    for (int pack = 0; pack < loads_per_row; ++pack) {
        const int position = position_in_tile(pack);
        west[pack] = position > 0 ? lasts[position - 1] : NO_PATH;
        east[pack] = position < SLOTS - 1 ? firsts[position + 1] : NO_PATH;
    }
#else
    const int lane = threadIdx.x % WARP;
    int west_of_warp = NO_PATH, east_of_warp = NO_PATH;
#if exchange == SHUFFLES_IN_A_BLOCK
    constexpr int WARPS = block_size / WARP;
    const int warp = threadIdx.x / WARP;
    int* const firsts = reinterpret_cast<int*>(dynamic_shared) + turn * 2 * WARPS;
    int* const lasts = firsts + WARPS;
    if (lane == 0) firsts[warp] = sums[0][0];
    if (lane == WARP - 1) lasts[warp] = sums[loads_per_row - 1][LAST];
    __syncthreads();
    if (warp > 0) west_of_warp = lasts[warp - 1];
    if (warp < WARPS - 1) east_of_warp = firsts[warp + 1];
#endif
    // The shuffles go round, and the lane at the seam sends from the neighbouring pack.
#pragma unroll
    for (int pack = 0; pack < loads_per_row; ++pack) {
        const int before = pack > 0 ? sums[pack - 1][LAST] : west_of_warp;
        const int after = pack + 1 < loads_per_row ? sums[pack + 1][0] : east_of_warp;
        west[pack] = __shfl_sync(ALL_LANES, lane == WARP - 1 ? before : sums[pack][LAST], (lane + WARP - 1) % WARP);
        east[pack] = __shfl_sync(ALL_LANES, lane == 0 ? after : sums[pack][0], (lane + 1) % WARP);
    }
#endif
}

// Moves the sums `above` down the first `rows` rows of `wall`. `halo` is at least `rows`.
// It and `pitch` are whole packs.
extern "C" __global__ void __launch_bounds__(block_size, 1)
    pathfinder_descend(const int* __restrict__ wall, const int* above, int* below, int rows, int cols, int pitch,
                       int halo) {
    const int kept_cols = TILE_COLS - 2 * halo;
    const int kept_left = (blockIdx.x * (block_size / TILE_THREADS) + threadIdx.x / TILE_THREADS) * kept_cols;
    if (overlap_launches) admit_next_launch();

    const int first_col = kept_left - halo + position_in_tile(0) * cols_per_load;
    constexpr int PACK_STRIDE = WARP * cols_per_load;
    int cols_inside[loads_per_row], rows_to_load[loads_per_row];
    bool kept[loads_per_row];
#pragma unroll
    for (int pack = 0; pack < loads_per_row; ++pack) {
        const int col = first_col + pack * PACK_STRIDE;
        const int from_kept = max(0, max(kept_left - (col + LAST), col - (kept_left + kept_cols - 1)));
        cols_inside[pack] = col < 0 ? 0 : cols - col;
        // A weight that lies d columns out in the halo reaches the kept columns only d rows later.
        rows_to_load[pack] = opaque(cols_inside[pack] <= 0 ? 0 : trim_halo ? rows - from_kept : rows);
        kept[pack] = from_kept == 0 && cols_inside[pack] > 0;
    }

    Cells weights[prefetch_rows][loads_per_row] = {};
    const char* next_weights = reinterpret_cast<const char*>(wall + first_col);
    const auto load_row = [&](Cells (&target)[loads_per_row], int row) {
#pragma unroll
        for (int pack = 0; pack < loads_per_row; ++pack)
            if (row < rows_to_load[pack])
                target[pack] = load_once<cols_per_load, load_hint>(
                    reinterpret_cast<const int*>(next_weights) + pack * PACK_STRIDE);
        next_weights += sizeof(int) * pitch;
    };
#pragma unroll
    for (int row = 0; row < prefetch_rows; ++row) load_row(weights[row], row);

    if (overlap_launches) await_previous_launch();  // No launch writes the wall, so its loads could start before.
    Cells sums[loads_per_row] = {};
#pragma unroll
    for (int pack = 0; pack < loads_per_row; ++pack) {
        if (cols_inside[pack] > 0) sums[pack] = load_pack<cols_per_load>(above + first_col + pack * PACK_STRIDE);
#pragma unroll
        for (int c = 0; c < cols_per_load; ++c) sums[pack][c] = c < cols_inside[pack] ? sums[pack][c] : NO_PATH;
    }

    const auto descend = [&](Cells (&row_weights)[loads_per_row], int row, bool all_inside) {
        int west[loads_per_row], east[loads_per_row];
        fetch_neighbours(sums, row & 1, west, east);
#pragma unroll
        for (int pack = 0; pack < loads_per_row; ++pack) {
            const Cells old = sums[pack];
#pragma unroll
            for (int c = 0; c < cols_per_load; ++c) {
                const int beside = min(c > 0 ? old[c - 1] : west[pack], c < LAST ? old[c + 1] : east[pack]);
                // Unsigned, since spoilt columns may overflow.
                if (all_inside || c < cols_inside[pack])
                    sums[pack][c] = int(unsigned(min(old[c], beside)) + unsigned(row_weights[pack][c]));
            }
        }
        load_row(row_weights, row + prefetch_rows);
    };
    // The first loop tests neither rows nor cells. The second is for the last rows, and for the wall's ends.
    const int plain_rows = kept_left >= halo && kept_left - halo + TILE_COLS <= cols ? rows : 0;
    int base = 0;
#pragma unroll 1
    for (; base + prefetch_rows <= plain_rows; base += prefetch_rows) {
#pragma unroll
        for (int slot = 0; slot < prefetch_rows; ++slot) descend(weights[slot], base + slot, true);
    }
#pragma unroll 1
    for (; base < rows; base += prefetch_rows) {
#pragma unroll
        for (int slot = 0; slot < prefetch_rows; ++slot) {
            if (base + slot >= rows) break;
            descend(weights[slot], base + slot, false);
        }
    }

    // A last pack may spill into the row's padding.
#pragma unroll
    for (int pack = 0; pack < loads_per_row; ++pack)
        if (kept[pack]) store_pack(below + first_col + pack * PACK_STRIDE, sums[pack]);
}
