/* Tuned parameters for lavaMD. Do not edit: written by tunedinia-power. */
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
#if defined summation && summation + 0 != 2
#error "summation already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined exp_table && exp_table + 0 != 512
#error "exp_table already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 128
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined particles_per_thread && particles_per_thread + 0 != 1
#error "particles_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined staged_boxes && staged_boxes + 0 != 1
#error "staged_boxes already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined loop_unroll && loop_unroll + 0 != 1
#error "loop_unroll already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined summation && summation + 0 != 2
#error "summation already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined exp_table && exp_table + 0 != 512
#error "exp_table already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 128
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined particles_per_thread && particles_per_thread + 0 != 1
#error "particles_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined staged_boxes && staged_boxes + 0 != 1
#error "staged_boxes already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined loop_unroll && loop_unroll + 0 != 1
#error "loop_unroll already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define summation 2
#define exp_table 512
#define block_size 128
#define particles_per_thread 1
#define staged_boxes 1
#define loop_unroll 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 30: 5.404 J */

#else /* default configuration */
#define summation 2
#define exp_table 512
#define block_size 128
#define particles_per_thread 1
#define staged_boxes 1
#define loop_unroll 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 30: 5.404 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
