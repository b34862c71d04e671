// A warp slides down a strip of columns with no barrier, and does one or several iterations on the way.
#pragma once
#include "prefetch.cuh"

// Which of a lane's pixels have a neighbour across their east side. Outside the image differences are set to 0, which
// is what clamping comes to, and which keeps whatever was loaded there from flowing in.
using OpenSides = bool[cols_per_thread];

// One iteration as a pipeline: a row goes in, and the updated row two above it comes out.
struct Iteration {
    Diffusion diffusion;
    Pixels middle, above_to_middle, above_so_far;

    __device__ __forceinline__ Pixels push(const Pixels& below, bool inside, bool open_south,
                                           const OpenSides& open_east) {
        constexpr int LAST = cols_per_thread - 1;
        Differences d[cols_per_thread];
        const float next_lane = __shfl_down_sync(ALL_LANES, middle[0], 1);
#pragma unroll
        for (int c = 0; c <= LAST; ++c) {
            d[c].north = -above_to_middle[c];
            d[c].south = inside || open_south ? below[c] - middle[c] : 0.0f;
            const float east = c < LAST ? middle[c + 1] : next_lane;
            d[c].east = (inside && c < LAST) || open_east[c] ? east - middle[c] : 0.0f;
        }
        const float last_lane_east = __shfl_up_sync(ALL_LANES, d[LAST].east, 1);
        float conductances[cols_per_thread + 1];
#pragma unroll
        for (int c = 0; c <= LAST; ++c) {
            d[c].west = -(c > 0 ? d[c - 1].east : last_lane_east);
            conductances[c] = diffusion.conductance(middle[c], d[c]);
        }
        conductances[LAST + 1] = __shfl_down_sync(ALL_LANES, conductances[0], 1);

        Pixels above;
#pragma unroll
        for (int c = 0; c <= LAST; ++c) {
            above[c] = flow_south(above_so_far[c], above_to_middle[c], conductances[c]);
            above_so_far[c] = flow_but_south(middle[c], d[c], conductances[c], conductances[c + 1]);
            above_to_middle[c] = d[c].south;
        }
        middle = below;
        return above;
    }
};

struct Region {
    int top, left, rows, cols;
};

// Each iteration spoils one pixel at a strip's top and left, and two at its bottom and right. The moments of the
// result over `region` are added to the next entry of `moments`.
template <int STEPS, typename Prefetch>
__device__ __forceinline__ void slide(SRAD_ARGUMENTS, int strip_rows, Region region) {
    constexpr int LEFT_LANES = (STEPS + cols_per_thread - 1) / cols_per_thread;
    constexpr int KEPT_LANES = WARP - LEFT_LANES - (2 * STEPS + cols_per_thread - 1) / cols_per_thread;
    constexpr int KEPT_COLS = KEPT_LANES * cols_per_thread;
    constexpr int UNROLLED_ROWS = prefetch_rows < 2 ? 2 : prefetch_rows;

    const int lane = threadIdx.x % WARP - LEFT_LANES, strips = (cols + KEPT_COLS - 1) / KEPT_COLS;
    // The shuffle tells the compiler that all lanes agree.
    const int warp = blockIdx.x * (blockDim.x / WARP) + __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
    const int top = warp / strips * strip_rows, left = warp % strips * KEPT_COLS;
    if (top >= rows) return;
    const int height = min(strip_rows, rows - top), first_col = left + lane * cols_per_thread;
    // A last pack may spill into the row's padding.
    const bool stores = lane >= 0 && lane < KEPT_LANES && first_col < cols;
    const bool meets_region = top < region.top + region.rows && region.top < top + height &&
                              left < region.left + region.cols && region.left < left + KEPT_COLS;
    OpenSides open_east;
#pragma unroll
    for (int c = 0; c < cols_per_thread; ++c) open_east[c] = unsigned(first_col + c) < unsigned(cols - 1);

    const float* column = before + min(max(first_col, 0), (cols - 1) / cols_per_thread * cols_per_thread);
    const int first_row = top - STEPS, end_row = top + height + 2 * STEPS, last_loaded = min(end_row, rows) - 1;
    const auto clamped_row = [&](int row) {
        return column + size_t(unsigned(min(max(row, 0), last_loaded))) * unsigned(pitch);
    };
    Prefetch coming;
#pragma unroll
    for (int slot = 0; slot < prefetch_rows; ++slot) coming.begin(slot, clamped_row(first_row + slot));

    // What the first rows compute from these zeros is never stored.
    Iteration iterations[STEPS] = {};
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
        iterations[step].diffusion = Diffusion(moments[step].speckle(region_pixels), rate);

    Moments own{};
    long long target = (first_row - 2ll * STEPS) * pitch + first_col;
    const float* const target_to_load = column - first_col + (2ll * STEPS + prefetch_rows) * pitch;
    // Rows that are `inside` lie far from the strip's ends, and no border runs between the pixels of any lane.
    const auto take_rows = [&](int base, bool inside) __attribute__((always_inline)) {
#pragma unroll
        for (int turn = 0; turn < UNROLLED_ROWS; ++turn, target += pitch) {
            int row = base + turn;
            const float* const wanted = inside ? target_to_load + target : clamped_row(row + prefetch_rows);
            Pixels pixels = coming.exchange(turn % prefetch_rows, wanted);
#pragma unroll
            for (int step = 0; step < STEPS; ++step, row -= 2)
                pixels = iterations[step].push(pixels, inside, unsigned(row - 1) < unsigned(rows - 1), open_east);

            if (!stores || (!inside && unsigned(row - top) >= unsigned(height))) continue;
            store_pack(after + target, pixels);
            if (!meets_region || unsigned(row - region.top) >= unsigned(region.rows)) continue;
#pragma unroll
            for (int c = 0; c < cols_per_thread; ++c)
                if (unsigned(first_col + c - region.left) < unsigned(region.cols)) own.include(pixels[c]);
        }
    };

    // Only fused passes are bound by their arithmetic, which is about a seventh less inside.
    const int loaded_end = left + (WARP - LEFT_LANES) * cols_per_thread;
    const bool has_inside = STEPS > 1 && (cols % cols_per_thread == 0 || loaded_end < cols);
    const int last_inside = has_inside ? last_loaded + 1 - UNROLLED_ROWS - prefetch_rows : -1;
#pragma unroll 1
    for (int base = first_row; base < end_row;) {
        take_rows(base, false);
        base += UNROLLED_ROWS;
        if (base < top + 2 * STEPS) continue;
#pragma unroll 1
        for (; base <= last_inside; base += UNROLLED_ROWS) take_rows(base, true);
    }
    if (meets_region) own.add_to(moments + STEPS);
}

extern "C" __global__ void __launch_bounds__(256)
    srad_strips(SRAD_ARGUMENTS, int strip_rows, int region_top, int region_left, int region_rows, int region_cols) {
    await_previous_launch();
    admit_next_launch();
    const Region region{region_top, region_left, region_rows, region_cols};
    slide<1, RowsInRegisters>(before, after, rows, cols, pitch, moments, region_pixels, rate, strip_rows, region);
}

#if fused_steps > 1
// The moments of all its iterations must be known already.
extern "C" __global__ void __launch_bounds__(block_size_x) srad_fused(SRAD_ARGUMENTS, int strip_rows) {
    slide<fused_steps, RowsInSharedMemory>(before, after, rows, cols, pitch, moments, region_pixels, rate, strip_rows,
                                           Region{});
}
#endif
