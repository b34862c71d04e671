/* Tuned parameters for gaussian. Do not edit: written by tunedinia-power. */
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
#if defined panel_width && panel_width + 0 != 128
#error "panel_width already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined strip_width && strip_width + 0 != 1
#error "strip_width already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 16
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_y && block_size_y + 0 != 8
#error "block_size_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_thread && rows_per_thread + 0 != 16
#error "rows_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_thread && cols_per_thread + 0 != 8
#error "cols_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined staged_pivots && staged_pivots + 0 != 16
#error "staged_pivots already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 0
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined one_launch && one_launch + 0 != 1
#error "one_launch already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined blocks_per_sm && blocks_per_sm + 0 != 2
#error "blocks_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined handoffs && handoffs + 0 != 8
#error "handoffs already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined stage_count && stage_count + 0 != 2
#error "stage_count already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined unroll_stage && unroll_stage + 0 != 1
#error "unroll_stage already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cell_order && cell_order + 0 != 1
#error "cell_order already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined panel_width && panel_width + 0 != 128
#error "panel_width already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined strip_width && strip_width + 0 != 1
#error "strip_width already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 16
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_y && block_size_y + 0 != 8
#error "block_size_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_thread && rows_per_thread + 0 != 16
#error "rows_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_thread && cols_per_thread + 0 != 8
#error "cols_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined staged_pivots && staged_pivots + 0 != 16
#error "staged_pivots already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 0
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined one_launch && one_launch + 0 != 1
#error "one_launch already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined blocks_per_sm && blocks_per_sm + 0 != 2
#error "blocks_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined handoffs && handoffs + 0 != 8
#error "handoffs already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined stage_count && stage_count + 0 != 2
#error "stage_count already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined unroll_stage && unroll_stage + 0 != 1
#error "unroll_stage already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cell_order && cell_order + 0 != 1
#error "cell_order already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define panel_width 128
#define strip_width 1
#define block_size_x 16
#define block_size_y 8
#define rows_per_thread 16
#define cols_per_thread 8
#define staged_pivots 16
#define overlap_launches 0
#define one_launch 1
#define blocks_per_sm 2
#define handoffs 8
#define stage_count 2
#define unroll_stage 1
#define cell_order 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 4096: 0.7533 J */

#else /* default configuration */
#define panel_width 128
#define strip_width 1
#define block_size_x 16
#define block_size_y 8
#define rows_per_thread 16
#define cols_per_thread 8
#define staged_pivots 16
#define overlap_launches 0
#define one_launch 1
#define blocks_per_sm 2
#define handoffs 8
#define stage_count 2
#define unroll_stage 1
#define cell_order 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 4096: 0.7533 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
