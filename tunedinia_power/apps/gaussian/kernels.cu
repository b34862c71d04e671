// gaussian: solves Ax = b by elimination without pivoting, then back substitution.
//
// The result is `factors`, with U on and above the diagonal and the multipliers below it. Every variant takes each
// element through the same operations in the same order, so all give the same bits, however unstable the matrix.
#include "../elimination_step.cuh"
#include "substitute.cuh"

#if panel_width > 1

#include "../elimination_tile.cuh"
#if one_launch
#include "../elimination_flow.cuh"
#else
#include "../elimination_panel.cuh"
#include "update.cuh"
#endif

#else

// The baseline works in place, with these two launches for every pivot. This one has a thread for each row below it.
extern "C" __global__ void gaussian_multipliers(float* factors, float* rhs, int n, int pitch, int pivot) {
    const int row = pivot + 1 + blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    float& cell = factors[size_t(row) * pitch + pivot];
    cell = __fmul_rn(cell, inverse_of(factors[size_t(pivot) * pitch + pivot]));
    rhs[row] = eliminate(rhs[row], cell, rhs[pivot]);
}

// A thread for each element below and right of the pivot.
extern "C" __global__ void gaussian_subtract(float* factors, int n, int pitch, int pivot) {
    const int col = pivot + 1 + blockIdx.x * blockDim.x + threadIdx.x;
    const int row = pivot + 1 + blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= n || col >= n) return;
    float* own_row = factors + size_t(row) * pitch;
    own_row[col] = eliminate(own_row[col], own_row[pivot], factors[size_t(pivot) * pitch + col]);
}

#endif
