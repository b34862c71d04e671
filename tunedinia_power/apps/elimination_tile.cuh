// Applying pivots to a tile of the matrix that a block keeps in registers: a matrix product.
#pragma once
#include "elimination_step.cuh"

constexpr int QUAD = 4;
constexpr int UPDATE_THREADS = block_size_x * block_size_y;
constexpr int TILE_ROWS = block_size_y * rows_per_thread;
constexpr int TILE_COLS = block_size_x * cols_per_thread;
constexpr int THREADS_AT_128_REGISTERS = 512;

// What a tile needs of staged_pivots pivots.
struct Operands {
    float multipliers[staged_pivots][TILE_ROWS];
    float pivot_rows[staged_pivots][TILE_COLS];
};

__device__ __forceinline__ int thread_in_block() { return threadIdx.y * block_size_x + threadIdx.x; }

__device__ __forceinline__ void start_quad_copy(float* shared_target, const float* source) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    const unsigned target = unsigned(__cvta_generic_to_shared(shared_target));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source) : "memory");
#else
    store_pack(shared_target, load_pack<QUAD>(source));
#endif
}

__device__ __forceinline__ void await_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}

// Copies from column `start` on. A tile that overhangs the matrix repeats its last columns, and stores nothing there.
template <int WIDTH>
__device__ __forceinline__ void start_copy(float (&target)[staged_pivots][WIDTH], const float* source, int start,
                                           int extent, int pitch) {
    constexpr int ACROSS = WIDTH / QUAD, DOWN = UPDATE_THREADS / ACROSS;
    const int row = thread_in_block() / ACROSS, col = thread_in_block() % ACROSS * QUAD;
    source += row * pitch + min(start + col, extent - QUAD);
#pragma unroll
    for (int step = 0; step < staged_pivots; step += DOWN)
        if (DOWN <= staged_pivots || row < staged_pivots)
            start_quad_copy(&target[row + step][col], source + step * pitch);
}

// Where a thread stands in its block. Its rows and columns come in fours that lie a block apart, so that a warp's
// accesses are contiguous.
struct Seat {
    int x = threadIdx.x, y = threadIdx.y;
    __device__ __forceinline__ int row(int i) const { return (i / QUAD * block_size_y + y) * QUAD + i % QUAD; }
    __device__ __forceinline__ int col(int quad) const { return (quad * block_size_x + x) * QUAD; }
};

using Quad = Pack<float, QUAD>;
constexpr int QUADS_DOWN = rows_per_thread / QUAD, QUADS_ACROSS = cols_per_thread / QUAD;
using TileCells = Quad[rows_per_thread][QUADS_ACROSS];

// Going back and forth, each multiply-add shares an operand with the one before, which need not be read again.
__device__ __forceinline__ void apply_pivot(TileCells& cells, const Quad* down, const Quad* across) {
    constexpr bool BACK_AND_FORTH = cell_order > 0, BY_COLUMNS = cell_order == 2;
    constexpr int LINES = BY_COLUMNS ? cols_per_thread : rows_per_thread;
    constexpr int LENGTH = BY_COLUMNS ? rows_per_thread : cols_per_thread;
#pragma unroll
    for (int line = 0; line < LINES; ++line) {
#pragma unroll
        for (int turn = 0; turn < LENGTH; ++turn) {
            const int along = BACK_AND_FORTH && line % 2 ? LENGTH - 1 - turn : turn;
            const int i = BY_COLUMNS ? along : line, j = BY_COLUMNS ? line : along;
            float& cell = cells[i][j / QUAD][j % QUAD];
            cell = eliminate(cell, down[i / QUAD][i % QUAD], across[j / QUAD][j % QUAD]);
        }
    }
}

__device__ __forceinline__ void apply_pivots(TileCells& cells, const Operands& operands, Seat seat) {
    constexpr int UNROLLED = unroll_stage ? staged_pivots : 8;
#pragma unroll UNROLLED
    for (int pivot = 0; pivot < staged_pivots; ++pivot) {
        Quad down[QUADS_DOWN], across[QUADS_ACROSS];
#pragma unroll
        for (int i = 0; i < rows_per_thread; i += QUAD)
            down[i / QUAD] = load_pack<QUAD>(&operands.multipliers[pivot][seat.row(i)]);
#pragma unroll
        for (int quad = 0; quad < QUADS_ACROSS; ++quad)
            across[quad] = load_pack<QUAD>(&operands.pivot_rows[pivot][seat.col(quad)]);
        apply_pivot(cells, down, across);
    }
}
