// Applies any run of finished pivots to a part of the matrix.
#pragma once
#include "../elimination_tile.cuh"

// A thread with over 64 cells needs all the registers that it can have.
constexpr int THREADS_PER_SM = THREADS_AT_128_REGISTERS / (rows_per_thread * cols_per_thread > 64 ? 2 : 1);

// Calls visit(cells, address) for each of the thread's quads that lie above `bottom` and left of `right`.
template <typename Float, typename Visit>
__device__ __forceinline__ void for_each_quad(TileCells& cells, Float* matrix, int top, int left, int bottom, int right,
                                              int pitch, Visit visit) {
    const int first_row = top + Seat{}.row(0), first_col = left + Seat{}.col(0);
    matrix += size_t(first_row) * pitch + first_col;
#pragma unroll
    for (int i = 0; i < rows_per_thread; ++i) {
        const int down = i / QUAD * QUAD * block_size_y + i % QUAD;
#pragma unroll
        for (int quad = 0; quad < cols_per_thread / QUAD; ++quad) {
            const int across = quad * QUAD * block_size_x;
            // Bounds are multiples of four, so a thread's four adjacent rows are all inside or all outside.
            if (down - i % QUAD < bottom - first_row && across < right - first_col)
                visit(cells[i][quad], matrix + down * pitch + across);
        }
    }
}

// The part is a band, rows [band_top, band_bottom) from column `corner` on, and all rows below it in the first
// `leg_width` of those columns. `pivot_rows` and the transposed `multipliers` start at the first pivot of `pivots`.
//
// With `beside_panel`, the launch before is a panel that touches nothing of this, and that admitted this launch only
// after all earlier ones had ended. So the two run side by side.
extern "C" __global__ void __launch_bounds__(UPDATE_THREADS, THREADS_PER_SM / UPDATE_THREADS)
    lud_update(const float* before, float* after, const float* pivot_rows, const float* multipliers, int pivots,
               int corner, int band_top, int band_bottom, int leg_width, int extent, int pitch, int beside_panel) {
    const auto tiles = [](unsigned length, unsigned side) { return (length + side - 1) / side; };
    const unsigned band_tiles = tiles(extent - corner, TILE_COLS) * tiles(band_bottom - band_top, TILE_ROWS);
    const bool in_band = blockIdx.x < band_tiles;
    const int bottom = in_band ? band_bottom : extent, right = in_band ? extent : corner + leg_width;
    const unsigned tile = in_band ? blockIdx.x : blockIdx.x - band_tiles, across = tiles(right - corner, TILE_COLS);
    const int top = (in_band ? band_top : band_bottom) + tile / across * TILE_ROWS;
    const int left = corner + tile % across * TILE_COLS;

    Operands* const stages = reinterpret_cast<Operands*>(dynamic_shared);
    const auto start_stage = [&](int stage) {
        start_copy(stages[stage % 2].multipliers, multipliers, top, extent, pitch);
        start_copy(stages[stage % 2].pivot_rows, pivot_rows, left, extent, pitch);
        multipliers += staged_pivots * pitch;
        pivot_rows += staged_pivots * pitch;
    };
    if (!beside_panel) await_previous_launch();
    admit_next_launch();
    start_stage(0);

    // These loads, like the staged ones, pass by the L1 cache, which a launch that did not wait cannot trust.
    TileCells cells = {};
    for_each_quad(cells, before, top, left, bottom, right, pitch, [](Pack<float, QUAD>& quad, const float* address) {
        const float4 loaded = __ldcg(reinterpret_cast<const float4*>(address));
        quad = {loaded.x, loaded.y, loaded.z, loaded.w};
    });

#pragma unroll 1
    for (unsigned stage = 0; stage * staged_pivots < pivots; ++stage) {
        await_copies();
        if ((stage + 1) * staged_pivots < pivots) start_stage((stage + 1) % 2);
        apply_pivots(cells, stages[stage % 2], Seat{});
    }

    for_each_quad(cells, after, top, left, bottom, right, pitch,
                  [](const Pack<float, QUAD>& quad, float* address) { store_pack(address, quad); });
    // Whatever waits for this launch has then waited for the panel too.
    if (beside_panel && blockIdx.x == gridDim.x - 1) await_previous_launch();
}
