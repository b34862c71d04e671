// Finishing a tile that has had all earlier pivots. Its results are published in `handoffs` parts, as they arise.
#pragma once
#include "elimination_feed.cuh"

// Calls visit(i, quad, address) for the thread's cells in one of its fours of rows.
template <typename Float, typename Visit>
__device__ __forceinline__ void for_each_row(Float* corner, int pitch, Seat seat, int quad_down, Visit visit) {
#pragma unroll
    for (int i = quad_down * QUAD; i < (quad_down + 1) * QUAD; ++i) {
#pragma unroll
        for (int quad = 0; quad < QUADS_ACROSS; ++quad) visit(i, quad, corner + seat.row(i) * pitch + seat.col(quad));
    }
}

__device__ __forceinline__ void eliminate_in_quad(Quad& cells, float multiplier, const Quad& in_pivot_row) {
#pragma unroll
    for (int j = 0; j < QUAD; ++j) cells[j] = eliminate(cells[j], multiplier, in_pivot_row[j]);
}

// Applies the pivots of the diagonal's tile to one beside it, or to a `lower` one, which is transposed and whose rows
// are divided by their pivots. A warp holds whole columns, so pivot rows pass by shuffles and need no barrier.
__device__ __forceinline__ void solve_tile(TileCells& cells, Feed& feed, Seat seat, bool lower, float* result,
                                           unsigned* progress) {
    const Stage* stage;
    const int lane = thread_in_block() % WARP;
#pragma unroll
    for (int slot = 0; slot < QUADS_DOWN; ++slot) {
#pragma unroll 1
        for (int owner = 0; owner < block_size_y; ++owner) {
            const int done = (slot * block_size_y + owner) * QUAD;
            if (done % staged_pivots == 0) stage = &feed.next();
            const auto* const lines = stage->operands.multipliers + done % staged_pivots;
            const int source = lane + 2 * (owner - seat.y);
            Quad scale = {1, 1, 1, 1};
            if (lower) {
                const float inverse = inverse_of(lines[lane % QUAD][done + lane % QUAD]);
#pragma unroll
                for (int k = 0; k < QUAD; ++k) {
                    const float shared = __shfl_sync(ALL_LANES, inverse, k);
                    if (seat.y == owner) scale[k] = shared;
                }
            }
#pragma unroll
            for (int k = 0; k < QUAD; ++k) {
                Quad pivot_row[QUADS_ACROSS];
#pragma unroll
                for (int j = 0; j < cols_per_thread; ++j) {
                    float& cell = cells[slot * QUAD + k][j / QUAD][j % QUAD];
                    cell = __fmul_rn(cell, scale[k]);
                    pivot_row[j / QUAD][j % QUAD] = __shfl_sync(ALL_LANES, cell, source);
                }
#pragma unroll
                for (int later = slot; later < QUADS_DOWN; ++later) {
                    const Quad down = load_pack<QUAD>(&lines[k][seat.row(later * QUAD)]);
#pragma unroll
                    for (int i = 0; i < QUAD; ++i) {
                        const bool below = later > slot || (i > k ? seat.y >= owner : seat.y > owner);
#pragma unroll
                        for (int j = 0; j < cols_per_thread; ++j) {
                            float& cell = cells[later * QUAD + i][j / QUAD][j % QUAD];
                            if (below) cell = eliminate(cell, down[i], pivot_row[j / QUAD][j % QUAD]);
                        }
                    }
                }
            }
            const bool hands_off = (done + QUAD) % HANDOFF_PIVOTS == 0;
            if ((hands_off || owner == block_size_y - 1) && seat.y <= owner && seat.y > owner - HANDOFF_PIVOTS / QUAD)
                for_each_row(result, feed.pitch, seat, slot,
                             [&](int i, int quad, float* address) { store_pack(address, cells[i][quad]); });
            if (hands_off) publish(progress, progress, feed.first + done + QUAD);
        }
    }
}

// Factors a tile on the diagonal. Each pivot's row and column pass through shared memory, from where the first SIDE
// threads store them and reduce the right-hand side. Cells that were stored take further updates, which nobody reads.
__device__ __forceinline__ void factor_tile(TileCells& cells, float rhs, Seat seat, float* factors, float* multipliers,
                                            float* reduced_rhs, int pitch, int first, unsigned* progress) {
    struct __align__(16) Lines {
        float row[SIDE], col[SIDE], rhs;
    };
    // With two sets in turn, one barrier a pivot is enough.
    __shared__ Lines both[2];
    // Within a run of quads, the pivots are in the same registers of different threads.
    constexpr int RUN = block_size_x < block_size_y ? block_size_x : block_size_y;
    const int own = thread_in_block();
#pragma unroll
    for (int run = 0; run < SIDE / QUAD; run += RUN) {
        const int top = run / block_size_y, left = run / block_size_x;
#pragma unroll 1
        for (int owner = run; owner < run + RUN; ++owner) {
#pragma unroll
            for (int k = 0; k < QUAD; ++k) {
                Lines& lines = both[k % 2];
                const int pivot = owner * QUAD + k;
                if (seat.y == owner % block_size_y) {
#pragma unroll
                    for (int quad = left; quad < QUADS_ACROSS; ++quad)
                        store_pack(lines.row + seat.col(quad), cells[top * QUAD + k][quad]);
                }
                if (seat.x == owner % block_size_x) {
#pragma unroll
                    for (int i = top * QUAD; i < rows_per_thread; ++i) lines.col[seat.row(i)] = cells[i][left][k];
                }
                if (own == pivot) lines.rhs = rhs;
                __syncthreads();
                Quad down[QUADS_DOWN], across[QUADS_ACROSS];
                const float pivot_value = lines.row[pivot], pivot_rhs = lines.rhs;
                const float in_row = lines.row[own % SIDE], in_col = lines.col[own % SIDE];
#pragma unroll
                for (int quad = top; quad < QUADS_DOWN; ++quad)
                    down[quad] = load_pack<QUAD>(lines.col + seat.row(quad * QUAD));
#pragma unroll
                for (int quad = left; quad < QUADS_ACROSS; ++quad)
                    across[quad] = load_pack<QUAD>(lines.row + seat.col(quad));
                const float inverse = inverse_of(pivot_value);
#pragma unroll
                for (int i = top * QUAD; i < rows_per_thread; ++i) {
                    const float multiplier = __fmul_rn(down[i / QUAD][i % QUAD], inverse);
#pragma unroll
                    for (int quad = left; quad < QUADS_ACROSS; ++quad)
                        eliminate_in_quad(cells[i][quad], multiplier, across[quad]);
                }
                if (own < SIDE && own >= pivot) factors[pivot * pitch + own] = in_row;
                if (own == pivot) reduced_rhs[own] = rhs;
                if (own < SIDE && own > pivot) {
                    const float multiplier = __fmul_rn(in_col, inverse);
                    multipliers[pivot * pitch + own] = factors[own * pitch + pivot] = multiplier;
                    rhs = eliminate(rhs, multiplier, pivot_rhs);
                }
            }
            if ((owner + 1) * QUAD % HANDOFF_PIVOTS == 0)
                publish(progress, progress + 1, first + (owner + 1) * QUAD);
        }
    }
}
