/* Tuned parameters for pathfinder. Do not edit: written by tunedinia-power. */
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
#if defined exchange && exchange + 0 != 1
#error "exchange already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fused_rows && fused_rows + 0 != 128
#error "fused_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 64
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_load && cols_per_load + 0 != 4
#error "cols_per_load already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined loads_per_row && loads_per_row + 0 != 12
#error "loads_per_row already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined prefetch_rows && prefetch_rows + 0 != 1
#error "prefetch_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined trim_halo && trim_halo + 0 != 1
#error "trim_halo already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined load_hint && load_hint + 0 != 1
#error "load_hint already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 0
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined exchange && exchange + 0 != 1
#error "exchange already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fused_rows && fused_rows + 0 != 128
#error "fused_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 64
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined cols_per_load && cols_per_load + 0 != 4
#error "cols_per_load already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined loads_per_row && loads_per_row + 0 != 12
#error "loads_per_row already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined prefetch_rows && prefetch_rows + 0 != 1
#error "prefetch_rows already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined trim_halo && trim_halo + 0 != 1
#error "trim_halo already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined load_hint && load_hint + 0 != 1
#error "load_hint already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 0
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define exchange 1
#define fused_rows 128
#define block_size 64
#define cols_per_load 4
#define loads_per_row 12
#define prefetch_rows 1
#define trim_halo 1
#define load_hint 1
#define overlap_launches 0
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 200x1000000: 0.1145 J */

#else /* default configuration */
#define exchange 1
#define fused_rows 128
#define block_size 64
#define cols_per_load 4
#define loads_per_row 12
#define prefetch_rows 1
#define trim_halo 1
#define load_hint 1
#define overlap_launches 0
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 200x1000000: 0.1145 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
