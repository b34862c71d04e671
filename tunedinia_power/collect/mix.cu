// A loop that loads chosen units of the chip. Each macro says how many operations of one kind a turn holds.
// Power depends on how many bits flip, so every chain of values stays bounded and keeps changing.
// CONTENDERS neighbouring threads aim their atomics at one word, and the whole grid at COUNTERS words unless that is 0.
#include "halves.cuh"

constexpr int CHAINS = 4;
constexpr int TILE = 2048;

struct __align__(4 * WORDS) Words {
    float word[WORDS];
};

__device__ __forceinline__ unsigned scramble(unsigned value) {
    value *= 0x9E3779B1u;
    return (value ^ value >> 15) * 0x85EBCA77u >> 4;
}

// Two multiply-adds that turn (x, y) along an ellipse.
template <typename T>
__device__ __forceinline__ void rotate(T& x, T& y, T angle) {
    x += angle * y;
    y -= angle * x;
}

// Two additions that come back to their start every sixth time.
template <typename T>
__device__ __forceinline__ void shear(T& x, T& y) {
    x += y;
    y -= x;
}

#define TIMES(count) _Pragma("unroll") for (int i = 0, c = 0; i < (count); ++i, c = i % CHAINS)

// `mask` + 1 is the number of elements in play, a power of two: Words of `in` and `out`, or texels along a side.
extern "C" __global__ void __launch_bounds__(1024)
    mix(const float* __restrict__ in, float* __restrict__ out, unsigned long long image, unsigned mask, int turns) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
    const float seed = in[thread % TILE], angle = 0.3f + 0.2f * seed * seed;
    const double wide_angle = angle / 1.1;
    float x[CHAINS], y[CHAINS], special[CHAINS], loaded[CHAINS];
    double wide_x[CHAINS], wide_y[CHAINS];
    unsigned left[CHAINS], right[CHAINS];
    TIMES(CHAINS) {
        wide_x[c] = x[c] = special[c] = loaded[c] = seed + 0.37f * c;
        wide_y[c] = y[c] = angle - 0.21f * c;
        left[c] = scramble(thread + c);
        right[c] = scramble(left[c]) | 1;
    }
#if HALF_FMAS
    using Halves = Pair<BFLOAT>;
    const Halves forth = Halves::of(angle, 0.9f * angle), back = Halves::of(-angle, -0.9f * angle);
    Halves narrow_x[CHAINS], narrow_y[CHAINS];
    TIMES(CHAINS) narrow_x[c] = Halves::of(x[c], y[c]), narrow_y[c] = Halves::of(y[c], -x[c]);
#endif
#if SHARED_READS || SHARED_WRITES || SHARED_ATOMICS
    __shared__ float tile[TILE];
    for (unsigned slot = threadIdx.x; slot < TILE; slot += blockDim.x) tile[slot] = in[slot];
    __syncthreads();
    unsigned slot = threadIdx.x / CONTENDERS * BANK_STRIDE;
#endif
    unsigned position = thread;
    auto next_position = [&] {
        position += threads;
        return (SCATTERED ? scramble(position) : position) & mask;
    };

#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
        TIMES(READS) {
            const Words words = reinterpret_cast<const Words*>(in)[next_position()];
            for (int w = 0; w < WORDS; ++w) loaded[c] += words.word[w];
        }
        TIMES(FP32_FMAS / 2) rotate(x[c], y[c], angle);
        TIMES(FP32_ADDS / 2) shear(x[c], y[c]);
        TIMES(FP64_FMAS / 2) rotate(wide_x[c], wide_y[c], wide_angle);
        TIMES(FP64_ADDS / 2) shear(wide_x[c], wide_y[c]);
#if HALF_FMAS
        TIMES(HALF_FMAS / 2) {
            narrow_x[c] = forth.times_plus(narrow_y[c], narrow_x[c]);
            narrow_y[c] = back.times_plus(narrow_x[c], narrow_y[c]);
        }
#endif
        TIMES(INTEGER_MULTIPLIES) left[c] = left[c] * (left[c] | 1) + right[c];
        TIMES(INTEGER_LOGIC / 3) {
            left[c] += right[c];
            right[c] = (right[c] << 7 | right[c] >> 25) ^ left[c];
        }
        TIMES(SINES) special[c] = __sinf(2.9f * special[c] + angle);
        TIMES(ROOTS) special[c] = rsqrtf(special[c] * special[c] + 0.01f) - 1.3f;
        TIMES(DIVISIONS) special[c] = angle - 1.0f / (special[c] * special[c] + 0.2f) + 1.0f;
        TIMES(SHUFFLES) loaded[c] = __shfl_xor_sync(0xffffffffu, loaded[c], 1 + i % 31);
#if SHARED_READS || SHARED_WRITES || SHARED_ATOMICS
        // Threads race for the tile's words. Only the traffic matters, not who wins.
        slot = (slot + 32) % (TILE / 2);
        TIMES(SHARED_READS) loaded[c] += static_cast<volatile float*>(tile)[slot + 32 * i];
        TIMES(SHARED_WRITES) static_cast<volatile float*>(tile)[slot + 32 * i] = x[c];
        TIMES(SHARED_ATOMICS) atomicAdd(reinterpret_cast<unsigned*>(tile) + slot + 32 * i, left[c]);
#endif
        TIMES(BARRIERS) __syncthreads();
#ifdef __CUDA_ARCH__
        TIMES(TEXTURE_READS) {
            position += threads;
            const unsigned texel = SCATTERED ? scramble(position) : position;
            loaded[c] += tex2D<float>(image, (texel & mask) + 0.3f, (texel >> __popc(mask) & mask) + 0.7f);
        }
#endif
        TIMES(GLOBAL_ATOMICS) {
            const unsigned place = next_position() / CONTENDERS;
            const unsigned before = atomicAdd(reinterpret_cast<unsigned*>(out) + (COUNTERS ? place % COUNTERS : place), left[c]);
            if (FETCHING) right[c] ^= before;
        }
        TIMES(WRITES) {
            Words words;
            for (int w = 0; w < WORDS; ++w) words.word[w] = x[(c + w) % CHAINS] + loaded[c];
            // Beside reads, a write goes where its read came from, so that both cover all their elements.
            reinterpret_cast<Words*>(out)[READS ? (position - i * threads) & mask : next_position()] = words;
        }
    }

    float sum = 0;
    TIMES(CHAINS) {
        sum += loaded[c];
        if (FP32_FMAS || FP32_ADDS) sum += x[c] + y[c];
        if (FP64_FMAS || FP64_ADDS) sum += float(wide_x[c] + wide_y[c]);
        if (INTEGER_MULTIPLIES || INTEGER_LOGIC || FETCHING) sum += float(left[c] ^ right[c]);
        if (SINES || ROOTS || DIVISIONS) sum += special[c];
#if HALF_FMAS
        sum += float(narrow_x[c].bits ^ narrow_y[c].bits);
#endif
    }
    out[thread] = sum;
}
