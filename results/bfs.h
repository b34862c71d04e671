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
#define traversal 2
#define block_size_x 1024
#define blocks_per_sm 1
#define bottom_up_ratio 4
#define edges_in_flight 1
#define pool_edges 1
#define test_first 0
#define staged_nodes 256
#define stream_graph 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 8000000x48000000: 0.2251 J */

#elif defined TARGET_NVIDIA_H200
#define traversal 2
#define block_size_x 1024
#define blocks_per_sm 1
#define bottom_up_ratio 4
#define edges_in_flight 1
#define pool_edges 1
#define test_first 0
#define staged_nodes 256
#define stream_graph 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H200, size 8000000x48000000: 0.1997 J */

#else /* default configuration */
#define traversal 2
#define block_size_x 1024
#define blocks_per_sm 1
#define bottom_up_ratio 4
#define edges_in_flight 1
#define pool_edges 1
#define test_first 0
#define staged_nodes 256
#define stream_graph 1
/* Chosen for the lowest energy on: */
/*   NVIDIA H100 80GB HBM3, size 8000000x48000000: 0.2251 J */
/*   NVIDIA H200, size 8000000x48000000: 0.1997 J */
#endif /* GPU TARGETS */

#endif /* kernel_tuner */
