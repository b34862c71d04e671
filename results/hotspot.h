/* Tuned parameters for hotspot. Do not edit: written by tunedinia-power. */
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
#if defined tiling && tiling + 0 != 3
#error "tiling already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fused_steps && fused_steps + 0 != 15
#error "fused_steps already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 256
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_y && block_size_y + 0 != 1
#error "block_size_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_thread && cols_per_thread + 0 != 4
#error "cols_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_thread && rows_per_thread + 0 != 176
#error "rows_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined prefetch_rows && prefetch_rows + 0 != 4
#error "prefetch_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined power_in_shared && power_in_shared + 0 != 1
#error "power_in_shared already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined tiling && tiling + 0 != 3
#error "tiling already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fused_steps && fused_steps + 0 != 15
#error "fused_steps already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 256
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_y && block_size_y + 0 != 1
#error "block_size_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_thread && cols_per_thread + 0 != 4
#error "cols_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_thread && rows_per_thread + 0 != 176
#error "rows_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined prefetch_rows && prefetch_rows + 0 != 4
#error "prefetch_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined power_in_shared && power_in_shared + 0 != 1
#error "power_in_shared already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define tiling 3
#define fused_steps 15
#define block_size_x 256
#define block_size_y 1
#define cols_per_thread 4
#define rows_per_thread 176
#define prefetch_rows 4
#define power_in_shared 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 4096x4096x120: 0.5148 J */

#else /* default configuration */
#define tiling 3
#define fused_steps 15
#define block_size_x 256
#define block_size_y 1
#define cols_per_thread 4
#define rows_per_thread 176
#define prefetch_rows 4
#define power_in_shared 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 4096x4096x120: 0.5148 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
