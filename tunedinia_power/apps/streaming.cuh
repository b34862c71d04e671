// Loads of data that is read once.
#pragma once
#include "common.cuh"

// As in streaming.py. Each hint lets the caches keep more of what is used again.
enum LoadHint { NO_HINT, EVICT_FIRST, SKIP_L1, SKIP_L1_AND_FETCH_AHEAD };

// Skipping L1 needs Ampere or later, and memory that the running kernel does not write.
template <int HINT>
__device__ __forceinline__ int4 load_four_words(const void* address) {
#if __CUDA_ARCH__ >= 800
    int4 words;
    if constexpr (HINT == SKIP_L1) {
        asm volatile("ld.global.nc.L1::no_allocate.v4.s32 {%0,%1,%2,%3}, [%4];"
                     : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                     : "l"(address));
        return words;
    } else if constexpr (HINT == SKIP_L1_AND_FETCH_AHEAD) {
        asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.s32 {%0,%1,%2,%3}, [%4];"
                     : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                     : "l"(address));
        return words;
    }
#endif
    return __ldcs(static_cast<const int4*>(address));
}

// A pack of under 16 bytes takes any hint as EVICT_FIRST.
template <int N, int HINT, typename T>
__device__ __forceinline__ Pack<T, N> load_once(const T* address) {
    using Result = Pack<T, N>;
    if constexpr (HINT == NO_HINT) {
        return load_pack<N>(address);
    } else if constexpr (sizeof(Result) == 16) {
        const int4 words = load_four_words<HINT>(address);
        return reinterpret_cast<const Result&>(words);
    } else if constexpr (sizeof(Result) == 8) {
        const int2 words = __ldcs(reinterpret_cast<const int2*>(address));
        return reinterpret_cast<const Result&>(words);
    } else {
        static_assert(N == 1, "a pack has 4, 8 or 16 bytes");
        return {__ldcs(address)};
    }
}
