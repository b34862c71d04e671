// Rows on their way from global memory. They wait in shared memory, where they take no registers and the compiler
// cannot put their loads off. A lane reads only what it asked for itself, so there is no barrier.
#pragma once
#include "row_reader.cuh"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define COPIES_ASYNCHRONOUSLY
#endif

constexpr int BATCH_ROWS = prefetch_rows % 4 ? 2 : 4, BATCHES_AHEAD = prefetch_rows / BATCH_ROWS;
static_assert(prefetch_rows % BATCH_ROWS == 0, "rows are asked for in whole batches");
constexpr int QUEUED_ROWS = prefetch_rows + BATCH_ROWS;  // Of each field.

using Batch = Cells[BATCH_ROWS];

// A lane's cells in row `first + further` of shared memory. A constant `further` costs no instruction.
__device__ __forceinline__ Cells& shared_row(int first, int further) {
    Cells* cells = reinterpret_cast<Cells*>(dynamic_shared) + (first * block_size_x + int(threadIdx.x));
    return cells[further * block_size_x];
}

template <typename T>
__device__ __forceinline__ void start_copy(T& shared, const float* global) {
#ifdef COPIES_ASYNCHRONOUSLY
    const unsigned address = __cvta_generic_to_shared(&shared);
    if constexpr (sizeof(T) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(global), "n"(int(sizeof(T)))
                     : "memory");
#else
    shared = *reinterpret_cast<const T*>(global);
#endif
}

// A ring of batches for each field. While one batch is worked on, the place of the last one is filled again.
struct RowQueue {
    int filling = 0;

    __device__ __forceinline__ void request(int field, int row, const float* cells) const {
        start_copy(shared_row(filling, field * QUEUED_ROWS + row), cells);
    }

    // The reader's next batch of each field.
    template <int FIELDS>
    __device__ __forceinline__ void request(RowReader& reader, const float* const (&fields)[FIELDS]) const {
        size_t row_start[BATCH_ROWS];
#pragma unroll
        for (int row = 0; row < BATCH_ROWS; ++row, reader.advance()) row_start[row] = size_t(reader.row) * reader.pitch;
#pragma unroll
        for (int field = 0; field < FIELDS; ++field)
            if (reader.contiguous) {
#pragma unroll
                for (int row = 0; row < BATCH_ROWS; ++row)
                    request(field, row, fields[field] + row_start[row] + reader.col[0]);
            } else {
#pragma unroll
                for (int row = 0; row < BATCH_ROWS; ++row)
#pragma unroll
                    for (int c = 0; c < cols_per_thread; ++c)
                        start_copy(shared_row(filling, field * QUEUED_ROWS + row)[c],
                                   fields[field] + row_start[row] + reader.col[c]);
            }
    }

    // Ends the requests for a batch, and waits for the one that was asked for BATCHES_AHEAD before it.
    __device__ __forceinline__ void turn() {
#ifdef COPIES_ASYNCHRONOUSLY
        asm volatile("cp.async.commit_group;\ncp.async.wait_group %0;" ::"n"(BATCHES_AHEAD) : "memory");
#endif
        filling = filling + BATCH_ROWS == QUEUED_ROWS ? 0 : filling + BATCH_ROWS;
    }

    __device__ __forceinline__ Cells arrived(int field, int row) const {
        return shared_row(filling, field * QUEUED_ROWS + row);
    }
};
