// The phases that follow the edges out of the frontier, which they take from the queue.
#pragma once

// Of all threads that meet a new node, the one that sets its bit has found it.
__device__ __forceinline__ void claim(const Neighbours& met, const Search& search, const Progress& progress,
                                      Finds& finds) {
    unsigned* visited = progress.visited(search);
    unsigned words[edges_in_flight];
#pragma unroll
    for (int slot = 0; slot < edges_in_flight; ++slot)
        words[slot] = met[slot] == NO_NODE ? ~0u : test_first ? visited[met[slot] / 32] : 0;
#pragma unroll
    for (int slot = 0; slot < edges_in_flight; ++slot)
        if (!(words[slot] & bit_of(met[slot]))) words[slot] = atomicOr(visited + met[slot] / 32, bit_of(met[slot]));
#pragma unroll
    for (int slot = 0; slot < edges_in_flight; ++slot) {
        const bool found = !(words[slot] & bit_of(met[slot]));
        if (found) search.levels.label(met[slot], progress.level + 1);
        finds.add(met[slot], found);
    }
}

// Nobody waits for an answer, which an atomicOr() in a kernel with a fence would still send.
__device__ __forceinline__ void mark(const Neighbours& met, unsigned* marks) {
#pragma unroll
    for (int slot = 0; slot < edges_in_flight; ++slot) {
        if (met[slot] == NO_NODE) continue;
#ifdef __CUDA_ARCH__
        asm volatile("red.global.or.b32 [%0], %1;" ::"l"(marks + met[slot] / 32), "r"(bit_of(met[slot])) : "memory");
#else
        atomicOr(marks + met[slot] / 32, bit_of(met[slot]));
#endif
    }
}

// Follows the edges of one span a lane.
template <typename Meet>
__device__ __forceinline__ void follow(const Adjacency& outgoing, Span edges, Meet meet) {
    Neighbours met;
#if pool_edges
    const Pool pool(edges.end - edges.begin);
    for (unsigned first = 0; first < pool.total; first += edges_in_flight * WARP) {
#pragma unroll
        for (int slot = 0; slot < edges_in_flight; ++slot) {
            const unsigned item = first + slot * WARP + lane_index();
            const unsigned edge = __shfl_sync(ALL_LANES, edges.begin - pool.before, pool.holder(item)) + item;
            met[slot] = outgoing.neighbour(edge, item < pool.total);
        }
        meet(met);
    }
#else
    for (unsigned first = edges.begin; __any_sync(ALL_LANES, first < edges.end); first += edges_in_flight) {
#pragma unroll
        for (int slot = 0; slot < edges_in_flight; ++slot)
            met[slot] = outgoing.neighbour(first + slot, first + slot < edges.end);
        meet(met);
    }
#endif
}

// The edges of a frontier node. A hub's are put off to the next phase instead.
__device__ __forceinline__ Span take_node(const Search& search, unsigned node, Tally* tally) {
    const Span edges = search.outgoing.edges_of(node);
    if (edges.end - edges.begin <= PIECE_EDGES) return edges;
    Span* piece = search.pieces + atomicAdd(&tally->pieces, (edges.end - edges.begin - 1) / PIECE_EDGES + 1);
#pragma unroll 1
    for (unsigned begin = edges.begin; begin < edges.end; begin += PIECE_EDGES)
        *piece++ = {begin, min(begin + PIECE_EDGES, edges.end)};
    return {};
}

// A lane's share of a piece.
__device__ __forceinline__ Span take_piece(Span piece) {
    const unsigned begin = piece.begin + lane_index() * (PIECE_EDGES / WARP);
    return {min(begin, piece.end), min(begin + PIECE_EDGES / WARP, piece.end)};
}

__device__ __forceinline__ void top_down(const Search& search, const Progress& progress, Tally* tally, Finds& finds) {
    const Span work = progress.pieces ? Span{0, progress.pieces} : progress.frontier;
    const unsigned batch = progress.pieces ? 1 : max(batch_size(work.end - work.begin), 4u);
    for (unsigned first = work.begin + warp_index() * batch; first < work.end; first += warp_count() * batch) {
        const bool takes = lane_index() < min(batch, work.end - first);
        const Span edges = progress.pieces
                               ? take_piece(search.pieces[first])
                               : take_node(search, takes ? search.queue[first + lane_index()] : NO_NODE, tally);
        follow(search.outgoing, edges, [&](const Neighbours& met) {
            if (progress.phase == MARK)
                mark(met, progress.other(search));
            else
                claim(met, search, progress, finds);
        });
    }
}
