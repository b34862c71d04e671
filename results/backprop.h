/* Tuned parameters for backprop. Do not edit: written by tunedinia-power. */
/* Header format 1. Compile with -DTARGET_<device> or -DTARGET_GPU=<device>. */
#pragma once
#ifndef kernel_tuner /* while tuning, Kernel Tuner defines the parameters */

#ifdef TARGET_GPU /* turn -DTARGET_GPU=<device> into TARGET_<device> */
#define TUNEDINIA_SECOND(first, second, ...) second
#define TUNEDINIA_SPLIT(...) TUNEDINIA_SECOND(__VA_ARGS__)
#define TUNEDINIA_PASTE(name) TUNEDINIA_SPLIT(TUNEDINIA_IS_##name(), 0, ~)
#define TUNEDINIA_NUMBER(name) TUNEDINIA_PASTE(name)
#define TUNEDINIA_IS_NVIDIA_H100_80GB_HBM3() ~, 1
#define TUNEDINIA_IS_NVIDIA_H200() ~, 2
#if TUNEDINIA_NUMBER(TARGET_GPU) == 0
#pragma message("TARGET_GPU is none of the tuned devices: NVIDIA_H100_80GB_HBM3, NVIDIA_H200")
#elif TUNEDINIA_NUMBER(TARGET_GPU) == 1 && !defined TARGET_NVIDIA_H100_80GB_HBM3
#define TARGET_NVIDIA_H100_80GB_HBM3 1
#elif TUNEDINIA_NUMBER(TARGET_GPU) == 2 && !defined TARGET_NVIDIA_H200
#define TARGET_NVIDIA_H200 1
#endif
#undef TUNEDINIA_SECOND
#undef TUNEDINIA_SPLIT
#undef TUNEDINIA_PASTE
#undef TUNEDINIA_NUMBER
#undef TUNEDINIA_IS_NVIDIA_H100_80GB_HBM3
#undef TUNEDINIA_IS_NVIDIA_H200
#endif

/* Refuse to change a macro that another header has set. */
#if defined(TARGET_NVIDIA_H100_80GB_HBM3)
#if defined fusion && fusion + 0 != 1
#error "fusion already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined vector_width && vector_width + 0 != 8
#error "vector_width already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_thread && rows_per_thread + 0 != 2
#error "rows_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 64
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined blocks_per_sm && blocks_per_sm + 0 != 6
#error "blocks_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined zigzag && zigzag + 0 != 1
#error "zigzag already has another value: export this header with --prefix, or use --format hpp"
#endif
#elif defined(TARGET_NVIDIA_H200)
#if defined fusion && fusion + 0 != 1
#error "fusion already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined vector_width && vector_width + 0 != 4
#error "vector_width already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_thread && rows_per_thread + 0 != 4
#error "rows_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 128
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined blocks_per_sm && blocks_per_sm + 0 != 4
#error "blocks_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined zigzag && zigzag + 0 != 1
#error "zigzag already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined fusion && fusion + 0 != 1
#error "fusion already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined vector_width && vector_width + 0 != 4
#error "vector_width already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_thread && rows_per_thread + 0 != 2
#error "rows_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 256
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined blocks_per_sm && blocks_per_sm + 0 != 2
#error "blocks_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined zigzag && zigzag + 0 != 1
#error "zigzag already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define fusion 1
#define vector_width 8
#define rows_per_thread 2
#define block_size 64
#define blocks_per_sm 6
#define zigzag 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 1048560x20: 0.8852 J */

#elif defined TARGET_NVIDIA_H200
#define fusion 1
#define vector_width 4
#define rows_per_thread 4
#define block_size 128
#define blocks_per_sm 4
#define zigzag 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H200, size 1048560x20: 0.794 J */

#else /* default configuration */
#define fusion 1
#define vector_width 4
#define rows_per_thread 2
#define block_size 256
#define blocks_per_sm 2
#define zigzag 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 1048560x20: 0.8941 J */
/*   NVIDIA H200, size 1048560x20: 0.8018 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
