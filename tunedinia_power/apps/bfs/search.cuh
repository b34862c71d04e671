// What a queue-based search knows between its phases, and the tools that its warps share.
#pragma once

constexpr unsigned NO_NODE = ~0u;
constexpr int WARPS_PER_BLOCK = block_size_x / WARP;

struct __align__(8) Span {
    unsigned begin, end;
};

struct Adjacency {
    const unsigned *offsets, *neighbours;

    __device__ __forceinline__ Span edges_of(unsigned node) const {
        return node == NO_NODE ? Span{} : Span{read(offsets + node), read(offsets + node + 1)};
    }
    __device__ __forceinline__ unsigned neighbour(unsigned edge, bool exists) const {
        return exists ? read(neighbours + edge) : NO_NODE;
    }
    // The graph passes through once, while the levels and the bitmap are worth keeping in the caches.
    static __device__ __forceinline__ unsigned read(const unsigned* address) {
        return stream_graph ? __ldcs(address) : __ldg(address);
    }
};

// With byte_levels the scattered writes go to an array that is small enough to stay in L2, and is widened in the end.
struct Levels {
    static constexpr int UNREACHED_BYTE = 255, TOO_DEEP = 254;
    int* whole;
    unsigned char* bytes;

    __device__ __forceinline__ void label(unsigned node, int level) const {
        if (byte_levels) bytes[node] = min(level, TOO_DEEP);
        if (!byte_levels || level >= TOO_DEEP) whole[node] = level;
    }
};

__device__ __forceinline__ unsigned bitmap_words(unsigned nodes) { return (nodes + 31) / 32; }

struct Search {
    Adjacency outgoing, incoming;
    unsigned nodes, up_ratio, marking_ratio;
    Levels levels;
    unsigned* bitmaps;  // Two, one after the other.
    unsigned* queue;    // It has a place for every node, level after level.
    Span* pieces;       // Hubs' edges, cut up for all warps to share.
};

// How many nodes and pieces one phase added.
struct __align__(8) Tally {
    unsigned nodes, pieces;
};

// A level is one of: BOTTOM_UP; CLAIM; MARK and then COLLECT. CLAIM and MARK run again for the pieces of any hubs that
// they met, and need the frontier in the queue, where only CLAIM puts it. After the others, QUEUE does.
enum Phase { CLAIM, MARK, COLLECT, BOTTOM_UP, QUEUE };

struct Progress {
    Phase phase;
    int level;
    Span frontier;  // Its place in the queue.
    unsigned reached, pieces;
    unsigned bitmap;  // Which of the two is current.

    static __device__ __forceinline__ Progress at_source() { return {CLAIM, 0, {0, 1}, 1, 0, 0}; }

    __device__ __forceinline__ unsigned* visited(const Search& search) const {
        return search.bitmaps + bitmap * bitmap_words(search.nodes);
    }
    // Between levels, it holds nothing that is not visited.
    __device__ __forceinline__ unsigned* other(const Search& search) const {
        return search.bitmaps + (bitmap ^ 1) * bitmap_words(search.nodes);
    }

    __device__ __forceinline__ bool finished(const Search& search) const {
        return frontier.begin == frontier.end || reached == search.nodes;
    }

    __device__ __forceinline__ void advance(const Search& search, Tally tally) {
        if (phase == QUEUE) return choose_phase(search, true);
        reached += tally.nodes;
        pieces = tally.pieces;
        if (pieces) return;
        if (phase == MARK) {
            phase = COLLECT;
            return;
        }
        bitmap ^= phase != CLAIM;
        frontier = {frontier.end, reached};
        ++level;
        choose_phase(search, phase == CLAIM);
    }

    // A sweep passes over a whole bitmap however few nodes it finds, which a thin frontier does not repay.
    __device__ __forceinline__ void choose_phase(const Search& search, bool is_queued) {
        const unsigned long long size = frontier.end - frontier.begin;
        if (size * search.up_ratio > search.nodes - reached && size >= search.nodes / 1024)
            phase = BOTTOM_UP;
        else
            phase = !is_queued ? QUEUE : size * search.marking_ratio > search.nodes ? MARK : CLAIM;
    }
};

__device__ __forceinline__ unsigned bit_of(unsigned node) { return 1u << node % 32; }
__device__ __forceinline__ unsigned lane_index() { return threadIdx.x % WARP; }
__device__ __forceinline__ unsigned warp_count() { return gridDim.x * WARPS_PER_BLOCK; }
// Consecutive warps lie in different blocks, so that a little work spreads over many SMs.
__device__ __forceinline__ unsigned warp_index() { return threadIdx.x / WARP * gridDim.x + blockIdx.x; }

// How many of `count` items a warp takes at a time: at most one a lane, and such that all warps take equally often.
__device__ __forceinline__ unsigned batch_size(unsigned count) {
    const unsigned per_warp = (count - 1) / warp_count() + 1, batches = (per_warp - 1) / WARP + 1;
    return (per_warp - 1) / batches + 1;
}

// Numbers the items that a warp's lanes hold, so that they can be dealt out evenly.
struct Pool {
    unsigned before, total;  // Items in lower lanes, and in all.

    __device__ __forceinline__ explicit Pool(unsigned held) {
        unsigned through = held;
#pragma unroll
        for (int distance = 1; distance < WARP; distance *= 2) {
            const unsigned lower = __shfl_up_sync(ALL_LANES, through, distance);
            if (lane_index() >= distance) through += lower;
        }
        before = through - held;
        total = __shfl_sync(ALL_LANES, through, WARP - 1);
    }

    __device__ __forceinline__ unsigned holder(unsigned item) const {
        unsigned lane = 0;
#pragma unroll
        for (int stride = WARP / 2; stride > 0; stride /= 2)
            if (__shfl_sync(ALL_LANES, before, lane + stride) <= item) lane += stride;
        return lane;
    }
};

// Gathers the nodes that a warp finds in shared memory, so that one atomic queues many.
struct Finds {
    unsigned *queue_end, *tally, *staged;
    unsigned count;

    __device__ __forceinline__ void add(unsigned node, bool found) {
        const unsigned finders = __ballot_sync(ALL_LANES, found);
        if (found) staged[count + __popc(finders & (1u << lane_index()) - 1)] = node;
        count += __popc(finders);
        if (count > staged_nodes - WARP) flush();
    }

    __device__ __forceinline__ void flush() {
        if (count == 0) return;
        __syncwarp();
        const unsigned start = __shfl_sync(ALL_LANES, lane_index() == 0 ? atomicAdd(tally, count) : 0, 0);
#pragma unroll 1
        for (unsigned index = lane_index(); index < count; index += WARP) queue_end[start + index] = staged[index];
        __syncwarp();
        count = 0;
    }
};

using Neighbours = unsigned[edges_in_flight];
