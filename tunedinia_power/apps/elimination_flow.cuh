// The whole elimination in one launch. A block takes a square tile into registers, applies all earlier pivots to it as
// they are published, finishes it and publishes its part. So the matrix is read once, and no step waits for the whole
// of the one before.
//
// Tiles are taken by ticket in the order of elimination, so a block only ever waits for blocks that have started. Those
// below the diagonal are held transposed, which makes their work the same as that of the tiles right of it.
#pragma once
#include "elimination_finish.cuh"

// Calls visit(i, j, address) for the thread's cells of a transposed tile, four rows from i on at a time.
template <typename Float, typename Visit>
__device__ __forceinline__ void for_each_column(Float* corner, int pitch, Seat seat, Visit visit) {
#pragma unroll
    for (int j = 0; j < cols_per_thread; ++j) {
#pragma unroll
        for (int i = 0; i < rows_per_thread; i += QUAD)
            visit(i, j, corner + (seat.col(j / QUAD) + j % QUAD) * pitch + seat.row(i));
    }
}

// What is read only once should not push operands out of the L2 cache.
__device__ __forceinline__ Quad load_quad_once(const float* address) {
    const float4 loaded = __ldcs(reinterpret_cast<const float4*>(address));
    return {loaded.x, loaded.y, loaded.z, loaded.w};
}

__device__ __forceinline__ Quad column_of(const TileCells& cells, int i, int j) {
    Quad column;
#pragma unroll
    for (int k = 0; k < QUAD; ++k) column[k] = cells[i + k][j / QUAD][j % QUAD];
    return column;
}

// `multipliers` gets those of `factors` once more, transposed. `counters` start at 0: the next ticket, and then for
// each index the pivots that are finished in that column of tiles and in that row of tiles.
extern "C" __global__ void __launch_bounds__(UPDATE_THREADS, blocks_per_sm)
    eliminate_tiles(const float* matrix, const float* rhs, float* factors, float* multipliers, float* reduced_rhs,
                    unsigned* counters, int tiles, int pitch) {
    __shared__ int ticket;
    const int thread = thread_in_block();
    // Neighbouring lanes stand two across and then down, so that a warp holds whole columns.
    const Seat seat = {thread % 2 + thread / (2 * block_size_y) * 2, thread / 2 % block_size_y};
    unsigned* const progress = counters + 1;
    for (;;) {
        if (thread == 0) ticket = atomicAdd(counters, 1u);
        __syncthreads();
        const int left_over = tiles * tiles - 1 - ticket;
        if (left_over < 0) return;
        // A step has the tile on the diagonal, and then one right of it and one below it in turn. `beyond` steps
        // follow, with beyond² tiles.
        const int beyond = int(sqrt(double(left_over))), turn = (beyond + 1) * (beyond + 1) - 1 - left_over;
        const int step = tiles - 1 - beyond, other = step + (turn + 1) / 2;
        const bool diagonal = turn == 0, lower = !diagonal && turn % 2 == 0;
        const int first = step * SIDE, start = other * SIDE;
        float* const own_side = lower ? multipliers : factors;
        unsigned* const own_progress = progress + 2 * other + lower;
        const size_t corner = size_t(first) * pitch + start, mirrored = size_t(start) * pitch + first;

        TileCells cells;
        if (lower) {
            for_each_column(matrix + mirrored, pitch, seat, [&](int i, int j, const float* address) {
                const Quad column = load_quad_once(address);
#pragma unroll
                for (int k = 0; k < QUAD; ++k) cells[i + k][j / QUAD][j % QUAD] = column[k];
            });
        } else {
#pragma unroll
            for (int slot = 0; slot < QUADS_DOWN; ++slot)
                for_each_row(matrix + corner, pitch, seat, slot,
                             [&](int i, int quad, const float* address) { cells[i][quad] = load_quad_once(address); });
        }
        float own_rhs = rhs[first + thread % SIDE];

        const int end = diagonal ? first : first + SIDE;
        const int offset = thread / Feed::ACROSS * pitch + thread % Feed::ACROSS * QUAD;
        // Thread 0 watches the operand that the whole step shares, and thread 1 the tile's own.
        Feed feed = {(lower ? factors : multipliers) + first + offset, own_side + start + offset, reduced_rhs,
                     thread == 0 ? progress + 2 * step + !lower : own_progress,
                     pitch, first, end, thread == 0 ? end : thread == 1 ? first : 0};
#pragma unroll 1
        for (int stage = 1; stage < stage_count; ++stage) feed.next();
#pragma unroll 1
        for (int pivot = 0; pivot < first; pivot += staged_pivots) {
            const Stage& stage = feed.next();
            apply_pivots(cells, stage.operands, seat);
            if (diagonal && thread < SIDE) {
#pragma unroll 8
                for (int k = 0; k < staged_pivots; ++k)
                    own_rhs = eliminate(own_rhs, stage.operands.multipliers[k][thread], stage.rhs[k]);
            }
        }

        if (diagonal) {
            factor_tile(cells, own_rhs, seat, factors + corner, multipliers + corner, reduced_rhs + first, pitch, first,
                        own_progress);
        } else {
            solve_tile(cells, feed, seat, lower, own_side + corner, own_progress);
            if (lower)
                for_each_column(factors + mirrored, pitch, seat, [&](int i, int j, float* address) {
                    const Quad column = column_of(cells, i, j);
                    __stcs(reinterpret_cast<float4*>(address),
                           make_float4(column[0], column[1], column[2], column[3]));
                });
        }
    }
}
