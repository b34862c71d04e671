/* Tuned parameters for nw. Do not edit: written by tunedinia-power. */
/* Header format 1. Compile with -DTARGET_<device> or -DTARGET_GPU=<device>. */
#pragma once
#ifndef kernel_tuner /* while tuning, Kernel Tuner defines the parameters */

#ifdef TARGET_GPU /* turn -DTARGET_GPU=<device> into TARGET_<device> */
#define TUNEDINIA_SECOND(first, second, ...) second
#define TUNEDINIA_SPLIT(...) TUNEDINIA_SECOND(__VA_ARGS__)
#define TUNEDINIA_PASTE(name) TUNEDINIA_SPLIT(TUNEDINIA_IS_##name(), 0, ~)
#define TUNEDINIA_NUMBER(name) TUNEDINIA_PASTE(name)
#define TUNEDINIA_IS_NVIDIA_H100_80GB_HBM3() ~, 1
#if TUNEDINIA_NUMBER(TARGET_GPU) == 0
#pragma message("TARGET_GPU is none of the tuned devices: NVIDIA_H100_80GB_HBM3")
#elif TUNEDINIA_NUMBER(TARGET_GPU) == 1 && !defined TARGET_NVIDIA_H100_80GB_HBM3
#define TARGET_NVIDIA_H100_80GB_HBM3 1
#endif
#undef TUNEDINIA_SECOND
#undef TUNEDINIA_SPLIT
#undef TUNEDINIA_PASTE
#undef TUNEDINIA_NUMBER
#undef TUNEDINIA_IS_NVIDIA_H100_80GB_HBM3
#endif

/* Refuse to change a macro that another header has set. */
#if defined(TARGET_NVIDIA_H100_80GB_HBM3)
#if defined wavefront && wavefront + 0 != 2
#error "wavefront already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 128
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_thread && cols_per_thread + 0 != 8
#error "cols_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_step && rows_per_step + 0 != 2
#error "rows_per_step already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined store_lanes && store_lanes + 0 != 8
#error "store_lanes already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined handoff_rows && handoff_rows + 0 != 32
#error "handoff_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined three_way_max && three_way_max + 0 != 0
#error "three_way_max already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined wavefront && wavefront + 0 != 2
#error "wavefront already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 128
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_thread && cols_per_thread + 0 != 8
#error "cols_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_step && rows_per_step + 0 != 2
#error "rows_per_step already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined store_lanes && store_lanes + 0 != 8
#error "store_lanes already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined handoff_rows && handoff_rows + 0 != 32
#error "handoff_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined three_way_max && three_way_max + 0 != 0
#error "three_way_max already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define wavefront 2
#define block_size_x 128
#define cols_per_thread 8
#define rows_per_step 2
#define store_lanes 8
#define handoff_rows 32
#define three_way_max 0
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 16384x16384: 0.2741 J */

#else /* default configuration */
#define wavefront 2
#define block_size_x 128
#define cols_per_thread 8
#define rows_per_step 2
#define store_lanes 8
#define handoff_rows 32
#define three_way_max 0
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 16384x16384: 0.2741 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
