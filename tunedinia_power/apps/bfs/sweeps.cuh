// The phases that pass over a whole bitmap, a word to a lane.
#pragma once

// The position of the set bit that has `rank` set bits below it.
__device__ __forceinline__ unsigned select_bit(unsigned word, unsigned rank) {
    unsigned position = 0;
#pragma unroll
    for (int stride = 16; stride > 0; stride /= 2)
        if (__popc(word & (1u << position + stride) - 1) <= rank) position += stride;
    return position;
}

__device__ __forceinline__ bool is_set(const unsigned* bitmap, unsigned node) {
    return node != NO_NODE && bitmap[node / 32] & bit_of(node);
}

// Whether a lane's node has a visited predecessor. A lane tries the first edges alone; the warp helps with the rest.
__device__ __forceinline__ bool has_parent(const Adjacency& incoming, Span edges, const unsigned* visited) {
    constexpr unsigned TRIED_ALONE = 32;
    const unsigned alone_end = min(edges.begin + TRIED_ALONE, edges.end);
    bool found = false;
#pragma unroll 1
    for (unsigned first = edges.begin; first < alone_end && !found; first += edges_in_flight) {
        Neighbours met;
#pragma unroll
        for (int slot = 0; slot < edges_in_flight; ++slot)
            met[slot] = incoming.neighbour(first + slot, first + slot < alone_end);
#pragma unroll
        for (int slot = 0; slot < edges_in_flight; ++slot) found |= is_set(visited, met[slot]);
    }
    for (unsigned needy = __ballot_sync(ALL_LANES, !found && alone_end < edges.end); needy; needy &= needy - 1) {
        const unsigned lane = __ffs(needy) - 1, end = __shfl_sync(ALL_LANES, edges.end, lane);
        bool hit = false;
#pragma unroll 1
        for (unsigned first = __shfl_sync(ALL_LANES, alone_end, lane); first < end && !hit; first += WARP) {
            const unsigned edge = first + lane_index();
            hit = __any_sync(ALL_LANES, is_set(visited, incoming.neighbour(edge, edge < end)));
        }
        found |= hit && lane == lane_index();
    }
    return found;
}

// Calls visit(first, takes) for each batch of words that is this warp's. A lane that `takes` has the word first + lane.
template <typename Visit>
__device__ __forceinline__ void for_own_words(const Search& search, Visit visit) {
    const unsigned words = bitmap_words(search.nodes), batch = batch_size(words);
    for (unsigned first = warp_index() * batch; first < words; first += warp_count() * batch)
        visit(first, lane_index() < min(batch, words - first));
}

// Calls visit(node, is_set) for the nodes of each word that has any set, a node to a lane.
template <typename Visit>
__device__ __forceinline__ void for_bits(unsigned first_word, unsigned own_word, Visit visit) {
    for (unsigned holders = __ballot_sync(ALL_LANES, own_word); holders; holders &= holders - 1) {
        const unsigned holder = __ffs(holders) - 1;
        visit((first_word + holder) * 32 + lane_index(), __shfl_sync(ALL_LANES, own_word, holder) >> lane_index() & 1);
    }
}

__device__ __forceinline__ void count_finds(unsigned lanes_finds, Tally* tally) {
    const unsigned finds = warp_sum(lanes_finds);
    if (lane_index() == 0 && finds) atomicAdd(&tally->nodes, finds);
}

// A visited predecessor of an unvisited node can only be in the frontier, so the frontier needs no bitmap. The finds
// go into the other bitmap, where no node of this level can take them for parents.
__device__ __forceinline__ void bottom_up(const Search& search, const Progress& progress, Tally* tally) {
    __shared__ unsigned updated_words[WARPS_PER_BLOCK][WARP];
    unsigned* updated = updated_words[threadIdx.x / WARP];
    const unsigned* visited = progress.visited(search);
    unsigned finds = 0;
    for_own_words(search, [&](unsigned first, bool takes) {
        const unsigned unvisited = takes ? ~visited[first + lane_index()] : 0;
        updated[lane_index()] = ~unvisited;
        __syncwarp();
        const Pool pool(__popc(unvisited));
        const auto node_of = [&](unsigned item) {
            const unsigned holder = pool.holder(item), rank = item - __shfl_sync(ALL_LANES, pool.before, holder);
            const unsigned node = (first + holder) * 32 + select_bit(__shfl_sync(ALL_LANES, unvisited, holder), rank);
            return item < pool.total ? node : NO_NODE;
        };
        // A node's span is loaded a turn ahead, so that its edges are all that a turn waits for.
        unsigned next = node_of(lane_index());
        Span next_edges = search.incoming.edges_of(next);
        for (unsigned done = 0; done < pool.total;) {
            const unsigned node = next;
            const Span edges = next_edges;
            done += WARP;
            if (done < pool.total) next_edges = search.incoming.edges_of(next = node_of(done + lane_index()));
            if (!has_parent(search.incoming, edges, visited)) continue;
            atomicOr(updated + (node / 32 - first), bit_of(node));
            search.levels.label(node, progress.level + 1);
            ++finds;
        }
        __syncwarp();
        if (takes) progress.other(search)[first + lane_index()] = updated[lane_index()];
    });
    count_finds(finds, tally);
}

// Labels the nodes that are marked and were not visited.
__device__ __forceinline__ void collect_marks(const Search& search, const Progress& progress, Tally* tally) {
    unsigned finds = 0;
    for_own_words(search, [&](unsigned first, bool takes) {
        unsigned found = 0;
        if (takes) {
            const unsigned visited = progress.visited(search)[first + lane_index()];
            unsigned& marks = progress.other(search)[first + lane_index()];
            found = marks & ~visited;
            marks |= visited;
        }
        finds += __popc(found);
        for_bits(first, found, [&](unsigned node, bool is_new) {
            if (is_new) search.levels.label(node, progress.level + 1);
        });
    });
    count_finds(finds, tally);
}

// After a sweep, the frontier is what the two bitmaps differ in.
__device__ __forceinline__ void queue_frontier(const Search& search, const Progress& progress, Finds& finds) {
    for_own_words(search, [&](unsigned first, bool takes) {
        const unsigned word = first + lane_index();
        const unsigned frontier = takes ? progress.visited(search)[word] & ~progress.other(search)[word] : 0;
        for_bits(first, frontier, [&](unsigned node, bool is_in) { finds.add(node, is_in); });
    });
}
