// exp in float64, by the library or from a table.
#pragma once
#include "../common.cuh"

#if exp_table == 0

// What a caller multiplies its exponent by. It can do so once for a particle, rather than once for a pair.
constexpr double EXPONENT_SCALE = 1;

struct ExpTable {
    __device__ __forceinline__ void fill() {}
    static __device__ __forceinline__ double bias_of(double offset) { return offset; }
    static __device__ __forceinline__ double left_out(double) { return 1; }
    __device__ __forceinline__ double exponential(double scaled) const { return exp(scaled); }
    __device__ __forceinline__ double exponential(double scaled, double bias) const { return exp(scaled + bias); }
};

#else

constexpr double LN2 = 0.693147180559945309417;
constexpr double EXPONENT_SCALE = exp_table / LN2;

// With scaled = whole + rest, the result is 2^(whole / exp_table) from the table, times a short series in the rest.
struct ExpTable {
    // Each lane of a half-warp has a copy in banks of its own.
    static constexpr int COPIES = WARP / 2;
    // The least for which the series errs by under 3e-15.
    static constexpr int DEGREE = exp_table >= 512 ? 3 : exp_table >= 128 ? 4 : exp_table >= 32 ? 5 : 6;
    // What a step through the table adds to a double's high word, in which a factor of two is 2^20.
    static constexpr int HIGH_PER_STEP = (1 << 20) / exp_table;
    // Adding 1.5 * 2^52 leaves the nearest integer in the low word.
    static constexpr double ROUNDER = 6755399441055744.0;
    double entries[exp_table][COPIES];

    // Entries lack their own steps, so that one multiply-add later puts in both those and the power of two.
    __device__ __forceinline__ void fill() {
        for (int step = threadIdx.x; step < exp_table; step += blockDim.x) {
            const double entry = add_steps(exp2(double(step) / exp_table), -step);
            for (int copy = 0; copy < COPIES; ++copy) entries[step][(copy + step) % COPIES] = entry;
        }
    }

    // An offset that many exponents share costs nothing: its whole steps go in with the rounding, as `bias`, and the
    // caller multiplies the sum of the results by the factor that this leaves out.
    static __device__ __forceinline__ double bias_of(double offset) { return ROUNDER + offset; }
    static __device__ __forceinline__ double left_out(double offset) {
        return series<0>(offset - (bias_of(offset) - ROUNDER), 1.0);
    }

    // The whole steps must fit 32 bits, and the result must not overflow. What would underflow gives about 1e-307.
    __device__ __forceinline__ double exponential(double scaled, double bias = ROUNDER) const {
        const double shifted = scaled + bias, rest = scaled - (shifted - bias);
        const int whole = max(__double2loint(shifted), -1020 * exp_table);
        return add_steps(entry(whole & (exp_table - 1)), whole) * series<0>(rest, 1.0);
    }

    __device__ __forceinline__ double entry(int step) const {
        const double* const own_copy = &entries[0][threadIdx.x % COPIES];
#ifdef __CUDA_ARCH__
        // Left to itself, the compiler spends one more instruction on this address.
        unsigned address = __cvta_generic_to_shared(own_copy);
        asm("mad.lo.u32 %0, %1, %2, %0;" : "+r"(address) : "r"(step), "n"(unsigned(sizeof entries[0])));
        return *static_cast<const double*>(__cvta_shared_to_generic(address));
#else
        return own_copy[step * COPIES];
#endif
    }

    static __device__ __forceinline__ double add_steps(double value, int steps) {
        return __hiloint2double(__double2hiint(value) + steps * HIGH_PER_STEP, __double2loint(value));
    }

    template <int POWER>
    static __device__ __forceinline__ double series(double rest, double coefficient) {
        // A slightly larger square term stands in for the missing fourth power, which cuts the cubic's error sixfold.
        constexpr double REACH = 0.5 / EXPONENT_SCALE;
        constexpr double TUNED = DEGREE == 3 && POWER == 2 ? 1 + 0.83 * REACH * REACH / 12 : 1;
        if constexpr (POWER == DEGREE) {
            return coefficient;
        } else {
            const double higher = series<POWER + 1>(rest, coefficient / (EXPONENT_SCALE * (POWER + 1)));
            return fma(higher, rest, TUNED * coefficient);
        }
    }
};

#endif
