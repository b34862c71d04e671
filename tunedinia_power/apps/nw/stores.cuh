// How a strip's values of G reach the score matrix. Lanes finish a row at different steps, so patches are held in
// shared memory until a group of store_lanes lanes has them all, and can store whole lines.
#pragma once

struct Matrix {
    int* score;
    int rows, cols, pitch, penalty;

    // F from G.
    __device__ __forceinline__ Cells scores(Cells cells, int row, int col) const {
#pragma unroll
        for (int c = 0; c < PACKED; ++c) cells[c] -= unsigned(row) * penalty + unsigned(col + c) * penalty;
        return cells;
    }
};

#if wavefront == STRIPS

constexpr int WARPS_PER_STRIP = 1;
constexpr int HELD_ROWS = store_lanes * rows_per_step;
using HeldRow = Cells[PACKS][WARP];

// The warp that computes also stores, and no lane reads what another holds.
struct Outlet {
    Matrix matrix;
    HeldRow* held;
    int lane, delay;
    unsigned stored_steps, slope;  // The slope is (i + j) g at the patch's first cell.
    int* target;
    Patch due;

    __device__ __forceinline__ Outlet(const Matrix& matrix, HeldRow* held, int first_col)
        : matrix(matrix), held(held), lane(threadIdx.x % WARP) {
        delay = store_lanes > 1 ? store_lanes - lane % store_lanes : 0;
        stored_steps = first_col < matrix.cols ? (matrix.rows + rows_per_step - 1) / rows_per_step : 0;
        slope = unsigned(first_col - lane * rows_per_step) * matrix.penalty;
        target = matrix.score + first_col - (long long)(lane + delay) * rows_per_step * matrix.pitch;
    }

    __device__ __forceinline__ Cells& slot(int step, int r, int p) const {
        return held[(step & (store_lanes - 1)) * rows_per_step + r][p][lane];
    }

    __device__ __forceinline__ void begin_step(int step) {
        if (store_lanes == 1) return;
#pragma unroll
        for (int r = 0; r < rows_per_step; ++r)
#pragma unroll
            for (int p = 0; p < PACKS; ++p) due.packs[r][p] = slot(step - delay, r, p);
    }

    __device__ __forceinline__ void end_step(int step, int, const Patch& patch) {
        const bool inside = unsigned(step - lane - delay) < stored_steps;
#pragma unroll
        for (int r = 0; r < rows_per_step; ++r, target += matrix.pitch)
#pragma unroll
            for (int p = 0; p < PACKS; ++p) {
                Cells scores = patch.packs[r][p];
#pragma unroll
                for (int c = 0; c < PACKED; ++c) scores[c] -= slope + unsigned(r + p * PACKED + c) * matrix.penalty;
                (store_lanes > 1 ? slot(step, r, p) : due.packs[r][p]) = scores;
                if (inside) store_pack(target + p * PACKED, due.packs[r][p]);
            }
        slope += unsigned(rows_per_step) * matrix.penalty;
    }

    __device__ __forceinline__ void end_handoff() const {}
};

#else

// A block's first warp computes, and the others store. That takes half of the instructions off the chain of steps.
constexpr int WARPS_PER_STRIP = block_size_x / WARP;
// A ring of whole handoffs: one being written, one being stored, and those that the first lanes of a group still need.
constexpr int HELD_ROWS = handoff_rows * (2 + (store_lanes - 2 + STEPS_PER_HANDOFF) / STEPS_PER_HANDOFF);
// The padding puts a lane's packs on different banks, since neighbouring storers read them at once.
using HeldRow = Cells[PACKS][WARP + 8 / PACKS % 8];

// The warps of a block meet here from different places in the code, which __syncthreads() does not promise to allow.
__device__ __forceinline__ void meet_strip() {
#ifdef __CUDA_ARCH__
    asm volatile("barrier.sync 1, %0;" ::"n"(block_size_x) : "memory");
#else
    __syncthreads();
#endif
}

struct Outlet {
    HeldRow* held;
    int first_row = 0;

    __device__ __forceinline__ Outlet(const Matrix&, HeldRow* held, int) : held(held) {}

    __device__ __forceinline__ void begin_step(int) const {}

    __device__ __forceinline__ void end_step(int, int turn, const Patch& patch) const {
#pragma unroll
        for (int r = 0; r < rows_per_step; ++r)
#pragma unroll
            for (int p = 0; p < PACKS; ++p)
                held[first_row + turn * rows_per_step + r][p][threadIdx.x] = patch.packs[r][p];
    }

    __device__ __forceinline__ void end_handoff() {
        first_row = first_row + handoff_rows == HELD_ROWS ? 0 : first_row + handoff_rows;
        meet_strip();
    }
};

// The compiler would branch around a plain store, and wait for each row's load from shared memory in turn.
__device__ __forceinline__ void store_if(bool wanted, int* target, const Cells& cells) {
#if defined(__CUDA_ARCH__) && cols_per_thread >= 4
    asm volatile(PTX_IF_FIRST("st.global.v4.s32 [%1], {%2, %3, %4, %5};")::"r"(int(wanted)), "l"(target),
                 "r"(cells[0]), "r"(cells[1]), "r"(cells[2]), "r"(cells[3]));
#else
    if (wanted) store_pack(target, cells);
#endif
}

// Stores each handoff's rows while the next are computed. Neighbouring threads take neighbouring packs of a row.
__device__ __forceinline__ void store_handoffs(const Matrix& matrix, const HeldRow* held, int left, int steps) {
    constexpr int STORERS = WARPS_PER_STRIP - 1, ROWS_EACH = (handoff_rows + STORERS - 1) / STORERS;
    constexpr int ROWS_AT_ONCE = ROWS_EACH < 4 ? ROWS_EACH : 4;
    const int storer = threadIdx.x / WARP - 1;
#pragma unroll 1
    for (int base = 0, first_row = 0; base < steps; base += STEPS_PER_HANDOFF) {
        meet_strip();
#pragma unroll 1
        for (int own = storer; own < handoff_rows; own += ROWS_AT_ONCE * STORERS) {
#pragma unroll
            for (int part = 0; part < PACKS; ++part) {
                const int pack = part * WARP + threadIdx.x % WARP, lane = pack / PACKS, last = lane | (store_lanes - 1);
                const int top = (base - last) * rows_per_step + own, col = left + pack * PACKED;
                const unsigned stored_rows = col < matrix.cols ? matrix.rows : 0;
                int* target = matrix.score + (long long)top * matrix.pitch + col;
                Cells cells[ROWS_AT_ONCE];
#pragma unroll
                for (int turn = 0; turn < ROWS_AT_ONCE; ++turn) {
                    // A turn past the handoff's end reads its last row again, and stores nothing.
                    const int newest = first_row + min(own + turn * STORERS, handoff_rows - 1);
                    const int at = newest - (last - lane) * rows_per_step;
                    cells[turn] = held[at < 0 ? at + HELD_ROWS : at][pack % PACKS][lane];
                }
#pragma unroll
                for (int turn = 0; turn < ROWS_AT_ONCE; ++turn, target += STORERS * (long long)matrix.pitch) {
                    const int row = top + turn * STORERS;
                    store_if(own + turn * STORERS < handoff_rows & unsigned(row) < stored_rows, target,
                             matrix.scores(cells[turn], row, col));
                }
            }
        }
        first_row = first_row + handoff_rows == HELD_ROWS ? 0 : first_row + handoff_rows;
    }
}

#endif
