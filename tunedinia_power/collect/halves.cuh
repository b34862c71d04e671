// Arithmetic on two 16-bit numbers in a word, without the toolkit's headers.
#pragma once

template <bool IS_BFLOAT>
struct Pair {
    unsigned bits;

    __device__ __forceinline__ static Pair of(float low, float high) {
        Pair pair;
        if constexpr (IS_BFLOAT) {
            asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair.bits) : "f"(high), "f"(low));
        } else {
            asm("{\n.reg .f16 low, high;\ncvt.rn.f16.f32 low, %1;\ncvt.rn.f16.f32 high, %2;\nmov.b32 %0, {low, high};\n}"
                : "=r"(pair.bits)
                : "f"(low), "f"(high));
        }
        return pair;
    }

    __device__ __forceinline__ Pair times_plus(Pair factor, Pair addend) const {
        Pair pair;
        if constexpr (IS_BFLOAT) {
            asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair.bits) : "r"(bits), "r"(factor.bits), "r"(addend.bits));
        } else {
            asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(pair.bits) : "r"(bits), "r"(factor.bits), "r"(addend.bits));
        }
        return pair;
    }
};
