// Strips that add the heating once a pass. A step is T' = M T + heating with a linear M, so the change since the start
// obeys X(m + n) = M^m X(n) + X(m). hotspot_gain finds X(fused_steps), the gain. Each pass of hotspot_spread then lets
// the change so far spread with no power, and adds the gain; the last adds the starting temperatures too.
#pragma once
#include "../wide_store.cuh"
#include "row_queue.cuh"
#include "segment.cuh"

#ifndef SQUARE_CELLS
#define SQUARE_CELLS 0  // Whether vertical equals horizontal.
#endif

// A row goes in, and out comes the row before it: own + vertical (N + S) + horizontal (W + E).
struct Step {
    // With square cells, all but the last of `behind` hold north + east, which was south + west a row earlier.
    Cells behind, here;

    __device__ __forceinline__ Cells push(const Cells& ahead, const Cells& own, float vertical, float horizontal) {
        constexpr int LAST = cols_per_thread - 1;
        const float west = __shfl_up_sync(ALL_LANES, here[LAST], 1), east = __shfl_down_sync(ALL_LANES, here[0], 1);
        Cells stepped, next_behind = here;
#pragma unroll
        for (int c = 0; c <= LAST; ++c) {
            const float to_west = c > 0 ? here[c - 1] : west;
            if constexpr (SQUARE_CELLS) {
                const float south_west = ahead[c] + to_west, north_east = c < LAST ? behind[c] : behind[c] + east;
                stepped[c] = fmaf(vertical, north_east + south_west, own[c]);
                if (c > 0) next_behind[c - 1] = south_west;
            } else {
                const float across = to_west + (c < LAST ? here[c + 1] : east);
                stepped[c] = fmaf(vertical, behind[c] + ahead[c], fmaf(horizontal, across, own[c]));
            }
        }
        behind = next_behind;
        here = ahead;
        return stepped;
    }
};

// X(1). It is added again in every step, so it is made of differences, which round far less than temperatures do.
struct FirstChange {
    Cells here, all_but_south;

    __device__ __forceinline__ Cells push(const Cells& ahead, const Cells& power, const Weights& weights,
                                          float to_ambient) {
        constexpr int LAST = cols_per_thread - 1;
        const float west = __shfl_up_sync(ALL_LANES, ahead[LAST], 1), east = __shfl_down_sync(ALL_LANES, ahead[0], 1);
        Cells change;
#pragma unroll
        for (int c = 0; c <= LAST; ++c) {
            const float down = ahead[c] - here[c], heating = fmaf(-to_ambient, ahead[c], weights.heating(power[c]));
            const float across = ((c < LAST ? ahead[c + 1] : east) - ahead[c]) - (ahead[c] - (c ? ahead[c - 1] : west));
            change[c] = fmaf(weights.vertical, down, all_but_south[c]);
            all_but_south[c] = fmaf(-weights.vertical, down, fmaf(weights.horizontal, across, heating));
        }
        here = ahead;
        return change;
    }
};

// Calls `request` for each batch some turns before `work`, which takes the batch through the given number of steps.
template <typename Request, typename Work>
__device__ __forceinline__ void slide(const Segment& segment, RowQueue& queue, float* __restrict__ after, int pitch,
                                      Request request, Work work) {
    // Step s has nothing to do before row 2 s, so the first rows go through half of the steps.
    constexpr int EARLY_STEPS = fused_steps / 2, EARLY_ROWS = 2 * EARLY_STEPS / BATCH_ROWS * BATCH_ROWS;
    Batch cells;
#pragma unroll 1
    for (int base = -prefetch_rows; base < EARLY_ROWS; base += BATCH_ROWS) {
        request(base + prefetch_rows);
        queue.turn();
        if (base >= 0) work(base, cells, EARLY_STEPS);
    }
#pragma unroll 1
    for (int base = EARLY_ROWS; base < segment.rows_read(); base += BATCH_ROWS) {
        if (base + prefetch_rows < segment.rows_read()) request(base + prefetch_rows);
        queue.turn();
        work(base, cells, fused_steps);
        float* target = after + segment.target(base, pitch);
#pragma unroll
        for (int row = 0; row < BATCH_ROWS; ++row, target += segment.heading * pitch)
            if (segment.stores(base + row)) store_wide(target, cells[row]);
    }
}

// Shared memory holds the queues of two fields, and then the last rows of X(1).
constexpr int HISTORY_ROWS = fused_steps + BATCH_ROWS <= 16 ? 16 : 32;
static_assert(fused_steps + BATCH_ROWS <= HISTORY_ROWS, "a batch must not overwrite what its last step needs");
constexpr int GAIN_SHARED_BYTES = (2 * QUEUED_ROWS + HISTORY_ROWS) * block_size_x * sizeof(Cells);
constexpr int SPREAD_SHARED_BYTES = 3 * QUEUED_ROWS * block_size_x * sizeof(Cells);

// X(n + 1) = M X(n) + X(1). `offset` is what the ambient gives a cell at 0 K.
extern "C" __global__ void __launch_bounds__(block_size_x) hotspot_gain(HOTSPOT_ARGUMENTS, float to_ambient) {
    const Weights weights{centre, vertical, horizontal, per_watt, offset};
    const Segment segment(rows, cols, false);
    if (segment.height <= 0) return;
    RowReader reader = segment.reader(rows, cols, pitch);
    RowQueue queue;
    // What the first rows compute from these zeros, and from history not yet written, is never stored.
    FirstChange first = {};
    Step steps[fused_steps] = {};

    const auto request = [&](int) { queue.request<2>(reader, {before, power}); };
    slide(segment, queue, after, pitch, request, [&](int base, Batch& cells, int taken) {
        // Wrapping round by whole batches leaves few addresses to work out.
        const auto history = [&](int row) -> Cells& {
            const int within = row & BATCH_ROWS - 1;
            return shared_row(base + row - within & HISTORY_ROWS - 1, 2 * QUEUED_ROWS + within);
        };
        Batch added;
#pragma unroll
        for (int row = 0; row < BATCH_ROWS; ++row)
            cells[row] = first.push(queue.arrived(0, row), queue.arrived(1, row), weights, to_ambient);
#pragma unroll
        for (int row = 0; row < BATCH_ROWS; ++row) history(row) = added[row] = cells[row];
#pragma unroll
        for (int step = 1; step < fused_steps; ++step) {
            if (step == taken) break;
#pragma unroll
            for (int row = BATCH_ROWS - 1; row > 0; --row) added[row] = added[row - 1];
            added[0] = history(-step);
#pragma unroll
            for (int row = 0; row < BATCH_ROWS; ++row) {
                Cells own;
#pragma unroll
                for (int c = 0; c < cols_per_thread; ++c) own[c] = fmaf(centre, steps[step].here[c], added[row][c]);
                cells[row] = steps[step].push(cells[row], own, vertical, horizontal);
            }
        }
    });
}

// `vertical` and `horizontal` are divided by the centre's weight, which `scale` makes up for at the end. Passes take
// turns at going `backwards`, so that each starts on the rows that the last left in L2.
extern "C" __global__ void __launch_bounds__(block_size_x)
    hotspot_spread(const float* before, const float* gain, const float* start, float* __restrict__ after, int rows,
                   int cols, int pitch, float scale, float vertical, float horizontal, int backwards, int is_last) {
    const Segment segment(rows, cols, backwards);
    if (segment.height <= 0) return;
    RowReader reader = segment.reader(rows, cols, pitch);
    RowQueue queue;
    Step steps[fused_steps] = {};

    const auto request = [&](int base) {
        queue.request<1>(reader, {before});
        const auto request_unmirrored = [&](int field, const float* cells) {
            cells += segment.target(base, pitch);
#pragma unroll
            for (int row = 0; row < BATCH_ROWS; ++row, cells += segment.heading * pitch)
                if (segment.stores(base + row)) queue.request(field, row, cells);
        };
        request_unmirrored(1, gain);
        if (is_last) request_unmirrored(2, start);
    };
    slide(segment, queue, after, pitch, request, [&](int, Batch& cells, int taken) {
#pragma unroll
        for (int row = 0; row < BATCH_ROWS; ++row) {
            cells[row] = queue.arrived(0, row);
#pragma unroll
            for (int step = 0; step < fused_steps; ++step)
                if (step < taken) cells[row] = steps[step].push(cells[row], steps[step].here, vertical, horizontal);
        }
        const auto add = [&](int field, float weight) {
#pragma unroll
            for (int row = 0; row < BATCH_ROWS; ++row) {
                const Cells added = queue.arrived(field, row);
#pragma unroll
                for (int c = 0; c < cols_per_thread; ++c) cells[row][c] = fmaf(weight, cells[row][c], added[c]);
            }
        };
        add(1, scale);
        if (is_last) add(2, 1);
    });
}
