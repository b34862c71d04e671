// lavaMD: for each particle i, sums e = q_j exp(-(v_i + v_j - p_i . p_j) / 2) and 2e (p_i - p_j) over the particles j
// of its own and the adjacent boxes. A block owns a box.
#include "particles.cuh"

#if summation == 2
#include "tensor.cuh"
#else
#include "pairs.cuh"
#endif
