// A warp runs down a strip of columns, each lane one step behind the lane to its left.
#pragma once

// Strips work on G[i,j] = F[i,j] + (i + j) g, for which G[i,j] = max(G[i-1,j-1] + B + 2g, G[i,j-1], G[i-1,j]). Its
// border is 0, and stays 0 where NO_LETTER adds nothing, so lanes that have not reached the matrix need no branch.
// G is never negative, so an edge value is its own ready flag.
constexpr int NOT_READY = -1;

constexpr int STRIP_COLS = WARP * cols_per_thread;
constexpr int PACKED = cols_per_thread < 4 ? cols_per_thread : 4;
constexpr int PACKS = cols_per_thread / PACKED;
constexpr int STEPS_PER_HANDOFF = handoff_rows / rows_per_step;
using Cells = Pack<int, PACKED>;

// What a lane computes in one step.
struct Patch {
    Cells packs[rows_per_step][PACKS];
    __device__ __forceinline__ int& at(int row, int col) { return packs[row][col / PACKED][col % PACKED]; }
};

// A PTX instruction that runs only if the statement's first operand is not 0.
#define PTX_IF_FIRST(instruction) "{ .reg .pred wanted; setp.ne.s32 wanted, %0, 0; @wanted " instruction " }"

#include "stores.cuh"

// A strip's shared memory. With the lane as the last index there are no bank conflicts.
struct StripMemory {
    Cells profile[LETTERS + 1][PACKS][WARP];  // B + 2g of each letter against the lane's columns.
#if wavefront == STRIPS_WITH_STORERS || store_lanes > 1
    HeldRow held[HELD_ROWS];
#else
    static constexpr HeldRow* held = nullptr;
#endif
};

// The letters of a step's rows, a byte each.
#if rows_per_step == 1
using Letters = unsigned char;
#elif rows_per_step == 2
using Letters = unsigned short;
#elif rows_per_step == 4
using Letters = unsigned;
#else
using Letters = unsigned long long;
#endif
static_assert(sizeof(Letters) == rows_per_step, "a step's letters are loaded as one word");
using HeldLetters = decltype(Letters() + 0u);  // As wide as a register, so that nothing waits to widen a load.
constexpr HeldLetters NO_LETTERS = Letters(NO_LETTER * 0x0101010101010101ull);

__device__ __forceinline__ HeldLetters load_letters(const unsigned char* __restrict__ down, int step) {
    return reinterpret_cast<const Letters*>(down)[step];
}

__device__ __forceinline__ Patch look_up(const StripMemory& memory, HeldLetters letters, int lane) {
    Patch rewards;
#pragma unroll
    for (int r = 0; r < rows_per_step; ++r)
#pragma unroll
        for (int p = 0; p < PACKS; ++p) rewards.packs[r][p] = memory.profile[unsigned(letters >> 8 * r) & 255][p][lane];
    return rewards;
}

// In one statement, the compiler cannot regroup the maxima along a row, which would keep them from being fused.
__device__ __forceinline__ int best_of(int diagonal, int above, int left) {
#if defined(__CUDA_ARCH__) && three_way_max
    asm("{ .reg .s32 most; max.s32 most, %1, %2; max.s32 %0, most, %0; }" : "+r"(left) : "r"(diagonal), "r"(above));
    return left;
#else
    return max(max(diagonal, above), left);
#endif
}

// Edges go through L2, where the other SMs see them. Each word stands alone, so no fence is needed.
__device__ __forceinline__ int read_edge(const int* address) {
#ifdef __CUDA_ARCH__
    int value;
    asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(address));
    return value;
#else
    return __atomic_load_n(address, __ATOMIC_RELAXED);
#endif
}

// It needs no branch, so the compiler may overlap one step with the next.
__device__ __forceinline__ void write_edge_if(bool wanted, int* address, const int (&values)[rows_per_step]) {
#if defined(__CUDA_ARCH__) && rows_per_step >= 4
#pragma unroll
    for (int r = 0; r < rows_per_step; r += 4)
        asm volatile(PTX_IF_FIRST("st.relaxed.gpu.global.v4.s32 [%1], {%2, %3, %4, %5};")::"r"(int(wanted)),
                     "l"(address + r), "r"(values[r]), "r"(values[r + 1]), "r"(values[r + 2]), "r"(values[r + 3]));
#elif defined(__CUDA_ARCH__) && rows_per_step == 2
    asm volatile(PTX_IF_FIRST("st.relaxed.gpu.global.v2.s32 [%1], {%2, %3};")::"r"(int(wanted)), "l"(address),
                 "r"(values[0]), "r"(values[1]));
#elif defined(__CUDA_ARCH__)
    asm volatile(PTX_IF_FIRST("st.relaxed.gpu.global.s32 [%1], %2;")::"r"(int(wanted)), "l"(address), "r"(values[0]));
#else
    for (int r = 0; wanted && r < rows_per_step; ++r) __atomic_store_n(address + r, values[r], __ATOMIC_RELAXED);
#endif
}

// By ticket, the strip that this one waits for has always started.
__device__ __forceinline__ int take_strip(int* last_ticket) {
#if wavefront == STRIPS_WITH_STORERS
    int& strip = *reinterpret_cast<int*>(dynamic_shared + sizeof(StripMemory));
    if (threadIdx.x == 0) strip = atomicAdd(last_ticket, 1) + 1;
    __syncthreads();
    return strip;
#else
    return __shfl_sync(ALL_LANES, threadIdx.x % WARP == 0 ? atomicAdd(last_ticket, 1) + 1 : 0, 0);
#endif
}

// Each strip hands its last column to the next. `edges` and `*last_ticket` start at -1. `edge_rows` is a multiple of
// 32, at least `rows`.
extern "C" __global__ void __launch_bounds__(block_size_x)
    nw_strips(NW_ARGUMENTS, int* last_ticket, int* edges, int edge_rows) {
    const int lane = threadIdx.x % WARP, warp_of_strip = threadIdx.x / WARP % WARPS_PER_STRIP;
    StripMemory& memory = reinterpret_cast<StripMemory*>(dynamic_shared)[threadIdx.x / WARP / WARPS_PER_STRIP];
    const int strip = take_strip(last_ticket);
    if (strip > (cols - 1) / STRIP_COLS) return;
    const int first_col = strip * STRIP_COLS + lane * cols_per_thread, steps = edge_rows / rows_per_step + WARP;

#pragma unroll
    for (int c = 0; c < cols_per_thread; ++c) {
        const int own = first_col + c < cols ? across[first_col + c] : NO_LETTER;
#pragma unroll 5
        for (int letter = warp_of_strip; letter <= LETTERS; letter += WARPS_PER_STRIP)
            memory.profile[letter][c / PACKED][lane][c % PACKED] =
                letter == NO_LETTER || own == NO_LETTER ? 0 : blosum[letter * LETTERS + own] + 2 * penalty;
    }
    const Matrix matrix{score, rows, cols, pitch, penalty};
#if wavefront == STRIPS_WITH_STORERS
    __syncthreads();
    if (warp_of_strip > 0) return store_handoffs(matrix, memory.held, strip * STRIP_COLS, steps);
#endif

    // What lane 0 needs is fetched by the whole warp, a handoff ahead: a row's edge value, or a step's letters, a lane.
    const int* incoming = edges + (strip - 1ll) * edge_rows + lane % handoff_rows;
    const auto fetch_edge = [&](int step) {
        return strip > 0 && step * rows_per_step < edge_rows ? read_edge(incoming + step * rows_per_step) : 0;
    };
    const auto fetch_letters = [&](int step) {
        const int own_step = step + 1 + lane % STEPS_PER_HANDOFF;
        return own_step * rows_per_step < edge_rows ? load_letters(down, own_step) : NO_LETTERS;
    };
    int next_edge = fetch_edge(0);
    HeldLetters next_letters = fetch_letters(0);

    // Letters run a step ahead of the scores, which keeps the look-up off the chain of dependencies.
    HeldLetters letters = lane == 0 ? load_letters(down, 0) : NO_LETTERS;
    Patch rewards = look_up(memory, letters, lane);
    // Hopper fuses an addition with one maximum, or else two maxima. A factor of 1 that the compiler cannot see makes
    // it choose the second, and add on the multiplier, which would otherwise be idle.
    const int one = three_way_max ? gridDim.y : 1;
    int above[cols_per_thread] = {}, last_col[rows_per_step] = {}, corner = 0;

    Outlet outlet(matrix, memory.held, first_col);
    const unsigned handed_steps = lane == WARP - 1 ? edge_rows / rows_per_step : 0;
    int* outgoing = edges + (long long)strip * edge_rows - lane * rows_per_step;

    for (int base = 0; base < steps; base += STEPS_PER_HANDOFF) {
        int edge = next_edge;
        for (unsigned turns = 0; __any_sync(ALL_LANES, edge == NOT_READY); spin_once(turns)) edge = fetch_edge(base);
        const HeldLetters coming_letters = next_letters;
        next_edge = fetch_edge(base + STEPS_PER_HANDOFF);
        next_letters = fetch_letters(base + STEPS_PER_HANDOFF);

#pragma unroll
        for (int turn = 0; turn < STEPS_PER_HANDOFF; ++turn) {
            const int step = base + turn;
            int lefts[rows_per_step];
#pragma unroll
            for (int r = 0; r < rows_per_step; ++r) {
                const int from_strip = __shfl_sync(ALL_LANES, edge, turn * rows_per_step + r);
                const int from_lane = __shfl_up_sync(ALL_LANES, last_col[r], 1);
                lefts[r] = lane == 0 ? from_strip : from_lane;
            }
            const HeldLetters entering = __shfl_sync(ALL_LANES, coming_letters, turn);
            letters = __shfl_up_sync(ALL_LANES, letters, 1);
            if (lane == 0) letters = entering;

            Patch patch;
            outlet.begin_step(step);
            const Patch next_rewards = look_up(memory, letters, lane);

#pragma unroll
            for (int r = 0; r < rows_per_step; ++r) {
                int diagonal = corner, left = corner = lefts[r];
#pragma unroll
                for (int c = 0; c < cols_per_thread; ++c) {
                    left = best_of(diagonal * one + rewards.at(r, c), above[c], left);
                    diagonal = above[c];
                    patch.at(r, c) = above[c] = left;
                }
                last_col[r] = left;
            }
            const bool hands_on = unsigned(step - lane) < handed_steps;
            if (wavefront == STRIPS_WITH_STORERS || hands_on)
                write_edge_if(hands_on, outgoing + step * rows_per_step, last_col);
            rewards = next_rewards;
            outlet.end_step(step, turn, patch);
        }
        outlet.end_handoff();
    }
}
