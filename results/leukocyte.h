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

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define imgvf_in_registers 1
#define imgvf_threads 320
#define imgvf_rows 3
#define imgvf_cols 3
#define imgvf_heaviside 2
#define imgvf_integer_sum 1
#define imgvf_late_test 1
#define gicov_source 1
#define gicov_block_x 64
#define gicov_block_y 4
#define gicov_rows 4
#define gicov_unroll 2
#define dilate_method 2
#define dilate_block_y 16
#define dilate_rows 4
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 480x640x2: 0.04839 J */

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
#define imgvf_cols 3
#define imgvf_heaviside 2
#define imgvf_integer_sum 1
#define imgvf_late_test 1
#define gicov_source 1
#define gicov_block_x 64
#define gicov_block_y 4
#define gicov_rows 4
#define gicov_unroll 2
#define dilate_method 2
#define dilate_block_y 16
#define dilate_rows 4
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 480x640x2: 0.04839 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
