/* Tuned parameters for streamcluster. Do not edit: written by tunedinia-power. */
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
#if defined keep_distances && keep_distances + 0 != 1
#error "keep_distances already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined lookahead && lookahead + 0 != 32
#error "lookahead already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rounds_by && rounds_by + 0 != 2
#error "rounds_by already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 512
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined points_per_thread && points_per_thread + 0 != 4
#error "points_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined candidates_per_pass && candidates_per_pass + 0 != 36
#error "candidates_per_pass already has another value: export this header with --prefix, or use --format hpp"
#endif
#elif defined(TARGET_NVIDIA_H200)
#if defined keep_distances && keep_distances + 0 != 1
#error "keep_distances already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined lookahead && lookahead + 0 != 32
#error "lookahead already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rounds_by && rounds_by + 0 != 2
#error "rounds_by already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 512
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined points_per_thread && points_per_thread + 0 != 4
#error "points_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined candidates_per_pass && candidates_per_pass + 0 != 12
#error "candidates_per_pass already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined keep_distances && keep_distances + 0 != 1
#error "keep_distances already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined lookahead && lookahead + 0 != 32
#error "lookahead already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rounds_by && rounds_by + 0 != 2
#error "rounds_by already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 512
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined points_per_thread && points_per_thread + 0 != 4
#error "points_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined candidates_per_pass && candidates_per_pass + 0 != 36
#error "candidates_per_pass already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define keep_distances 1
#define lookahead 32
#define rounds_by 2
#define block_size_x 512
#define points_per_thread 4
#define candidates_per_pass 36
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 65536x256: 0.246 J */

#elif defined TARGET_NVIDIA_H200
#define keep_distances 1
#define lookahead 32
#define rounds_by 2
#define block_size_x 512
#define points_per_thread 4
#define candidates_per_pass 12
/* Chosen for the lowest energy on: */
/*   NVIDIA H200, size 65536x256: 0.2401 J */

#else /* default configuration */
#define keep_distances 1
#define lookahead 32
#define rounds_by 2
#define block_size_x 512
#define points_per_thread 4
#define candidates_per_pass 36
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 65536x256: 0.246 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
