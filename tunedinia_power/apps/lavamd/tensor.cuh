// On the tensor cores, in float64. The exponents of 16 own and 8 other particles are one matrix product, and their
// factored sums are two more, so only the exponential is left to the ordinary units.
//
// Each warp holds all the box's particles, and takes its share of the others straight from global memory.
#pragma once
#include "particles.cuh"

constexpr int TILE = 16, GROUP = 8;
constexpr int TILES = (PARTICLES + TILE - 1) / TILE;
constexpr int WARPS = block_size / WARP;

// sums += left * right, over a warp. Lane 4 r + k gives left[r][k] as `upper`, left[r + 8][k] as `lower`, and
// right[k][r]. It holds columns 2 k and 2 k + 1 of the sums' rows r and r + 8. Before Hopper, shuffles do the same.
__device__ __forceinline__ Four multiply_add(double upper, double lower, double right, Four sums) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(upper), "d"(lower), "d"(right));
#else
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        const double left[2] = {__shfl_sync(ALL_LANES, upper, k, 4), __shfl_sync(ALL_LANES, lower, k, 4)};
#pragma unroll
        for (int col = 0; col < 2; ++col) {
            const double factor = __shfl_sync(ALL_LANES, right, (threadIdx.x % 4 * 2 + col) * 4 + k);
            for (int half = 0; half < 2; ++half) sums[2 * half + col] = fma(left[half], factor, sums[2 * half + col]);
        }
    }
#endif
    return sums;
}

extern "C" __global__ void __launch_bounds__(block_size)
    lavamd_forces(const Four* __restrict__ r, const double* __restrict__ q, Four* __restrict__ f, int side) {
    ExpTable& table = *reinterpret_cast<ExpTable*>(dynamic_shared);
    __shared__ Four totals[TILES * TILE];
    const int x = blockIdx.x, y = blockIdx.y, z = blockIdx.z;
    const size_t home = first_of(x, y, z, side);
    const int warp = threadIdx.x / WARP, row = threadIdx.x % WARP / 4, part = threadIdx.x % 4;
    table.fill();

    // The last tile is filled up with copies of the last particle, whose sums nobody reads.
    double own[TILES][2], starts[TILES][2];
    Four sums[TILES] = {};
#pragma unroll
    for (int i = 0; i < 2 * TILES; ++i) {
        const Four& particle = r[home + min(i * GROUP + row, PARTICLES - 1)];
        own[i / 2][i % 2] = part ? HALF * particle[part] : -HALF;
        starts[i / 2][i % 2] = ExpTable::bias_of(-HALF * particle[0]);
    }
    __syncthreads();

    // Boxes that are adjacent along x are adjacent in memory too. The warps take their groups in turn across all rows.
    const int left = max(x - 1, 0), count = (min(x + 2, side) - left) * PARTICLES;
    const int groups = (count + GROUP - 1) / GROUP;
    int group = warp;
    for (int near_z = max(z - 1, 0); near_z < min(z + 2, side); ++near_z) {
        for (int near_y = max(y - 1, 0); near_y < min(y + 2, side); ++near_y, group -= groups) {
            const Four* const others = r + first_of(left, near_y, near_z, side);
            const double* const charges = q + first_of(left, near_y, near_z, side);
#pragma unroll UNROLLED
            for (; group < groups; group += WARPS) {
                const double place = others[min(group * GROUP + row, count - 1)][part];
                const int pair = group * GROUP + 2 * part;
                // The weights q and q p fill four of the eight columns. Particles beyond the row weigh nothing.
                double weights[2] = {};
                if (pair < count && row < 4) {
#pragma unroll
                    for (int j = 0; j < 2; ++j) weights[j] = charges[pair + j] * (row ? others[pair + j][row] : 1.0);
                }
#pragma unroll
                for (int tile = 0; tile < TILES; ++tile) {
                    const Four exponents = multiply_add(own[tile][0], own[tile][1], place, Four{});
                    const bool whole = tile * TILE + GROUP < PARTICLES;
#pragma unroll
                    for (int j = 0; j < 2; ++j) {
                        const double upper = table.exponential(exponents[j], starts[tile][0]);
                        const double lower = whole ? table.exponential(exponents[2 + j], starts[tile][1]) : 0.0;
                        sums[tile] = multiply_add(upper, lower, weights[j], sums[tile]);
                    }
                }
            }
        }
    }

    // The warps add up in turn, so the result is the same in every run.
#pragma unroll 1
    for (int turn = 0; turn < WARPS; ++turn) {
        if (warp == turn && part < 2) {
#pragma unroll
            for (int i = 0; i < 2 * TILES; ++i) {
#pragma unroll
                for (int j = 0; j < 2; ++j) {
                    double& total = totals[i * GROUP + row][2 * part + j];
                    total = (turn ? total : 0.0) + sums[i / 2][i % 2 * 2 + j];
                }
            }
        }
        __syncthreads();
    }
    for (int particle = threadIdx.x; particle < PARTICLES; particle += block_size)
        f[home + particle] = from_factored(totals[particle], r[home + particle]);
}
