// The tensor cores' instructions, which have no C++ form without the toolkit's headers.
// FORMAT is that of the operands: 0 for half, 1 for bfloat16, 2 for TF32 and 3 for double, which only `mma` takes.
#pragma once

#if FORMAT == 0
#define DEPTH_AND_TYPES(layout) "k16" layout ".f32.f16.f16"
#elif FORMAT == 1
#define DEPTH_AND_TYPES(layout) "k16" layout ".f32.bf16.bf16"
#else
#define DEPTH_AND_TYPES(layout) "k8" layout ".f32.tf32.tf32"
#endif

#define FOUR(sums, i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SIXTEEN(sums, i) FOUR(sums, i), FOUR(sums, i + 4), FOUR(sums, i + 8), FOUR(sums, i + 12)

// A warp adds a product to 16 × 8 sums, or to 8 × 8 in double precision.
#if FORMAT == 3
using Sum = double;
__device__ __forceinline__ void warp_product(Sum* sums, const uint4& a, unsigned b_low, unsigned b_high) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sums[0]), "+d"(sums[1])
                 : "d"(__hiloint2double(a.y, a.x)), "d"(__hiloint2double(b_high, b_low)));
}
#else
using Sum = float;
__device__ __forceinline__ void warp_product(Sum* sums, const uint4& a, unsigned b_low, unsigned b_high) {
    asm volatile("mma.sync.aligned.m16n8" DEPTH_AND_TYPES(".row.col") ".f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : FOUR(sums, 0)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
}
#endif

// Four matrices of 8 rows. Each lane gives the shared address of one row of 16 bytes.
__device__ __forceinline__ uint4 load_matrices(unsigned row) {
    uint4 part;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part.x), "=r"(part.y), "=r"(part.z), "=r"(part.w)
                 : "r"(row)
                 : "memory");
    return part;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// A matrix in shared memory whose rows have 128 bytes, swizzled in groups of eight rows.
__device__ __forceinline__ unsigned long long matrix_at(unsigned address) {
    return 1ull << 62 | (1024ull >> 4) << 32 | 1ull << 16 | (address & 0x3FFFF) >> 4;
}

#define FIRST_32 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SECOND_32 \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define GROUP_PRODUCT(columns) "wgmma.mma_async.sync.aligned.m64n" #columns DEPTH_AND_TYPES("")
#if FORMAT == 2
#define NOT_TRANSPOSED ""
#else
#define NOT_TRANSPOSED ", 0"
#endif

// Four warps add a product to 64 × 128 sums, from two matrices in shared memory.
__device__ __forceinline__ void group_product(float* sums, unsigned a, unsigned b) {
    asm volatile(GROUP_PRODUCT(128) " {" FIRST_32 ", " SECOND_32 "}, %64, %65, 1, 1, 1" NOT_TRANSPOSED NOT_TRANSPOSED ";"
                 : SIXTEEN(sums, 0), SIXTEEN(sums, 16), SIXTEEN(sums, 32), SIXTEEN(sums, 48)
                 : "l"(matrix_at(a)), "l"(matrix_at(b))
                 : "memory");
}

// The same for 64 × 64 sums, with the first matrix in registers.
__device__ __forceinline__ void group_product(float* sums, const uint4& a, unsigned b) {
    asm volatile(GROUP_PRODUCT(64) " {" FIRST_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1" NOT_TRANSPOSED ";"
                 : SIXTEEN(sums, 0), SIXTEEN(sums, 16)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(matrix_at(b))
                 : "memory");
}

// Keeps the compiler from moving any use of the sums across this place.
template <int COUNT>
__device__ __forceinline__ void pin(float (&sums)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

template <int COUNT>
__device__ __forceinline__ void begin_group_products(float (&sums)[COUNT]) {
    pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

template <int COUNT>
__device__ __forceinline__ void finish_group_products(float (&sums)[COUNT]) {
    asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(sums);
}
#endif
