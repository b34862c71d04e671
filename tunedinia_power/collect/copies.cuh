// Copies between global and shared memory that bypass the registers. Shared addresses are 32-bit offsets.
#pragma once

__device__ __forceinline__ void copy_16_bytes(unsigned target, const void* source) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source) : "memory");
}

__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int PENDING>
__device__ __forceinline__ void await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Bulk copies and wgmma see what a thread wrote to shared memory only after this.
__device__ __forceinline__ void publish_shared_writes() {
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async;" ::: "memory");
#endif
}

#if __CUDA_ARCH__ >= 900
// For one arrival a phase.
__device__ __forceinline__ void make_barrier(unsigned barrier) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
}

// The phase ends when this many bytes have come.
__device__ __forceinline__ void expect_bytes(unsigned barrier, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

__device__ __forceinline__ void read_bulk(unsigned target, const void* source, unsigned bytes, unsigned barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(target),
                 "l"(source), "r"(bytes), "r"(barrier)
                 : "memory");
}

// Returns when the source may be overwritten.
__device__ __forceinline__ void write_bulk(void* target, unsigned source, unsigned bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;\n"
                 "cp.async.bulk.commit_group;\ncp.async.bulk.wait_group.read 0;" ::"l"(target), "r"(source), "r"(bytes)
                 : "memory");
}

__device__ __forceinline__ bool has_ended(unsigned barrier, unsigned parity) {
    unsigned ended;
    asm volatile("{\n.reg .pred ended;\nmbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
                 "selp.u32 %0, 1, 0, ended;\n}"
                 : "=r"(ended)
                 : "r"(barrier), "r"(parity)
                 : "memory");
    return ended;
}

// After about two seconds it faults the kernel, which frees the GPU. A try has no fixed length, so the clock decides.
__device__ __forceinline__ void await_phase(unsigned barrier, unsigned parity) {
    const long long start = clock64();
    while (!has_ended(barrier, parity)) {
        if (clock64() - start > 1ll << 32) __trap();
    }
}
#endif
