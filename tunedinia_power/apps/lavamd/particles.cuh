// What lavaMD's two kernels share.
#pragma once
#include "exponential.cuh"

// A scalar and then a vector: v and p, or a potential and a force.
using Four = Pack<double, 4>;

constexpr int UNROLLED = loop_unroll;
constexpr double HALF = 0.5 * EXPONENT_SCALE;

// A box's first particle. `side` is the number of boxes along an axis.
__device__ __forceinline__ size_t first_of(int x, int y, int z, int side) {
    return ((size_t(z) * side + y) * side + x) * PARTICLES;
}

// Since p_i is the same in every term, it can wait until the end: factored sums are of e and of e p_j.
__device__ __forceinline__ Four from_factored(Four sums, const Four& r) {
#pragma unroll
    for (int axis = 1; axis < 4; ++axis) sums[axis] = 2 * fma(r[axis], sums[0], -sums[axis]);
#pragma unroll
    for (int part = 0; part < 4; ++part) sums[part] *= ExpTable::left_out(-HALF * r[0]);
    return sums;
}
