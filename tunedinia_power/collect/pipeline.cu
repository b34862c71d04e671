// The main loop of a tiled kernel: tiles come to shared memory two steps ahead, and the tensor cores work on them.
// Operands are random numbers between -1 and 1, and the sums start afresh in each turn, so no value drifts.
//
// FETCH        0: tiles are read once. 1: by asynchronous copies of each thread. 2: by bulk copies.
// PANELS       Half of a tile is the same along each axis of the grid, as in a matrix product.
// WRITE_BACK   Each tile leaves again by a bulk copy.
// PRODUCT      0: none. 1: mma from registers. 2: mma from shared memory. 3: wgmma. 4: wgmma, half from registers.
// DEPTH        How many times a step multiplies.
// SHARED_READS, FP32_FMAS, EXPONENTIALS   What else a thread does in a step.
#include "copies.cuh"
#include "tensor.cuh"

constexpr int HALF_TILE = TILE_BYTES / 2, ROW_BYTES = 128, SUMS = PRODUCT == 3 ? 64 : 32;

// STAGES tiles, and then a barrier for each.
extern __shared__ __align__(1024) uint4 tiles[];

#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

// `mask` + 1 is the number of half tiles in play, a power of two. A block has a multiple of 128 threads.
extern "C" __global__ void __launch_bounds__(256)
    pipeline(const char* __restrict__ in, float* __restrict__ out, unsigned mask, int turns) {
    const unsigned block = blockIdx.y * gridDim.x + blockIdx.x, lane = threadIdx.x % 32;
    const unsigned first_tile = __cvta_generic_to_shared(tiles), barriers = first_tile + STAGES * TILE_BYTES;
    const auto offset = [&](unsigned step, int half) {
        const unsigned panel = half ? gridDim.x + blockIdx.y : blockIdx.x;
        const unsigned own = 2 * (step * gridDim.x * gridDim.y + block) + half;
        return size_t((PANELS ? step * (gridDim.x + gridDim.y) + panel : own) & mask) * HALF_TILE;
    };
    const auto fetch = [&](unsigned step) {
        const unsigned stage = step % STAGES, tile = first_tile + stage * TILE_BYTES;
#if FETCH == 1
#pragma unroll 1
        for (unsigned at = 16 * threadIdx.x; at < HALF_TILE; at += 32 * blockDim.x) {
            UNROLLED(half, 2) UNROLLED(part, 2) {
                const unsigned place = at + 16 * part * blockDim.x;
                copy_16_bytes(tile + half * HALF_TILE + place, in + offset(step, half) + place);
            }
        }
        commit_copies();
#elif FETCH == 2
        if (threadIdx.x == 0) {
            expect_bytes(barriers + 8 * stage, TILE_BYTES);
            UNROLLED(half, 2) read_bulk(tile + half * HALF_TILE, in + offset(step, half), HALF_TILE, barriers + 8 * stage);
        }
#endif
    };

#if FETCH == 0
#pragma unroll 1
    for (unsigned at = threadIdx.x; at < STAGES * TILE_BYTES / 16; at += blockDim.x) {
        tiles[at] = reinterpret_cast<const uint4*>(in)[at];
    }
#elif FETCH == 2
    if (threadIdx.x == 0) UNROLLED(stage, STAGES) make_barrier(barriers + 8 * stage);
#endif
    publish_shared_writes();
    __syncthreads();
    UNROLLED(step, STAGES - 1) fetch(step);

    uint4 held[4];
    UNROLLED(i, 4) held[i] = reinterpret_cast<const uint4*>(in)[4 * threadIdx.x + i];
    float total = 0, x[4], y[4];
    UNROLLED(i, 4) x[i] = 0.3f + 0.01f * lane + 0.17f * i, y[i] = 0.9f - 0.013f * lane;

    unsigned step = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
        Sum sums[SUMS] = {};
#pragma unroll 1
        for (int inner = 0; inner < STEPS_PER_TURN; ++inner, ++step) {
            const unsigned stage = step % STAGES, tile = first_tile + stage * TILE_BYTES;
#if FETCH == 1
            await_copies<STAGES - 2>();
            if (PRODUCT >= 3) publish_shared_writes();
#endif
            // Every thread is done with the tile that is overwritten next.
            if (FETCH) __syncthreads();
            fetch(step + STAGES - 1);
#if FETCH == 2
            await_phase(barriers + 8 * stage, step / STAGES % 2);
#endif
#if WRITE_BACK
            if (threadIdx.x == 0) write_bulk(reinterpret_cast<char*>(out) + offset(step, 0), tile, TILE_BYTES);
#endif
#if PRODUCT == 1 || PRODUCT == 2
            UNROLLED(k, DEPTH) {
                uint4 parts[4];
                const unsigned row = tile + (threadIdx.x / 32 * 2048 + k * 4096) % TILE_BYTES + 16 * lane;
                UNROLLED(i, 4) parts[i] = PRODUCT == 2 ? load_matrices(row + 512 * i) : held[(i + k) % 4];
                UNROLLED(i, 2) UNROLLED(j, 2) {
                    warp_product(sums + 16 * i + 8 * j, parts[i], parts[2 + j].x, parts[2 + j].y);
                    warp_product(sums + 16 * i + 8 * j + 4, parts[i], parts[2 + j].z, parts[2 + j].w);
                }
            }
#elif PRODUCT
            begin_group_products(sums);
            UNROLLED(k, DEPTH) {
                const unsigned rows = tile + threadIdx.x / 128 * 64 * ROW_BYTES;
                // The two matrices start at different depths, or their product would be a sum of squares.
                if (PRODUCT == 3) group_product(sums, rows + (k + 1) % 4 * 32, tile + k % 4 * 32);
                if (PRODUCT == 4) group_product(sums, held[k % 4], rows + k % 4 * 32);
            }
            finish_group_products(sums);
#endif
            UNROLLED(i, SHARED_READS) {
                const volatile float* words = reinterpret_cast<float*>(tiles) + stage * (TILE_BYTES / 4);
                total += words[threadIdx.x + i % 16 * 256];
            }
            UNROLLED(i, FP32_FMAS / 2) {
                x[i % 4] += 0.37f * y[i % 4];
                y[i % 4] -= 0.37f * x[i % 4];
            }
            UNROLLED(i, EXPONENTIALS) total += __expf(-fabsf(float(sums[i % SUMS]) + x[i % 4]));
        }
        if (PRODUCT) UNROLLED(i, SUMS) total += float(sums[i]);
    }

    // A block must not end while copies to its memory are under way.
#if FETCH == 1
    await_copies<0>();
#elif FETCH == 2
    UNROLLED(ahead, STAGES - 1) await_phase(barriers + 8 * ((step + ahead) % STAGES), (step + ahead) / STAGES % 2);
#endif
    UNROLLED(i, 4) total += x[i] + y[i];
    out[block * blockDim.x + threadIdx.x] = total;
}
