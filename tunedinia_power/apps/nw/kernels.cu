// nw: the whole Needleman-Wunsch score matrix, F[i,j] = max(F[i-1,j-1] + B[a_i,b_j], F[i,j-1] - g, F[i-1,j] - g).
//
// `rows` and `cols` count the matrix, border included. Row i has the letter down[i] and column j the letter across[j].
// The border, and the padding past the ends, have NO_LETTER.
#include "../common.cuh"

#define TILES 0
#define STRIPS 1
#define STRIPS_WITH_STORERS 2

constexpr int LETTERS = 24;
constexpr int NO_LETTER = LETTERS;

#define NW_ARGUMENTS                                                                                     \
    const unsigned char *__restrict__ down, const unsigned char *__restrict__ across,                    \
        const int *__restrict__ blosum, int *__restrict__ score, int rows, int cols, int pitch, int penalty

#if wavefront == TILES

// One anti-diagonal of tiles. A block sweeps the anti-diagonals of its tile in shared memory, a thread to a column.
extern "C" __global__ void __launch_bounds__(block_size_x) nw_tiles(NW_ARGUMENTS, int first_tile_row, int diagonal) {
    constexpr int SIDE = block_size_x;
    __shared__ int tile[SIDE + 1][SIDE + 2];  // An even pitch spreads an anti-diagonal over the banks.
    __shared__ int substitution[SIDE][SIDE];
    const int tile_row = first_tile_row + blockIdx.x, x = threadIdx.x;
    const int top = tile_row * SIDE, left = (diagonal - tile_row) * SIDE;
    const int height = min(SIDE, rows - 1 - top), width = min(SIDE, cols - 1 - left);

    const auto fetch = [&](int row, int col) {
        int* cell = score + size_t(row) * pitch + col;
        if (row > 0 && col > 0) return *cell;
        return *cell = -(row + col) * penalty;
    };
    if (x == 0) tile[0][0] = fetch(top, left);
    if (x < height) tile[x + 1][0] = fetch(top + 1 + x, left);
    if (x < width) {
        tile[0][x + 1] = fetch(top, left + 1 + x);
        const int letter = across[left + 1 + x];
#pragma unroll 8
        for (int y = 0; y < height; ++y) substitution[y][x] = blosum[down[top + 1 + y] * LETTERS + letter];
    }
    __syncthreads();

    for (int sweep = 0; sweep < height + width - 1; ++sweep) {
        const int y = sweep - x;
        if (x < width && y >= 0 && y < height)
            tile[y + 1][x + 1] = max(tile[y][x] + substitution[y][x], max(tile[y + 1][x], tile[y][x + 1]) - penalty);
        __syncthreads();
    }
    if (x < width)
        for (int y = 0; y < height; ++y) score[size_t(top + 1 + y) * pitch + left + 1 + x] = tile[y + 1][x + 1];
}

#else
#include "strips.cuh"
#endif
