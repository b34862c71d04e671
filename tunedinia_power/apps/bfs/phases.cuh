// One phase of a queue-based search, run by the whole grid. Warps work alone and meet only between phases.
#pragma once

#include "search.cuh"
#include "sweeps.cuh"
#include "top_down.cuh"

__device__ __forceinline__ void run_phase(const Search& search, const Progress& progress, Tally* tally) {
    if (progress.phase == BOTTOM_UP) return bottom_up(search, progress, tally);
    if (progress.phase == COLLECT) return collect_marks(search, progress, tally);
    __shared__ unsigned staged[WARPS_PER_BLOCK][staged_nodes];
    const unsigned queue_end = progress.phase == QUEUE ? progress.frontier.begin : progress.reached;
    Finds finds{search.queue + queue_end, &tally->nodes, staged[threadIdx.x / WARP], 0};
    if (progress.phase == QUEUE)
        queue_frontier(search, progress, finds);
    else
        top_down(search, progress, tally, finds);
    finds.flush();
}
