/* Tuned parameters for leukocyte. Do not edit: written by tunedinia-power. */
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
#if defined imgvf_in_registers && imgvf_in_registers + 0 != 1
#error "imgvf_in_registers already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_threads && imgvf_threads + 0 != 320
#error "imgvf_threads already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_rows && imgvf_rows + 0 != 3
#error "imgvf_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_cols && imgvf_cols + 0 != 5
#error "imgvf_cols already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_heaviside && imgvf_heaviside + 0 != 2
#error "imgvf_heaviside already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_integer_sum && imgvf_integer_sum + 0 != 1
#error "imgvf_integer_sum already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_late_test && imgvf_late_test + 0 != 0
#error "imgvf_late_test already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_source && gicov_source + 0 != 1
#error "gicov_source already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_block_x && gicov_block_x + 0 != 32
#error "gicov_block_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_block_y && gicov_block_y + 0 != 4
#error "gicov_block_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_rows && gicov_rows + 0 != 4
#error "gicov_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_unroll && gicov_unroll + 0 != 1
#error "gicov_unroll already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined dilate_method && dilate_method + 0 != 2
#error "dilate_method already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined dilate_block_y && dilate_block_y + 0 != 8
#error "dilate_block_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined dilate_rows && dilate_rows + 0 != 8
#error "dilate_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#elif defined(TARGET_NVIDIA_H200)
#if defined imgvf_in_registers && imgvf_in_registers + 0 != 1
#error "imgvf_in_registers already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_threads && imgvf_threads + 0 != 320
#error "imgvf_threads already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_rows && imgvf_rows + 0 != 3
#error "imgvf_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_cols && imgvf_cols + 0 != 3
#error "imgvf_cols already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_heaviside && imgvf_heaviside + 0 != 2
#error "imgvf_heaviside already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_integer_sum && imgvf_integer_sum + 0 != 1
#error "imgvf_integer_sum already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_late_test && imgvf_late_test + 0 != 0
#error "imgvf_late_test already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_source && gicov_source + 0 != 1
#error "gicov_source already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_block_x && gicov_block_x + 0 != 32
#error "gicov_block_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_block_y && gicov_block_y + 0 != 8
#error "gicov_block_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_rows && gicov_rows + 0 != 4
#error "gicov_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_unroll && gicov_unroll + 0 != 3
#error "gicov_unroll already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined dilate_method && dilate_method + 0 != 2
#error "dilate_method already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined dilate_block_y && dilate_block_y + 0 != 16
#error "dilate_block_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined dilate_rows && dilate_rows + 0 != 4
#error "dilate_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined imgvf_in_registers && imgvf_in_registers + 0 != 1
#error "imgvf_in_registers already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_threads && imgvf_threads + 0 != 320
#error "imgvf_threads already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_rows && imgvf_rows + 0 != 3
#error "imgvf_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_cols && imgvf_cols + 0 != 5
#error "imgvf_cols already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_heaviside && imgvf_heaviside + 0 != 2
#error "imgvf_heaviside already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_integer_sum && imgvf_integer_sum + 0 != 1
#error "imgvf_integer_sum already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined imgvf_late_test && imgvf_late_test + 0 != 0
#error "imgvf_late_test already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_source && gicov_source + 0 != 1
#error "gicov_source already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_block_x && gicov_block_x + 0 != 32
#error "gicov_block_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_block_y && gicov_block_y + 0 != 4
#error "gicov_block_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_rows && gicov_rows + 0 != 4
#error "gicov_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined gicov_unroll && gicov_unroll + 0 != 1
#error "gicov_unroll already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined dilate_method && dilate_method + 0 != 2
#error "dilate_method already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined dilate_block_y && dilate_block_y + 0 != 8
#error "dilate_block_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined dilate_rows && dilate_rows + 0 != 8
#error "dilate_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define imgvf_in_registers 1
#define imgvf_threads 320
#define imgvf_rows 3
#define imgvf_cols 5
#define imgvf_heaviside 2
#define imgvf_integer_sum 1
#define imgvf_late_test 0
#define gicov_source 1
#define gicov_block_x 32
#define gicov_block_y 4
#define gicov_rows 4
#define gicov_unroll 1
#define dilate_method 2
#define dilate_block_y 8
#define dilate_rows 8
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 480x640x2: 0.04749 J */

#elif defined TARGET_NVIDIA_H200
#define imgvf_in_registers 1
#define imgvf_threads 320
#define imgvf_rows 3
#define imgvf_cols 3
#define imgvf_heaviside 2
#define imgvf_integer_sum 1
#define imgvf_late_test 0
#define gicov_source 1
#define gicov_block_x 32
#define gicov_block_y 8
#define gicov_rows 4
#define gicov_unroll 3
#define dilate_method 2
#define dilate_block_y 16
#define dilate_rows 4
/* Chosen for the lowest energy on: */
/*   NVIDIA H200, size 480x640x2: 0.04687 J */

#else /* default configuration */
#define imgvf_in_registers 1
#define imgvf_threads 320
#define imgvf_rows 3
#define imgvf_cols 5
#define imgvf_heaviside 2
#define imgvf_integer_sum 1
#define imgvf_late_test 0
#define gicov_source 1
#define gicov_block_x 32
#define gicov_block_y 4
#define gicov_rows 4
#define gicov_unroll 1
#define dilate_method 2
#define dilate_block_y 8
#define dilate_rows 8
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 480x640x2: 0.04749 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
