// nn: the records nearest to a query, selected on the device.
//
// Records are ranked by a key: the bits of the squared distance, and below them the index. No two keys are equal, so
// every order of work gives the same answer. A pass finds the next `wanted` keys, at most one for each lane of a warp.
#include "../streaming.cuh"

#define THREAD_LISTS 0

using Key = unsigned long long;

constexpr unsigned INFINITY_BITS = 0x7f800000;
constexpr Key NO_KEY = Key(INFINITY_BITS) << 32;  // Below the key of any padding, which lies at infinity.
constexpr int WARPS = block_size / WARP;
constexpr int BATCH = loads_in_flight * records_per_load;
constexpr int MERGE_LOADS = 8;

// With no fused multiply-add, so that every GPU and NumPy rank near ties alike.
__device__ __forceinline__ float squared_distance(float lat, float lng, float query_lat, float query_lng) {
    const float north = lat - query_lat, east = lng - query_lng;
    return __fadd_rn(__fmul_rn(north, north), __fmul_rn(east, east));
}

__device__ __forceinline__ float squared_distance_of(Key key) { return __uint_as_float(unsigned(key >> 32)); }

// Whether it holds for any of the threads that keep a list together.
__device__ __forceinline__ bool any_keeper(bool holds) {
    return lists == THREAD_LISTS ? holds : __any_sync(ALL_LANES, holds);
}

__device__ __forceinline__ unsigned warp_max(unsigned value) {
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

// The least keys that a warp has seen, in order along its lanes. All lanes call its functions together.
struct WarpList {
    int wanted;
    Key held = NO_KEY, bound = NO_KEY;

    __device__ __forceinline__ void offer(Key key) {
        const int lane = threadIdx.x % WARP;
        while (const unsigned hopefuls = __ballot_sync(ALL_LANES, key < bound)) {
            const int source = __ffs(hopefuls) - 1;
            const Key newcomer = __shfl_sync(ALL_LANES, key, source), before = __shfl_up_sync(ALL_LANES, held, 1);
            if (newcomer < held) held = lane > 0 && newcomer < before ? before : newcomer;
            bound = __shfl_sync(ALL_LANES, held, wanted - 1);
            if (lane == source) key = NO_KEY;
        }
    }

    // Leaves the least keys of the whole block in its first warp, by halving.
    __device__ __forceinline__ void merge_block() {
        Key* const handed = reinterpret_cast<Key*>(dynamic_shared);
        const int warp = threadIdx.x / WARP;
#pragma unroll 1
        for (int half = WARPS / 2; half > 0; half /= 2) {
            if (warp >= half && warp < 2 * half) handed[threadIdx.x] = held;
            __syncthreads();
            if (warp < half) offer(handed[threadIdx.x + half * WARP]);
        }
    }
};

// The least keys that one thread has seen, in order.
struct ThreadList {
    Key held[LIST_LENGTH], bound = NO_KEY;

    __device__ __forceinline__ ThreadList() {
#pragma unroll
        for (int place = 0; place < LIST_LENGTH; ++place) held[place] = NO_KEY;
    }

    __device__ __forceinline__ void offer(Key key) {
        if (key >= bound) return;
#pragma unroll
        for (int place = LIST_LENGTH - 1; place >= 0; --place)
            held[place] = place > 0 && key < held[place - 1] ? held[place - 1] : min(key, held[place]);
        bound = held[LIST_LENGTH - 1];
    }
};

// One block ranks the `count` keys that all blocks found, and writes places `first` to `first + wanted - 1`.
__device__ __forceinline__ void finish(const Key* candidates, int count, float* distances, int* indices, Key* next_key,
                                       int first, int wanted) {
    WarpList list{wanted};
#pragma unroll 1
    for (int base = 0; base < count; base += MERGE_LOADS * block_size) {
        Key keys[MERGE_LOADS];
#pragma unroll
        for (int load = 0; load < MERGE_LOADS; ++load) {
            const int index = base + load * block_size + threadIdx.x;
            keys[load] = index < count ? __ldcg(candidates + index) : NO_KEY;
        }
#pragma unroll
        for (int load = 0; load < MERGE_LOADS; ++load) list.offer(keys[load]);
    }
    list.merge_block();
    if (threadIdx.x < wanted) {
        distances[first + threadIdx.x] = sqrtf(squared_distance_of(list.held));
        indices[first + threadIdx.x] = int(unsigned(list.held));
    }
    if (threadIdx.x == wanted - 1) *next_key = list.held + 1;
}

extern "C" __global__ void __launch_bounds__(block_size)
    nn_finish(const Key* candidates, int count, float* distances, int* indices, Key* next_key, int first, int wanted) {
    if (overlap_launches) await_previous_launch();
    finish(candidates, count, distances, indices, next_key, first, wanted);
}

// A thread for each record, where selection is not fused.
extern "C" __global__ void nn_distances(const float* __restrict__ locations, float* __restrict__ squares, int count,
                                        float lat, float lng) {
    const size_t record = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (record >= count) return;
    const Pack<float, 2> location = load_pack<2>(locations + 2 * record);
    squares[record] = squared_distance(location[0], location[1], lat, lng);
}

// `records` holds locations where selection is fused, and otherwise squared distances. `count` is whole loads.
//
// For a shared bound, the warps form `wanted` groups, and `bounds` holds the bits of each group's least squared distance,
// from infinity down. Those are of different records, so no record beyond the greatest of them can be wanted.
extern "C" __global__ void __launch_bounds__(block_size, lists == THREAD_LISTS ? 1 : blocks_per_sm)
    nn_select(const float* __restrict__ records, int count, float lat, float lng, Key* candidates, unsigned* arrivals,
              unsigned* bounds, float* distances, int* indices, Key* next_key, int first, int wanted) {
    constexpr int FLOATS = fused_selection ? 2 : 1;
    constexpr unsigned LOAD_STRIDE = block_size * records_per_load, CHUNK = block_size * BATCH;
    const Key least_key = first > 0 ? *next_key : 0;
    if (overlap_launches) admit_next_launch();
    WarpList warp_list{wanted};
    float reach = __uint_as_float(INFINITY_BITS);  // No record that lies further away can be wanted.
#if lists == THREAD_LISTS
    ThreadList list;
#else
    WarpList& list = warp_list;
#endif

#pragma unroll 1
    for (unsigned start = blockIdx.x * CHUNK; start < count; start += gridDim.x * CHUNK) {
        const unsigned own = start + threadIdx.x * records_per_load;
        Pack<float, FLOATS * records_per_load> loaded[loads_in_flight];
#pragma unroll
        for (int load = 0; load < loads_in_flight; ++load) {
            // Loads beyond the end repeat the last, so that none waits for a branch.
            const size_t record = min(own + load * LOAD_STRIDE, unsigned(count - records_per_load));
            loaded[load] = load_once<FLOATS * records_per_load, load_hint>(records + FLOATS * record);
        }
        float squares[BATCH], least = __uint_as_float(INFINITY_BITS);
#pragma unroll
        for (int each = 0; each < BATCH; ++each) {
            const float* const values = &loaded[each / records_per_load][each % records_per_load * FLOATS];
            squares[each] = fused_selection ? squared_distance(values[0], values[FLOATS - 1], lat, lng) : values[0];
            least = fminf(least, squares[each]);
        }

        // Most batches hold nothing new, and end here.
        if (!any_keeper(least <= reach)) continue;
        unsigned group_best = 0;
        if (shared_bound) {
            if (threadIdx.x % WARP < wanted) group_best = __ldcg(bounds + threadIdx.x % WARP);
            reach = fminf(reach, __uint_as_float(warp_max(group_best)));
            if (!any_keeper(least <= reach)) continue;
        }
#pragma unroll
        for (int each = 0; each < BATCH; ++each) {
            if (!any_keeper(squares[each] <= reach)) continue;
            const unsigned record = own + each / records_per_load * LOAD_STRIDE + each % records_per_load;
            const Key key = Key(__float_as_uint(squares[each])) << 32 | record;
            list.offer(record < count && key >= least_key ? key : NO_KEY);
            reach = fminf(reach, squared_distance_of(list.bound));
        }
        if (shared_bound) {
            const int group = (blockIdx.x * WARPS + threadIdx.x / WARP) % wanted;
            const unsigned best = __shfl_sync(ALL_LANES, unsigned(warp_list.held >> 32), 0);
            if (threadIdx.x % WARP == group && best < group_best) atomicMin(bounds + group, best);
        }
    }

#if lists == THREAD_LISTS
#pragma unroll
    for (int place = 0; place < LIST_LENGTH; ++place) warp_list.offer(list.held[place]);
#endif
    warp_list.merge_block();
    // By place, so that the blocks' best keys are ranked first, and bar most of the others.
    if (threadIdx.x < wanted) candidates[threadIdx.x * gridDim.x + blockIdx.x] = warp_list.held;
    if (last_block_finishes && is_last_block(arrivals))
        finish(candidates, gridDim.x * wanted, distances, indices, next_key, first, wanted);
}
