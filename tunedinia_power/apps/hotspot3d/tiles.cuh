// Several steps for each pass over memory. A block keeps a tile, with all its layers, in registers.
//
// Neighbours across come by shuffle, and those up and down through shared memory. A tile is clamped at its own edges.
// That is right where it meets the grid's edge; elsewhere each step spoils one more ring, so tiles overlap by a halo.

#include "../opaque.cuh"

#define RESIDENT_TILES 2

constexpr int THREADS = block_size_x * block_size_y;
constexpr int TILE_COLS = block_size_x * cols_per_thread, TILE_ROWS = block_size_y * rows_per_thread;
constexpr int LAST_ROW = rows_per_thread - 1;
constexpr int EDGE_ROWS = rows_per_thread == 1 ? 1 : 2;
constexpr int EDGE_PLANES = LAYERS * EDGE_ROWS;

using Patch = Cells[LAYERS][rows_per_thread];

#define FOR_EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

// Where a thread's patch lies along one axis, and which of the tile's cells end a pass unspoilt.
struct Span {
    int first, kept_from, kept_to;

    __device__ __forceinline__ Span(int tile, int tiles, int tile_cells, int halo, int first_in_tile, int size) {
        const int origin = tile * (tile_cells - 2 * halo);
        first = origin + first_in_tile;
        kept_from = tile > 0 ? origin + halo : 0;
        kept_to = tile < tiles - 1 ? origin + tile_cells - halo : size;
    }

    __device__ __forceinline__ bool keeps(int index) const {
        return first + index >= kept_from && first + index < kept_to;
    }

    // Whether the cell is kept, and so deep inside that no other tile's halo holds it.
    __device__ __forceinline__ bool is_private(int index, int halo) const {
        return first + index >= kept_from + halo && first + index < kept_to - halo;
    }
};

// Shared memory holds packs in planes of one for each thread, so no two lanes meet in a bank.
__device__ __forceinline__ Cells& shared_pack(int plane, int thread) {
    return reinterpret_cast<Cells*>(dynamic_shared)[plane * THREADS + thread];
}

#if power_in_shared
#define HEATING(layer, r) shared_pack((1 + one_barrier) * EDGE_PLANES + (layer) * rows_per_thread + (r), thread)
#else
#define HEATING(layer, r) heating[layer][r]
#endif

// Where the grid ends inside a patch, the cell beyond copies the last one, which then sees a clamped neighbour.
// `ragged_rows` and `ragged_cols` are 0 or 1. Under an `if`, the compiler would make the copies selects, for all threads.
__device__ __forceinline__ void clamp_inside(Patch& temp, int rows_inside, int cols_inside, int ragged_rows,
                                             int ragged_cols) {
#pragma unroll 1
    for (; ragged_rows > 0; --ragged_rows)
        FOR_EACH(r, LAST_ROW)
            if (rows_inside == r + 1) FOR_EACH(layer, LAYERS) temp[layer][r + 1] = temp[layer][r];
#pragma unroll 1
    for (; ragged_cols > 0; --ragged_cols)
        FOR_EACH(c, LAST_COL)
            if (cols_inside == c + 1)
                FOR_EACH(layer, LAYERS) FOR_EACH(r, rows_per_thread) temp[layer][r][c + 1] = temp[layer][r][c];
}

// A barrier with the eight tiles around this one. Each tile counts its passes in a sector of its own, from 0.
__device__ __forceinline__ void meet_neighbours(unsigned* passes_done, unsigned pass) {
    constexpr int SECTOR = 8;
    const int thread = threadIdx.y * block_size_x + threadIdx.x;
    const unsigned x = blockIdx.x + thread % 3 - 1, y = blockIdx.y + thread / 3 - 1;
    __syncthreads();
    if (thread == 0) {
        unsigned* const own = passes_done + SECTOR * (blockIdx.y * gridDim.x + blockIdx.x);
#ifdef __CUDA_ARCH__
        asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(own), "r"(pass) : "memory");
#else
        __atomic_store_n(own, pass, __ATOMIC_RELEASE);
#endif
    }
    __syncwarp();
    if (thread < 9 && thread != 4 && x < gridDim.x && y < gridDim.y)
        await_count(passes_done + SECTOR * (y * gridDim.x + x), pass);
    __syncthreads();
}

// Takes `steps` steps from `before`, in `passes` passes that write to `after` and `spare` in turn. Several passes need
// a cooperative launch. No pass has more steps than `halo_rows` or `halo_cols`, which is whole packs.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    hotspot3d_tiles(const float* before, const float* __restrict__ power, float* after, float* spare,
                    unsigned* arrivals, int steps, int passes, int halo_rows, int halo_cols, GRID_AND_WEIGHTS) {
    const Weights weights{centre, lateral, vertical, per_watt, offset};
    if (overlap_launches) admit_next_launch();
    const int thread = threadIdx.y * block_size_x + threadIdx.x;
    const Span across(blockIdx.x, gridDim.x, TILE_COLS, halo_cols, threadIdx.x * cols_per_thread, size);
    const Span down(blockIdx.y, gridDim.y, TILE_ROWS, halo_rows, threadIdx.y * rows_per_thread, size);
    const int cols_inside = size - across.first, rows_inside = size - down.first;

    // A patch beyond the grid loads cells from inside it, which it never passes on.
    const size_t plane = size_t(size) * pitch;
    const auto cell = [&](int layer, int r) {
        return layer * plane + unsigned(min(down.first + r, size - 1) * pitch + (cols_inside > 0 ? across.first : 0));
    };

    Patch temp, heating;
    FOR_EACH(layer, LAYERS) FOR_EACH(r, rows_per_thread)
        heating[layer][r] = load_pack<cols_per_thread>(power + cell(layer, r));
    FOR_EACH(layer, LAYERS) FOR_EACH(r, rows_per_thread) {
        FOR_EACH(c, cols_per_thread) heating[layer][r][c] = weights.heating(heating[layer][r][c]);
        HEATING(layer, r) = heating[layer][r];
    }
    if (overlap_launches) await_previous_launch();
    FOR_EACH(layer, LAYERS) FOR_EACH(r, rows_per_thread)
        temp[layer][r] = load_pack<cols_per_thread>(before + cell(layer, r));

    const bool at_west = threadIdx.x == 0, at_east = threadIdx.x == block_size_x - 1 || cols_inside <= cols_per_thread;
    // At an edge, a thread reads back its own row.
    constexpr int TO_LAST_ROW = (EDGE_ROWS - 1) * THREADS;
    const int north_thread = threadIdx.y == 0 ? thread : thread - block_size_x + TO_LAST_ROW;
    const bool at_south = threadIdx.y == block_size_y - 1 || rows_inside <= rows_per_thread;
    const int south_thread = at_south ? thread + TO_LAST_ROW : thread + block_size_x;
    const int ragged_rows = opaque(rows_inside > 0 && rows_inside <= LAST_ROW);
    const int ragged_cols = opaque(cols_inside > 0 && cols_inside <= LAST_COL);

    // A bit for each of the patch's rows.
    unsigned rows_kept = 0, rows_to_send = 0, rows_to_fetch = 0;
    FOR_EACH(r, rows_per_thread) {
        const bool kept = down.keeps(r) && across.keeps(0);
        const bool is_private = down.is_private(r, halo_rows) && across.is_private(0, halo_cols) &&
                                across.is_private(LAST_COL, halo_cols);
        rows_kept |= kept << r;
        rows_to_send |= (kept && !is_private) << r;
        rows_to_fetch |= (!kept && r < rows_inside && cols_inside > 0) << r;
    }
    rows_to_send = opaque(rows_to_send), rows_to_fetch = opaque(rows_to_fetch);
    const auto store_row = [&](int r) { FOR_EACH(layer, LAYERS) store_pack(after + cell(layer, r), temp[layer][r]); };

    unsigned barriers_passed = 0;
#pragma unroll 1
    for (int passes_left = tiling == RESIDENT_TILES ? passes : 1;; --passes_left) {
        const int steps_now = steps / passes_left;
        steps -= steps_now;
        int turn = 0;  // With one barrier, a step reads one of two buffers while it fills the other for the next.
        const auto publish = [&](int layer) {
            FOR_EACH(edge, EDGE_ROWS)
                shared_pack(layer * EDGE_ROWS + edge, turn + thread) = temp[layer][edge * LAST_ROW];
        };
        if (one_barrier) FOR_EACH(layer, LAYERS) publish(layer);
#pragma unroll 1
        for (int step = 0; step < steps_now; ++step) {
            clamp_inside(temp, rows_inside, cols_inside, ragged_rows, ragged_cols);
            __syncthreads();
            const int north_slot = turn + north_thread, south_slot = turn + south_thread;
            if (one_barrier) {
                turn = EDGE_PLANES * THREADS - turn;
            } else {
                FOR_EACH(layer, LAYERS) publish(layer);
                __syncthreads();
            }

            // A layer changes only once the next one has read it, so that it can stay in its registers.
            Cells inflow[LAYERS][rows_per_thread];
            FOR_EACH(layer, LAYERS + 1) {
                if (layer < LAYERS) FOR_EACH(r, rows_per_thread) {
                    const Cells here = temp[layer][r], heated = HEATING(layer, r);
                    const Cells north = r > 0 ? temp[layer][r - 1] : shared_pack(layer * EDGE_ROWS, north_slot);
                    const Cells south = r < LAST_ROW ? temp[layer][r + 1] : shared_pack(layer * EDGE_ROWS, south_slot);
                    const float from_west = __shfl_up_sync(ALL_LANES, here[LAST_COL], 1);
                    const float from_east = __shfl_down_sync(ALL_LANES, here[0], 1);
                    FOR_EACH(c, cols_per_thread) {
                        const float west = c > 0 ? here[c - 1] : at_west ? here[c] : from_west;
                        const float east = c < LAST_COL ? here[c + 1] : at_east ? here[c] : from_east;
                        const float behind = temp[max(layer - 1, 0)][r][c];
                        const float ahead = temp[min(layer + 1, LAYERS - 1)][r][c];
                        const float in_plane = (north[c] + west) + (south[c] + east);
                        inflow[layer][r][c] = weights.inflow(in_plane, behind + ahead, heated[c]);
                    }
                }
                if (layer > 0) FOR_EACH(r, rows_per_thread) FOR_EACH(c, cols_per_thread)
                    temp[layer - 1][r][c] = weights.step(temp[layer - 1][r][c], inflow[layer - 1][r][c]);
                if (one_barrier && layer > 0) publish(layer - 1);
            }
        }

        if (passes_left == 1) break;

        // Between the passes of one launch, only halos travel.
        FOR_EACH(r, rows_per_thread)
            if (rows_to_send >> r & 1) store_row(r);
        if (local_waits) meet_neighbours(arrivals, ++barriers_passed);
        else grid_barrier(arrivals, barriers_passed);
        FOR_EACH(r, rows_per_thread)
            if (rows_to_fetch >> r & 1)
                FOR_EACH(layer, LAYERS) temp[layer][r] = load_pack<cols_per_thread>(after + cell(layer, r));
        float* const written = after;
        after = spare;
        spare = written;
    }
    FOR_EACH(r, rows_per_thread)
        if (rows_kept >> r & 1) store_row(r);
}
