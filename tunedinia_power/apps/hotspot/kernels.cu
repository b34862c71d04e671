// hotspot: explicit time steps of a chip's temperature, a five-point stencil with clamped neighbours.
//
// A clamped border equals a mirror just outside the grid, and a mirrored field stays mirrored as it evolves. So the
// fused kernels only mirror the indices that they load, and their arithmetic knows no border.
#include "../common.cuh"

#define PLAIN 0
#define SHARED_TILES 1
#define REGISTER_STRIPS 2
#define HEATED_ONCE 3

// The update, multiplied out: T' = centre T + vertical (N + S) + horizontal (W + E) + (per_watt P + offset).
struct Weights {
    float centre, vertical, horizontal, per_watt, offset;

    __device__ __forceinline__ float heating(float power) const { return fmaf(per_watt, power, offset); }

    // The large term comes last, so that only one rounding happens at the size of T.
    __device__ __forceinline__ float step(float here, float north, float south, float west, float east,
                                          float heating) const {
        return fmaf(centre, here, fmaf(vertical, north + south, fmaf(horizontal, west + east, heating)));
    }
};

// `pitch` counts floats from row to row, and is a multiple of 4.
#define HOTSPOT_ARGUMENTS                                                                                       \
    const float *__restrict__ before, const float *__restrict__ power, float *__restrict__ after, int rows,     \
        int cols, int pitch, float centre, float vertical, float horizontal, float per_watt, float offset

// One step, one cell a thread: the baseline, and the steps left over when fused_steps does not divide their number.
extern "C" __global__ void hotspot_step(HOTSPOT_ARGUMENTS) {
    const Weights weights{centre, vertical, horizontal, per_watt, offset};
    const unsigned blocks_across = (cols + blockDim.x - 1) / blockDim.x;
    const int col = blockIdx.x % blocks_across * blockDim.x + threadIdx.x;
    const int row = blockIdx.x / blocks_across * blockDim.y + threadIdx.y;
    if (row >= rows || col >= cols) return;
    const size_t cell = size_t(row) * pitch + col;
    after[cell] = weights.step(before[cell], before[row > 0 ? cell - pitch : cell],
                               before[row < rows - 1 ? cell + pitch : cell], before[col > 0 ? cell - 1 : cell],
                               before[col < cols - 1 ? cell + 1 : cell], weights.heating(power[cell]));
}

// Where `index` falls in a period of the mirrored line: 0 … count-1 run forwards, the rest backwards.
__device__ __forceinline__ int phase(int index, int count) {
    const int remainder = index % (2 * count);
    return remainder < 0 ? remainder + 2 * count : remainder;
}

__device__ __forceinline__ int mirrored(int index, int count) {
    if (index >= 0 && index < count) return index;
    const int position = phase(index, count);
    return position < count ? position : 2 * count - 1 - position;
}

#if tiling == SHARED_TILES

constexpr int TILE_COLS = block_size_x * cols_per_thread;
constexpr int TILE_ROWS = block_size_y * rows_per_thread;

// A block steps a tile in shared memory. Each step spoils one more ring of it, and the unspoilt middle is stored.
extern "C" __global__ void __launch_bounds__(block_size_x* block_size_y) hotspot_fused(HOTSPOT_ARGUMENTS) {
    const Weights weights{centre, vertical, horizontal, per_watt, offset};
    constexpr int KEPT_COLS = TILE_COLS - 2 * fused_steps, KEPT_ROWS = TILE_ROWS - 2 * fused_steps;
    const unsigned blocks_across = (cols + KEPT_COLS - 1) / KEPT_COLS;
    const int left = int(blockIdx.x % blocks_across) * KEPT_COLS - fused_steps;
    const int top = int(blockIdx.x / blocks_across) * KEPT_ROWS - fused_steps;
    const int first_row = threadIdx.y * rows_per_thread;
    auto tiles = reinterpret_cast<float(*)[TILE_ROWS][TILE_COLS]>(dynamic_shared);

    float value[cols_per_thread][rows_per_thread], heating[cols_per_thread][rows_per_thread];
#pragma unroll
    for (int c = 0; c < cols_per_thread; ++c) {
        const int col = mirrored(left + c * block_size_x + int(threadIdx.x), cols);
#pragma unroll
        for (int r = 0; r < rows_per_thread; ++r) {
            const size_t cell = size_t(mirrored(top + first_row + r, rows)) * pitch + col;
            value[c][r] = before[cell];
            heating[c][r] = weights.heating(power[cell]);
        }
    }

#pragma unroll 1
    for (int step = 0; step < fused_steps; ++step) {
        auto tile = tiles[step % 2];  // Two tiles in turn need one barrier a step.
#pragma unroll
        for (int c = 0; c < cols_per_thread; ++c)
#pragma unroll
            for (int r = 0; r < rows_per_thread; ++r) tile[first_row + r][c * block_size_x + threadIdx.x] = value[c][r];
        __syncthreads();
#pragma unroll
        for (int c = 0; c < cols_per_thread; ++c) {
            const int x = c * block_size_x + threadIdx.x, west = max(x - 1, 0), east = min(x + 1, TILE_COLS - 1);
            float north = tile[max(first_row - 1, 0)][x];
#pragma unroll
            for (int r = 0; r < rows_per_thread; ++r) {
                const int y = first_row + r;
                const float here = value[c][r];
                const float south = r + 1 < rows_per_thread ? value[c][r + 1] : tile[min(y + 1, TILE_ROWS - 1)][x];
                value[c][r] = weights.step(here, north, south, tile[y][west], tile[y][east], heating[c][r]);
                north = here;
            }
        }
    }

#pragma unroll
    for (int c = 0; c < cols_per_thread; ++c)
#pragma unroll
        for (int r = 0; r < rows_per_thread; ++r) {
            const int x = c * block_size_x + threadIdx.x, y = first_row + r;
            const bool kept = x >= fused_steps && x < TILE_COLS - fused_steps && y >= fused_steps &&
                              y < TILE_ROWS - fused_steps;
            if (kept && left + x < cols && top + y < rows) after[size_t(top + y) * pitch + left + x] = value[c][r];
        }
}

#elif tiling == REGISTER_STRIPS
#include "strips.cuh"
#elif tiling == HEATED_ONCE
#include "spreading.cuh"
#endif
