// Pair by pair. A block's threads form teams: each holds all the box's particles, and takes its share of the others.
#pragma once
#include "particles.cuh"

constexpr int TEAM = PARTICLES / particles_per_thread;
constexpr int TEAMS = block_size / TEAM;
constexpr int STAGED = staged_boxes * PARTICLES;

#if summation == 1

struct Other {
    Four place, weights;
};

__device__ __forceinline__ Four as_own(const Four& r) {
    return {ExpTable::bias_of(-HALF * r[0]), HALF * r[1], HALF * r[2], HALF * r[3]};
}

__device__ __forceinline__ Other as_other(const Four& r, double q) {
    return {{-HALF * r[0], r[1], r[2], r[3]}, {q, q * r[1], q * r[2], q * r[3]}};
}

__device__ __forceinline__ void add_pair(Four& sums, const Four& own, const Other& other, const ExpTable& table) {
    double exponent = other.place[0];
#pragma unroll
    for (int axis = 1; axis < 4; ++axis) exponent = fma(own[axis], other.place[axis], exponent);
    const double strength = table.exponential(exponent, own[0]);
#pragma unroll
    for (int part = 0; part < 4; ++part) sums[part] = fma(strength, other.weights[part], sums[part]);
}

__device__ __forceinline__ Four finished(const Four& sums, const Four& r) { return from_factored(sums, r); }

#else

struct Other {
    Four place;
    double charge;
};

__device__ __forceinline__ Four as_own(const Four& r) { return r; }
__device__ __forceinline__ Other as_other(const Four& r, double q) { return {r, q}; }
__device__ __forceinline__ Four finished(const Four& sums, const Four&) { return sums; }

__device__ __forceinline__ void add_pair(Four& sums, const Four& own, const Other& other, const ExpTable& table) {
    const Four& place = other.place;
    const double separation = own[0] + place[0] - (own[1] * place[1] + own[2] * place[2] + own[3] * place[3]);
    const double term = other.charge * table.exponential(-HALF * separation);
    sums[0] += term;
#pragma unroll
    for (int axis = 1; axis < 4; ++axis) sums[axis] += 2 * term * (own[axis] - place[axis]);
}

#endif

extern "C" __global__ void __launch_bounds__(block_size)
    lavamd_forces(const Four* __restrict__ r, const double* __restrict__ q, Four* __restrict__ f, int side) {
    ExpTable& table = *reinterpret_cast<ExpTable*>(dynamic_shared);
    __shared__ Other others[STAGED];
    const int x = blockIdx.x, y = blockIdx.y, z = blockIdx.z;
    const size_t home = first_of(x, y, z, side);
    const int team = threadIdx.x / TEAM, member = threadIdx.x % TEAM;
    table.fill();

    Four own[particles_per_thread], sums[particles_per_thread] = {};
#pragma unroll
    for (int i = 0; i < particles_per_thread; ++i) own[i] = as_own(r[home + i * TEAM + member]);

    // Boxes that are adjacent along x are adjacent in memory too.
    for (int near_z = max(z - 1, 0); near_z < min(z + 2, side); ++near_z) {
        for (int near_y = max(y - 1, 0); near_y < min(y + 2, side); ++near_y) {
            for (int near_x = max(x - 1, 0); near_x < min(x + 2, side); near_x += staged_boxes) {
                const size_t first = first_of(near_x, near_y, near_z, side);
                const int count = min(staged_boxes, min(x + 2, side) - near_x) * PARTICLES;
                for (int j = threadIdx.x; j < count; j += block_size) others[j] = as_other(r[first + j], q[first + j]);
                __syncthreads();
#pragma unroll UNROLLED
                for (int j = team < TEAMS ? team : count; j < count; j += TEAMS) {
                    const Other other = others[j];
#pragma unroll
                    for (int i = 0; i < particles_per_thread; ++i) add_pair(sums[i], own[i], other, table);
                }
                __syncthreads();
            }
        }
    }

    // The teams add up in turn, so the result is the same in every run.
    Four* const totals = reinterpret_cast<Four*>(others);
#pragma unroll 1
    for (int turn = 0; turn < TEAMS; ++turn) {
        if (turn > 0) __syncthreads();
        if (team != turn) continue;
#pragma unroll
        for (int i = 0; i < particles_per_thread; ++i) {
            const int particle = i * TEAM + member;
#pragma unroll
            for (int part = 0; part < 4; ++part)
                if (turn > 0) sums[i][part] += totals[particle][part];
            if (turn + 1 < TEAMS) totals[particle] = sums[i];
            else f[home + particle] = finished(sums[i], r[home + particle]);
        }
    }
}
