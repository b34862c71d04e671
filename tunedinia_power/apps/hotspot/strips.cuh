// A warp slides along a strip of columns with no barrier. Each row read moves every fused step on by one row: a step
// keeps its last two rows in registers, and takes the third from the step before it.
#pragma once
#include "row_reader.cuh"

// The heating of the last fused_steps rows. Register indices must be constants, which costs a longer unrolled loop.
#if power_in_shared
constexpr int HISTORY_ROWS = fused_steps <= 4 ? 4 : fused_steps <= 8 ? 8 : 16;
constexpr int UNROLLED_ROWS = prefetch_rows < 3 ? 6 : 4;
#define HEATING(base, row) \
    reinterpret_cast<Cells*>(dynamic_shared)[((base) + (row) & HISTORY_ROWS - 1) * block_size_x + threadIdx.x]
#else
constexpr int UNROLLED_ROWS = fused_steps;
#define HEATING(base, row) history[((row) + fused_steps) % fused_steps]
#endif
static_assert(UNROLLED_ROWS % prefetch_rows == 0, "the rows in flight must keep their registers");

extern "C" __global__ void __launch_bounds__(block_size_x) hotspot_fused(HOTSPOT_ARGUMENTS) {
    const Weights weights{centre, vertical, horizontal, per_watt, offset};
    const int lane = threadIdx.x % WARP;
    const int strips = (cols + KEPT_COLS - 1) / KEPT_COLS;
    const int warp = blockIdx.x * (block_size_x / WARP) + threadIdx.x / WARP;
    const int segment = warp / strips, top = segment * rows_per_thread;
    if (top >= rows) return;
    const int height = min(rows_per_thread, rows - top);
    const int first_col = warp % strips * KEPT_COLS + (lane - HALO_LANES) * cols_per_thread;
    // A last pack may spill into the row's padding.
    const bool stores = lane >= HALO_LANES && lane < WARP - HALO_LANES && first_col < cols;

    // Neighbouring segments run in opposite directions, so they read their common rows together and share them in L2.
    const int heading = segment % 2 ? -1 : 1;
    const int first_row = segment % 2 ? top + height - 1 : top;
    RowReader reader(first_row - heading * fused_steps, heading, first_col, rows, cols, pitch);
    long long target = (first_row - 2ll * heading * fused_steps) * pitch + first_col;

    Cells coming[prefetch_rows], coming_power[prefetch_rows];
#pragma unroll
    for (int slot = 0; slot < prefetch_rows; ++slot) reader.next(before, power, coming[slot], coming_power[slot]);

    // What the first rows compute from these zeros, and from heating not yet written, is never stored.
    Cells behind[fused_steps] = {}, here[fused_steps] = {};
#if !power_in_shared
    Cells history[fused_steps] = {};
#endif

    const int rows_read = height + 2 * fused_steps;
    for (int base = 0; base < rows_read; base += UNROLLED_ROWS) {
#pragma unroll
        for (int row = 0; row < UNROLLED_ROWS; ++row) {
            Cells ahead = coming[row % prefetch_rows], heating;
#pragma unroll
            for (int c = 0; c < cols_per_thread; ++c)
                heating[c] = weights.heating(coming_power[row % prefetch_rows][c]);
            reader.next(before, power, coming[row % prefetch_rows], coming_power[row % prefetch_rows]);

#pragma unroll
            for (int step = 0; step < fused_steps; ++step) {
                const Cells middle = here[step], heated = HEATING(base, row - 1 - step);
                const float west = __shfl_up_sync(ALL_LANES, middle[cols_per_thread - 1], 1);
                const float east = __shfl_down_sync(ALL_LANES, middle[0], 1);
                Cells stepped;
#pragma unroll
                for (int c = 0; c < cols_per_thread; ++c)
                    stepped[c] = weights.step(middle[c], behind[step][c], ahead[c], c > 0 ? middle[c - 1] : west,
                                              c + 1 < cols_per_thread ? middle[c + 1] : east, heated[c]);
                behind[step] = middle;
                here[step] = ahead;
                ahead = stepped;
            }
            HEATING(base, row) = heating;

            if (stores && unsigned(base + row - 2 * fused_steps) < unsigned(height)) store_pack(after + target, ahead);
            target += heading * pitch;
        }
    }
}
