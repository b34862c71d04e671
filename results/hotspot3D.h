/* Tuned parameters for hotspot3D. Do not edit: written by tunedinia-power. */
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
#if defined tiling && tiling + 0 != 2
#error "tiling already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fused_steps && fused_steps + 0 != 4
#error "fused_steps already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 16
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_y && block_size_y + 0 != 16
#error "block_size_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_thread && cols_per_thread + 0 != 4
#error "cols_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_thread && rows_per_thread + 0 != 3
#error "rows_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined power_in_shared && power_in_shared + 0 != 0
#error "power_in_shared already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined one_barrier && one_barrier + 0 != 1
#error "one_barrier already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined local_waits && local_waits + 0 != 0
#error "local_waits already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 0
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined tiling && tiling + 0 != 2
#error "tiling already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fused_steps && fused_steps + 0 != 4
#error "fused_steps already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 16
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_y && block_size_y + 0 != 16
#error "block_size_y already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_thread && cols_per_thread + 0 != 4
#error "cols_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined rows_per_thread && rows_per_thread + 0 != 3
#error "rows_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined power_in_shared && power_in_shared + 0 != 0
#error "power_in_shared already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined one_barrier && one_barrier + 0 != 1
#error "one_barrier already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined local_waits && local_waits + 0 != 0
#error "local_waits already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 0
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define tiling 2
#define fused_steps 4
#define block_size_x 16
#define block_size_y 16
#define cols_per_thread 4
#define rows_per_thread 3
#define power_in_shared 0
#define one_barrier 1
#define local_waits 0
#define overlap_launches 0
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 512x8x100: 0.07777 J */

#else /* default configuration */
#define tiling 2
#define fused_steps 4
#define block_size_x 16
#define block_size_y 16
#define cols_per_thread 4
#define rows_per_thread 3
#define power_in_shared 0
#define one_barrier 1
#define local_waits 0
#define overlap_launches 0
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 512x8x100: 0.07777 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
