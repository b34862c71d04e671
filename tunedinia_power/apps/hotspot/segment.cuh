// A lane's part of its warp's segment of a strip. Rows are numbered as they are read, from the halo's first.
#pragma once
#include "row_reader.cuh"

struct Segment {
    int height, first_row, first_col, heading;
    bool keeps_cols;

    __device__ __forceinline__ Segment(int rows, int cols, int backwards) {
        const int lane = threadIdx.x % WARP, strips = (cols + KEPT_COLS - 1) / KEPT_COLS;
        // The shuffle tells the compiler that all lanes agree, which spares it code for warps that diverge.
        const int warp = blockIdx.x * (block_size_x / WARP) + __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
        const int segment = warp / strips, top = segment * rows_per_thread;
        height = min(rows_per_thread, rows - top);
        first_col = warp % strips * KEPT_COLS + (lane - HALO_LANES) * cols_per_thread;
        keeps_cols = lane >= HALO_LANES && lane < WARP - HALO_LANES && first_col < cols;
        heading = (segment + backwards) % 2 ? -1 : 1;
        first_row = heading < 0 ? top + height - 1 : top;
    }

    __device__ __forceinline__ RowReader reader(int rows, int cols, int pitch) const {
        return RowReader(first_row - heading * fused_steps, heading, first_col, rows, cols, pitch);
    }
    __device__ __forceinline__ int rows_read() const { return height + 2 * fused_steps; }
    // Whether what comes out of the last step, as this row goes in, is a result.
    __device__ __forceinline__ bool stores(int row) const {
        return keeps_cols && unsigned(row - 2 * fused_steps) < unsigned(height);
    }
    __device__ __forceinline__ long long target(int row, int pitch) const {
        return (long long)(first_row + heading * (row - 2 * fused_steps)) * pitch + first_col;
    }
};
