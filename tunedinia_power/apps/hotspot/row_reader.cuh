// The width of a strip of columns, and how a warp reads one.
#pragma once
#include "../common.cuh"

using Cells = Pack<float, cols_per_thread>;

constexpr int HALO_LANES = (fused_steps + cols_per_thread - 1) / cols_per_thread;
constexpr int KEPT_COLS = (WARP - 2 * HALO_LANES) * cols_per_thread;

// Reads a lane's columns of both arrays, row after row, turning round at the grid's edges.
struct RowReader {
    int row, direction, rows, pitch;
    int col[cols_per_thread];
    bool contiguous;

    __device__ __forceinline__ RowReader(int first_row, int heading, int first_col, int rows, int cols, int pitch)
        : row(mirrored(first_row, rows)),
          direction(phase(first_row, rows) < rows ? heading : -heading),
          rows(rows),
          pitch(pitch),
          contiguous(first_col >= 0 && first_col + cols_per_thread <= cols) {
#pragma unroll
        for (int c = 0; c < cols_per_thread; ++c) col[c] = mirrored(first_col + c, cols);
    }

    __device__ __forceinline__ void next(const float* __restrict__ before, const float* __restrict__ power,
                                         Cells& temperatures, Cells& powers) {
        const size_t start = size_t(row) * pitch;
        if (contiguous) {
            temperatures = load_pack<cols_per_thread>(before + start + col[0]);
            powers = load_pack<cols_per_thread>(power + start + col[0]);
        } else {
#pragma unroll
            for (int c = 0; c < cols_per_thread; ++c) {
                temperatures[c] = before[start + col[c]];
                powers[c] = power[start + col[c]];
            }
        }
        advance();
    }

    __device__ __forceinline__ void advance() {
        const bool at_edge = unsigned(row + direction) >= unsigned(rows);
        row += at_edge ? 0 : direction;
        direction = at_edge ? -direction : direction;
    }
};
