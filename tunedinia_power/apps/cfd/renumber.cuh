// Renumbers the cells so that neighbours lie near each other, from the connections alone.
//
// Each block searches breadth first from a cell of its own, and claims the cells that it is the first to reach. A cell
// gets its new number as it leaves the queue. No block waits for another. The order differs from run to run, but the
// result does not, since each cell keeps the order of its faces.
#pragma once
#include "mesh.cuh"

constexpr int UNSEEN = -1, CLAIMED = -2;  // In `places`, before a cell has its new number.
constexpr int QUEUE_CELLS = 8 * search_threads;

struct Search {
    int queue[QUEUE_CELLS];  // A ring.
    int claims_by_warp[WARP];
    int first_place;
};

__device__ __forceinline__ bool claim(int* places, int cell) {
    return atomicCAS(places + cell, UNSEEN, CLAIMED) == UNSEEN;
}

// The sum over this lane and those before it.
__device__ __forceinline__ int running_sum(int value) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        const int before = __shfl_up_sync(ALL_LANES, value, distance);
        if (threadIdx.x % WARP >= distance) value += before;
    }
    return value;
}

// Appends the cells that are not negative, and returns the new tail. The threads' order is kept, so that cells which
// are side by side have their neighbours side by side too.
__device__ __forceinline__ unsigned enqueue(Search& search, unsigned tail, const int (&found)[FACES]) {
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int own = 0;
#pragma unroll
    for (int face = 0; face < FACES; ++face) own += found[face] >= 0;
    const int in_warp = running_sum(own);
    if (lane == WARP - 1) search.claims_by_warp[warp] = in_warp;
    __syncthreads();
    const int claims = lane < search_threads / WARP ? search.claims_by_warp[lane] : 0, in_block = running_sum(claims);
    unsigned slot = tail + __shfl_sync(ALL_LANES, in_block - claims, warp) + in_warp - own;
#pragma unroll
    for (int face = 0; face < FACES; ++face)
        if (found[face] >= 0) search.queue[slot++ % QUEUE_CELLS] = found[face];
    return tail + __shfl_sync(ALL_LANES, in_block, WARP - 1);
}

// `places` starts as UNSEEN and *placed as 0. It copies `given`, which is [cell][face], to `faces` in the new order,
// but with the neighbours' old numbers.
extern "C" __global__ void __launch_bounds__(search_threads)
    cfd_search(const Face* __restrict__ given, Face* faces, int* places, int* origins, int* placed, int cells,
               int pitch) {
    Search& search = *reinterpret_cast<Search*>(dynamic_shared);
    int next_seed = size_t(cells) * blockIdx.x / gridDim.x, seeds_at_once = 1;
    const int last_seed = size_t(cells) * (blockIdx.x + 1) / gridDim.x;
    for (unsigned head = 0, tail = 0; head < tail || next_seed < last_seed;) {
        const int taken = min(tail - head, unsigned(search_threads));
        const bool has_cell = threadIdx.x < taken;
        int cell = 0, found[FACES] = {UNSEEN, UNSEEN, UNSEEN, UNSEEN};
        Face own[FACES];
        if (taken == 0) {
            // Every cell lies in some block's share of seeds, so none is left out, however the mesh is connected.
            const int seed = next_seed + threadIdx.x;
            next_seed = min(next_seed + seeds_at_once, last_seed);
            seeds_at_once = min(2 * seeds_at_once, search_threads);
            if (seed < next_seed && claim(places, seed)) found[0] = seed;
        } else if (has_cell) {
            cell = search.queue[(head + threadIdx.x) % QUEUE_CELLS];
#pragma unroll
            for (int face = 0; face < FACES; ++face) own[face] = given[size_t(cell) * FACES + face];
            const int first_place = threadIdx.x == 0 ? atomicAdd(placed, taken) : 0;
            const bool has_room = tail - head + FACES * taken <= QUEUE_CELLS;
#pragma unroll
            for (int face = 0; face < FACES; ++face) {
                const int across = own[face].across;
                if (has_room && across >= 0 && claim(places, across)) found[face] = across;
            }
            if (threadIdx.x == 0) search.first_place = first_place;
        }
        head += taken;
        tail = enqueue(search, tail, found);
        if (has_cell) {
            const int place = search.first_place + threadIdx.x;
            places[cell] = place;
            origins[place] = cell;
#pragma unroll
            for (int face = 0; face < FACES; ++face) faces[size_t(face) * pitch + place] = own[face];
        }
        __syncthreads();
    }
}
