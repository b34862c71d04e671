// Two ways to have a lane's next prefetch_rows rows on their way. `exchange` asks for a row and gives the one that was
// asked for prefetch_rows before it. `slot` counts rows, modulo prefetch_rows.
#pragma once

using Pixels = Pack<float, cols_per_thread>;

struct RowsInRegisters {
    Pixels coming[prefetch_rows];

    __device__ __forceinline__ void begin(int slot, const float* row) {
        coming[slot] = load_pack<cols_per_thread>(row);
    }

    __device__ __forceinline__ Pixels exchange(int slot, const float* row) {
        const Pixels arrived = coming[slot];
        begin(slot, row);
        return arrived;
    }
};

// In a long loop the compiler puts plain loads off until their rows are needed. It cannot do so with these copies.
// A lane reads only what it asked for itself, so there is no barrier.
struct RowsInSharedMemory {
    static constexpr int COPIED = cols_per_thread < 4 ? cols_per_thread : 4, HALF = prefetch_rows * block_size_x;
    int filling = 0;  // The start of one half of the ring. The other is being read.

    __device__ __forceinline__ Pixels& place(int half, int slot) const {
        return (reinterpret_cast<Pixels*>(dynamic_shared) + half + threadIdx.x)[slot * block_size_x];
    }

    __device__ __forceinline__ void begin(int slot, const float* row) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
        const unsigned shared = __cvta_generic_to_shared(&place(filling, slot));
        if constexpr (cols_per_thread == 4) {
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(row) : "memory");
        } else {
#pragma unroll
            for (int c = 0; c < cols_per_thread; c += COPIED)
                asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared + 4 * c), "l"(row + c),
                             "n"(4 * COPIED)
                             : "memory");
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
#else
        place(filling, slot) = load_pack<cols_per_thread>(row);
#endif
    }

    __device__ __forceinline__ Pixels exchange(int slot, const float* row) {
        if (slot == 0) filling = HALF - filling;
        begin(slot, row);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
        asm volatile("cp.async.wait_group %0;" ::"n"(prefetch_rows) : "memory");
#endif
        return place(HALF - filling, slot);
    }
};
