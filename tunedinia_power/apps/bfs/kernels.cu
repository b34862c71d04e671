// bfs: the least number of edges from a source to every node of a directed graph.
#include "../common.cuh"

#define MASKS 0
#define QUEUE_LAUNCHES 1
#define QUEUE_PERSISTENT 2

constexpr int UNREACHED = -1;

#if traversal == MASKS

// A thread per node and two launches per level, on byte masks.
extern "C" __global__ void bfs_reset_masks(int* levels, unsigned char* frontier, unsigned char* found,
                                           unsigned char* visited, unsigned nodes, unsigned source) {
    const unsigned node = blockIdx.x * blockDim.x + threadIdx.x;
    if (node >= nodes) return;
    levels[node] = node == source ? 0 : UNREACHED;
    frontier[node] = visited[node] = node == source;
    found[node] = false;
}

extern "C" __global__ void bfs_label(int* levels, unsigned char* frontier, unsigned char* found,
                                     const unsigned char* visited, unsigned nodes, int* running,
                                     const unsigned* __restrict__ offsets, const unsigned* __restrict__ neighbours) {
    const unsigned node = blockIdx.x * blockDim.x + threadIdx.x;
    if (node == 0) *running = false;
    if (node >= nodes || !frontier[node]) return;
    frontier[node] = false;
    const int next_level = levels[node] + 1;
    for (unsigned edge = offsets[node], end = offsets[node + 1]; edge < end; ++edge) {
        const unsigned neighbour = neighbours[edge];
        if (visited[neighbour]) continue;
        levels[neighbour] = next_level;
        found[neighbour] = true;
    }
}

extern "C" __global__ void bfs_promote(unsigned char* frontier, unsigned char* found, unsigned char* visited,
                                       unsigned nodes, int* running) {
    const unsigned node = blockIdx.x * blockDim.x + threadIdx.x;
    if (node >= nodes || !found[node]) return;
    frontier[node] = visited[node] = true;
    found[node] = false;
    *running = true;
}

#else

#include "phases.cuh"

// What the blocks share between phases.
struct Control {
    int running;
    unsigned arrivals;
    Tally tallies[3];
    Progress progress;
};
static_assert(sizeof(Control) <= CONTROL_WORDS * sizeof(unsigned), "the plan must allocate enough");

// The last pack may spill into padding.
template <typename Level>
__device__ __forceinline__ void reset_pack(Level* levels, unsigned thread, unsigned nodes, unsigned source) {
    constexpr int COUNT = 16 / sizeof(Level);
    const unsigned first = COUNT * thread;
    if (first >= nodes) return;
    Pack<Level, COUNT> pack;
#pragma unroll
    for (int index = 0; index < COUNT; ++index) pack[index] = first + index == source ? 0 : Level(UNREACHED);
    store_pack(levels + first, pack);
}

extern "C" __global__ void bfs_reset(int* levels, unsigned char* bytes, unsigned* visited, unsigned* queue,
                                     Control* control, unsigned nodes, unsigned source) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (byte_levels)
        reset_pack(bytes, thread, nodes, source);
    else
        reset_pack(levels, thread, nodes, source);
    if (thread < bitmap_words(nodes)) {
        // Bits past the last node count as visited, so that bottom-up never takes them for nodes.
        const unsigned beyond = thread == nodes / 32 ? ~0u << nodes % 32 : 0;
        visited[thread] = beyond | (thread == source / 32 ? bit_of(source) : 0);
        visited[bitmap_words(nodes) + thread] = 0;
    }
    if (thread == 0) {
        queue[0] = source;
        *control = Control{true, 0, {}, Progress::at_source()};
    }
}

extern "C" __global__ void __launch_bounds__(block_size_x, blocks_per_sm)
    bfs_search(int* levels, unsigned char* bytes, unsigned* visited, unsigned* queue, Control* control, unsigned nodes,
               Span* pieces, const unsigned* out_offsets, const unsigned* out_neighbours, const unsigned* in_offsets,
               const unsigned* in_neighbours, unsigned up_ratio, unsigned marking_ratio) {
    const Search search{{out_offsets, out_neighbours}, {in_offsets, in_neighbours}, nodes, up_ratio, marking_ratio,
                        {levels, bytes}, visited, queue, pieces};
#if traversal == QUEUE_LAUNCHES
    Progress progress = control->progress;
    run_phase(search, progress, control->tallies);
    if (is_last_block(&control->arrivals) && threadIdx.x == 0) {
        progress.advance(search, control->tallies[0]);
        control->progress = progress;
        control->tallies[0] = {};
        control->running = !progress.finished(search);
    }
#else
    // Three tallies take turns: while one is added to, slow blocks may still read the last, and the next is cleared.
    Progress progress = Progress::at_source();
    for (unsigned passed = 0, turn = 0; !progress.finished(search); turn = (turn + 1) % 3) {
        if (blockIdx.x == 0 && threadIdx.x == 0) control->tallies[(turn + 1) % 3] = {};
        run_phase(search, progress, control->tallies + turn);
        grid_barrier(&control->arrivals, passed);
        progress.advance(search, control->tallies[turn]);
    }
#endif
}

extern "C" __global__ void bfs_widen(int* levels, const unsigned char* bytes, unsigned nodes) {
    const unsigned first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (first >= nodes) return;
    const Pack<unsigned char, 4> narrow = load_pack<4>(bytes + first);
    Pack<int, 4> wide;
#pragma unroll
    for (int index = 0; index < 4; ++index) {
        const int level = narrow[index];
        wide[index] = level == Levels::UNREACHED_BYTE ? UNREACHED : level;
        if (level == Levels::TOO_DEEP) wide[index] = levels[first + index];
    }
    store_pack(levels + first, wide);
}

#endif
