/* Tuned parameters for kmeans. Do not edit: written by tunedinia-power. */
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
#if defined staging && staging + 0 != 2
#error "staging already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined accumulation && accumulation + 0 != 2
#error "accumulation already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined centres_in && centres_in + 0 != 1
#error "centres_in already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined shared_bins && shared_bins + 0 != 1
#error "shared_bins already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined clusters_at_once && clusters_at_once + 0 != 8
#error "clusters_at_once already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined points_per_thread && points_per_thread + 0 != 4
#error "points_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined members_at_once && members_at_once + 0 != 1
#error "members_at_once already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined stages && stages + 0 != 1
#error "stages already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 128
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined warps_per_sm && warps_per_sm + 0 != 12
#error "warps_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#elif defined(TARGET_NVIDIA_H200)
#if defined staging && staging + 0 != 2
#error "staging already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined accumulation && accumulation + 0 != 2
#error "accumulation already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined centres_in && centres_in + 0 != 1
#error "centres_in already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined shared_bins && shared_bins + 0 != 1
#error "shared_bins already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined clusters_at_once && clusters_at_once + 0 != 8
#error "clusters_at_once already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined points_per_thread && points_per_thread + 0 != 2
#error "points_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined members_at_once && members_at_once + 0 != 1
#error "members_at_once already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined stages && stages + 0 != 1
#error "stages already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 128
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined warps_per_sm && warps_per_sm + 0 != 20
#error "warps_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined staging && staging + 0 != 2
#error "staging already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined accumulation && accumulation + 0 != 2
#error "accumulation already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined centres_in && centres_in + 0 != 1
#error "centres_in already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined shared_bins && shared_bins + 0 != 1
#error "shared_bins already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined clusters_at_once && clusters_at_once + 0 != 8
#error "clusters_at_once already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined points_per_thread && points_per_thread + 0 != 4
#error "points_per_thread already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined members_at_once && members_at_once + 0 != 1
#error "members_at_once already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined stages && stages + 0 != 1
#error "stages already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 128
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined warps_per_sm && warps_per_sm + 0 != 12
#error "warps_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define staging 2
#define accumulation 2
#define centres_in 1
#define shared_bins 1
#define clusters_at_once 8
#define points_per_thread 4
#define members_at_once 1
#define stages 1
#define block_size 128
#define warps_per_sm 12
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 4000000x34x5x10: 1.296 J */

#elif defined TARGET_NVIDIA_H200
#define staging 2
#define accumulation 2
#define centres_in 1
#define shared_bins 1
#define clusters_at_once 8
#define points_per_thread 2
#define members_at_once 1
#define stages 1
#define block_size 128
#define warps_per_sm 20
/* Chosen for the lowest energy on: */
/*   NVIDIA H200, size 4000000x34x5x10: 1.124 J */

#else /* default configuration */
#define staging 2
#define accumulation 2
#define centres_in 1
#define shared_bins 1
#define clusters_at_once 8
#define points_per_thread 4
#define members_at_once 1
#define stages 1
#define block_size 128
#define warps_per_sm 12
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 4000000x34x5x10: 1.296 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
