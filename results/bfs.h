/* Tuned parameters for bfs. Do not edit: written by tunedinia-power. */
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
#if defined traversal && traversal + 0 != 2
#error "traversal already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 1024
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined blocks_per_sm && blocks_per_sm + 0 != 1
#error "blocks_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined bottom_up_ratio && bottom_up_ratio + 0 != 2
#error "bottom_up_ratio already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined edges_in_flight && edges_in_flight + 0 != 1
#error "edges_in_flight already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined pool_edges && pool_edges + 0 != 1
#error "pool_edges already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined test_first && test_first + 0 != 0
#error "test_first already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined staged_nodes && staged_nodes + 0 != 128
#error "staged_nodes already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined stream_graph && stream_graph + 0 != 1
#error "stream_graph already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined mark_ratio && mark_ratio + 0 != 64
#error "mark_ratio already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined byte_levels && byte_levels + 0 != 1
#error "byte_levels already has another value: export this header with --prefix, or use --format hpp"
#endif
#else
#if defined traversal && traversal + 0 != 2
#error "traversal already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined block_size_x && block_size_x + 0 != 1024
#error "block_size_x already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined blocks_per_sm && blocks_per_sm + 0 != 1
#error "blocks_per_sm already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined bottom_up_ratio && bottom_up_ratio + 0 != 2
#error "bottom_up_ratio already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined edges_in_flight && edges_in_flight + 0 != 1
#error "edges_in_flight already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined pool_edges && pool_edges + 0 != 1
#error "pool_edges already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined test_first && test_first + 0 != 0
#error "test_first already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined staged_nodes && staged_nodes + 0 != 128
#error "staged_nodes already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined stream_graph && stream_graph + 0 != 1
#error "stream_graph already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined mark_ratio && mark_ratio + 0 != 64
#error "mark_ratio already has another value: export this header with --prefix, or use --format hpp"
#endif
#if defined byte_levels && byte_levels + 0 != 1
#error "byte_levels already has another value: export this header with --prefix, or use --format hpp"
#endif
#endif /* clashes */

#ifdef TARGET_NVIDIA_H100_80GB_HBM3
#define traversal 2
#define block_size_x 1024
#define blocks_per_sm 1
#define bottom_up_ratio 2
#define edges_in_flight 1
#define pool_edges 1
#define test_first 0
#define staged_nodes 128
#define stream_graph 1
#define mark_ratio 64
#define byte_levels 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 8000000x48000000: 0.1545 J */

#else /* default configuration */
#define traversal 2
#define block_size_x 1024
#define blocks_per_sm 1
#define bottom_up_ratio 2
#define edges_in_flight 1
#define pool_edges 1
#define test_first 0
#define staged_nodes 128
#define stream_graph 1
#define mark_ratio 64
#define byte_levels 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 8000000x48000000: 0.1545 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
