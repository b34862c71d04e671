// A store that is surely one instruction. In some loops the compiler splits store_pack's into one for each element.
#pragma once
#include "common.cuh"

template <int N, typename T>
__device__ __forceinline__ void store_wide(T* address, const Pack<T, N>& pack) {
#ifdef __CUDA_ARCH__
    static_assert(sizeof(T) == 4, "it moves words");
    if constexpr (N == 4) return __stwb(reinterpret_cast<int4*>(address), reinterpret_cast<const int4&>(pack));
    if constexpr (N == 2) return __stwb(reinterpret_cast<int2*>(address), reinterpret_cast<const int2&>(pack));
#endif
    store_pack(address, pack);
}
