// Applies a panel's pivots to the rest of the matrix.
#pragma once
#include "../elimination_tile.cuh"

// `before` and `after` are the same array, except after the first panel. `first` is the panel's first pivot.
extern "C" __global__ void __launch_bounds__(UPDATE_THREADS, THREADS_AT_128_REGISTERS / UPDATE_THREADS)
    gaussian_update(const float* before, float* after, const float* factors, const float* multipliers, int extent,
                    int pitch, int first) {
    Operands* const stages = reinterpret_cast<Operands*>(dynamic_shared);
    const int top = first + panel_width + blockIdx.y * TILE_ROWS, left = first + panel_width + blockIdx.x * TILE_COLS;
    const auto start_stage = [=](int stage) {
        const size_t pivot = stage * staged_pivots;
        start_copy(stages[stage % 2].multipliers, multipliers + pivot * pitch, top, extent, pitch);
        start_copy(stages[stage % 2].pivot_rows, factors + (first + pivot) * pitch, left, extent, pitch);
    };
    await_previous_launch();
    admit_next_launch();
    start_stage(0);

    const Seat seat;
    TileCells cells = {};
#pragma unroll
    for (int i = 0; i < rows_per_thread; ++i) {
#pragma unroll
        for (int quad = 0; quad < cols_per_thread / QUAD; ++quad) {
            const int row = top + seat.row(i), col = left + seat.col(quad);
            if (row < extent && col < extent) cells[i][quad] = load_pack<QUAD>(before + size_t(row) * pitch + col);
        }
    }

#pragma unroll 1
    for (int stage = 0; stage < panel_width / staged_pivots; ++stage) {
        await_copies();
        if (stage + 1 < panel_width / staged_pivots) start_stage(stage + 1);
        apply_pivots(cells, stages[stage % 2], seat);
    }

#pragma unroll
    for (int i = 0; i < rows_per_thread; ++i) {
#pragma unroll
        for (int quad = 0; quad < cols_per_thread / QUAD; ++quad) {
            const int row = top + seat.row(i), col = left + seat.col(quad);
            if (row < extent && col < extent) store_pack(after + size_t(row) * pitch + col, cells[i][quad]);
        }
    }
}
