// Small kernels on 16-bit numbers, in the form of those in patterns.cu. `in` holds 2 × `side` × `side` pairs of them.
#include "halves.cuh"
#define FORMAT 0
#include "tensor.cuh"

#define PATTERN(name)                                   \
    extern "C" __global__ void __launch_bounds__(1024) name( \
        const unsigned* __restrict__ in, unsigned* __restrict__ out, unsigned long long image, int side)

using Halves = Pair<false>;
using Bfloats = Pair<true>;

PATTERN(activation_series) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const Halves x{in[i]};
    Halves sum = x;
#pragma unroll
    for (int degree = 1; degree <= 24; ++degree) sum = sum.times_plus(x, Halves::of(1.0f / degree, 1.0f / degree));
    out[i] = sum.bits;
}

// Any grid.
PATTERN(activation_residual) {
    const int count = side * side;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        out[i] = Bfloats{in[i]}.times_plus(Bfloats::of(0.7f, 0.7f), Bfloats{in[count + i]}).bits;
    }
}

// A product of 8 × `side` rows and `side` columns. Each warp makes 16 × 16 elements, as with nvcuda::wmma.
PATTERN(fragment_product) {
    const int warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32, across = side / 16, width = 2 * side;
    const unsigned* rows = in + warp / across * 16 * side;
    const unsigned* columns = in + (8 * side + warp % across * 16) * side;
    float sums[8] = {};
    for (int k = 0; k < side; k += 8) {
        asm volatile("{\n.reg .b32 a<8>, b<8>;\n"
                     "wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {a0, a1, a2, a3, a4, a5, a6, a7}, [%8], %10;\n"
                     "wmma.load.b.sync.aligned.col.m16n16k16.global.f16 {b0, b1, b2, b3, b4, b5, b6, b7}, [%9], %10;\n"
                     "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, "
                     "{a0, a1, a2, a3, a4, a5, a6, a7}, {b0, b1, b2, b3, b4, b5, b6, b7}, "
                     "{%0, %1, %2, %3, %4, %5, %6, %7};\n}"
                     : FOUR(sums, 0), FOUR(sums, 4)
                     : "l"(rows + k), "l"(columns + k), "r"(width));
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) out[warp * 256 + 32 * i + threadIdx.x % 32] = __float_as_uint(sums[i]);
}

// Each warp applies one small matrix to 16 × 8 numbers that stream by.
PATTERN(fragment_transform) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const uint4 weights = reinterpret_cast<const uint4*>(in)[threadIdx.x % 32];
    const uint2 values = reinterpret_cast<const uint2*>(in)[i];
    float sums[4] = {};
    warp_product(sums, weights, values.x, values.y);
    reinterpret_cast<uint2*>(out)[i] = {Halves::of(sums[0], sums[1]).bits, Halves::of(sums[2], sums[3]).bits};
}
