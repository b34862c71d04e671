/* Tuned parameters for cfd. Do not edit: written by tunedinia-power. */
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
#if defined renumbered && renumbered + 0 != 1
#error "renumbered already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined searches && searches + 0 != 512
#error "searches already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined search_threads && search_threads + 0 != 512
#error "search_threads already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fused_stages && fused_stages + 0 != 1
#error "fused_stages already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined layout && layout + 0 != 1
#error "layout already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 1024
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined threads_per_cell && threads_per_cell + 0 != 1
#error "threads_per_cell already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined least_threads_per_sm && least_threads_per_sm + 0 != 1024
#error "least_threads_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fast_roots && fast_roots + 0 != 1
#error "fast_roots already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined load_hint && load_hint + 0 != 0
#error "load_hint already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined zigzag && zigzag + 0 != 1
#error "zigzag already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 1
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined renumbered && renumbered + 0 != 1
#error "renumbered already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined searches && searches + 0 != 512
#error "searches already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined search_threads && search_threads + 0 != 512
#error "search_threads already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fused_stages && fused_stages + 0 != 1
#error "fused_stages already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined layout && layout + 0 != 1
#error "layout already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size && block_size + 0 != 1024
#error "block_size already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined threads_per_cell && threads_per_cell + 0 != 1
#error "threads_per_cell already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined least_threads_per_sm && least_threads_per_sm + 0 != 1024
#error "least_threads_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined fast_roots && fast_roots + 0 != 1
#error "fast_roots already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined load_hint && load_hint + 0 != 0
#error "load_hint already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined zigzag && zigzag + 0 != 1
#error "zigzag already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined overlap_launches && overlap_launches + 0 != 1
#error "overlap_launches already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define renumbered 1
#define searches 512
#define search_threads 512
#define fused_stages 1
#define layout 1
#define block_size 1024
#define threads_per_cell 1
#define least_threads_per_sm 1024
#define fast_roots 1
#define load_hint 0
#define zigzag 1
#define overlap_launches 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 2000000x10: 1.936 J */

#else /* default configuration */
#define renumbered 1
#define searches 512
#define search_threads 512
#define fused_stages 1
#define layout 1
#define block_size 1024
#define threads_per_cell 1
#define least_threads_per_sm 1024
#define fast_roots 1
#define load_hint 0
#define zigzag 1
#define overlap_launches 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 2000000x10: 1.936 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
