// A way to overrule the compiler's last stage, which sees through `asm volatile`.
#pragma once
#include "common.cuh"

// The same value, of which the compiler knows nothing: neither its range, nor how to work it out again to save a register.
// All lanes of the warp call it together.
__device__ __forceinline__ int opaque(int value) {
    return __shfl_xor_sync(ALL_LANES, __shfl_xor_sync(ALL_LANES, value, 1), 1);
}
