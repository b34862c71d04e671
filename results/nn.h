/* Tuned parameters for nn. Do not edit: written by tunedinia-power. */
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
#if defined fused_selection && fused_selection + 0 != 1
#error "fused_selection already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined lists && lists + 0 != 1
#error "lists already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 256
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined blocks_per_sm && blocks_per_sm + 0 != 1
#error "blocks_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined records_per_load && records_per_load + 0 != 2
#error "records_per_load already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined loads_in_flight && loads_in_flight + 0 != 16
#error "loads_in_flight already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined load_hint && load_hint + 0 != 2
#error "load_hint already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined shared_bound && shared_bound + 0 != 1
#error "shared_bound already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 1
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined last_block_finishes && last_block_finishes + 0 != 0
#error "last_block_finishes already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined fused_selection && fused_selection + 0 != 1
#error "fused_selection already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined lists && lists + 0 != 1
#error "lists already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 256
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined blocks_per_sm && blocks_per_sm + 0 != 1
#error "blocks_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined records_per_load && records_per_load + 0 != 2
#error "records_per_load already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined loads_in_flight && loads_in_flight + 0 != 16
#error "loads_in_flight already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined load_hint && load_hint + 0 != 2
#error "load_hint already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined shared_bound && shared_bound + 0 != 1
#error "shared_bound already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 1
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined last_block_finishes && last_block_finishes + 0 != 0
#error "last_block_finishes already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define fused_selection 1
#define lists 1
#define block_size 256
#define blocks_per_sm 1
#define records_per_load 2
#define loads_in_flight 16
#define load_hint 2
#define shared_bound 1
#define overlap_launches 1
#define last_block_finishes 0
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 67108864x5: 0.09623 J */

#else /* default configuration */
#define fused_selection 1
#define lists 1
#define block_size 256
#define blocks_per_sm 1
#define records_per_load 2
#define loads_in_flight 16
#define load_hint 2
#define shared_bound 1
#define overlap_launches 1
#define last_block_finishes 0
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 67108864x5: 0.09623 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
