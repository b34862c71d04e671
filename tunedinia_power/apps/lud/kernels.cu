// lud: A = LU without pivoting. The result has U on and above the diagonal, and L's multipliers below it.
//
// Every variant takes each element through the same operations in the same order, so all give the same bits, however
// ill-conditioned the matrix.
#include "../elimination_step.cuh"

#if structure == 0

#include "small_tiles.cuh"

#else

#include "../elimination_tile.cuh"
#if structure == 4
#include "../elimination_flow.cuh"
#else
#include "../elimination_panel.cuh"
#include "update.cuh"
#endif

#endif
