// How finished pivots pass from block to block within one launch.
#pragma once
#include "elimination_tile.cuh"

constexpr int SIDE = panel_width, HANDOFF_PIVOTS = SIDE / handoffs;

struct Stage {
    Operands operands;
    float rhs[staged_pivots];
};

__device__ __forceinline__ int load_progress(const unsigned* counter) {
    unsigned count;
#ifdef __CUDA_ARCH__
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
#else
    count = __atomic_load_n(counter, __ATOMIC_ACQUIRE);
#endif
    return count;
}

// Tells other blocks that what this one has stored so far is there. `second` may be the same counter.
__device__ __forceinline__ void publish(unsigned* counter, unsigned* second, unsigned pivots) {
    __syncthreads();
    if (thread_in_block() != UPDATE_THREADS - 1) return;
#ifdef __CUDA_ARCH__
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
#endif
    *static_cast<volatile unsigned*>(counter) = pivots;
    *static_cast<volatile unsigned*>(second) = pivots;
}

// Brings a tile the operands of the pivots before `end`, through a ring of stages. From the tile's own `first` pivot on
// there are only multipliers, since the pivot rows are then the tile's own. Those before `watched_end` must have been
// published in `watched`; threads may watch different counters, as a barrier follows.
struct Feed {
    static constexpr int ACROSS = SIDE / QUAD, DOWN = UPDATE_THREADS / ACROSS;
    const float *down, *across, *rhs;
    const unsigned* watched;
    int pitch, first, end, watched_end;
    int requested = 0, ready = 0, slot = 0;

    __device__ __forceinline__ void copy(float (&target)[staged_pivots][SIDE], const float* source) const {
        const int row = thread_in_block() / ACROSS, col = thread_in_block() % ACROSS * QUAD;
#pragma unroll
        for (int step = 0; step < staged_pivots; step += DOWN)
            if (DOWN <= staged_pivots || row < staged_pivots)
                start_quad_copy(&target[row + step][col], source + step * pitch);
    }

    // Requests one more stage, and gives the oldest. The first stage_count - 1 calls only fill the ring.
    __device__ __forceinline__ const Stage& next() {
        Stage* const stages = reinterpret_cast<Stage*>(dynamic_shared);
        for (unsigned turns = 0; ready < min(requested + staged_pivots, watched_end); spin_once(turns))
            ready = load_progress(watched);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
        asm volatile("cp.async.wait_group %0;" ::"n"(stage_count - 2) : "memory");
#endif
        __syncthreads();
        Stage& stage = stages[slot];
        if (requested < end) {
            copy(stage.operands.multipliers, down);
            if (requested < first) copy(stage.operands.pivot_rows, across);
            // A tile on the diagonal takes the right-hand side along.
            if (end == first && thread_in_block() < staged_pivots / QUAD)
                start_quad_copy(stage.rhs + thread_in_block() * QUAD, rhs + requested + thread_in_block() * QUAD);
        }
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
        asm volatile("cp.async.commit_group;" ::: "memory");
#endif
        down += staged_pivots * pitch;
        across += staged_pivots * pitch;
        requested += staged_pivots;
        slot = slot + 1 == stage_count ? 0 : slot + 1;
        return stages[slot];
    }
};
