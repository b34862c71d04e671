"""lud's problem, and its answer by NumPy."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from tunedinia_power.apps.contract import Arrays
from tunedinia_power.apps.elimination import eliminate_in_place, matrix_by_distance
from tunedinia_power.errors import InputError
from tunedinia_power.gpu.tolerance import largest_magnitude


@dataclass(frozen=True)
class Matrix:
    values: NDArray[np.float32]
    path: Path | None = None

    @property
    def n(self) -> int:
        return len(self.values)


def rodinia_matrix(n: int) -> NDArray[np.float32]:
    """Rounded to float32 at the same points as Rodinia's built-in problem."""
    exponents = np.float32(-0.001) * np.arange(n, dtype=np.float32)
    return matrix_by_distance((10 * np.exp(exponents, dtype=np.float64)).astype(np.float32))


@np.errstate(over="ignore")
def decompose(matrix: Matrix, precision: type[np.floating] = np.float64) -> Arrays:
    work = matrix.values.astype(precision)
    eliminate_in_place(work)
    return {"LU": work.astype(np.float32)}


def checked(matrix: Matrix, solution: Arrays) -> Arrays:
    """The solution, or an InputError that says where elimination failed. Nothing is divided by the last pivot."""
    factors, origin = solution["LU"], f"{matrix.path}: " if matrix.path else ""
    if np.isfinite(factors).all():
        return solution
    pivots = factors.diagonal()[:-1]
    if (dead := np.flatnonzero(np.abs(pivots) < np.finfo(np.float32).smallest_normal)).size:
        state = "is zero" if pivots[dead[0]] == 0 else f"vanishes in float32 ({pivots[dead[0]]:.3g})"
        raise InputError(
            f"{origin}the pivot in row {dead[0] + 1} of {matrix.n} {state}. Unless the matrix is singular, "
            "reorder its rows so that the diagonal is large, or use a decomposition that exchanges rows"
        )
    raise InputError(f"{origin}the elimination overflows float32; scale the matrix down, or reorder its rows")


def residual(matrix: Matrix, solution: Arrays) -> float:
    """The largest element of |LU − A|, with the product in float64."""
    factors = np.asfortranarray(solution["LU"], np.float64)
    product = blas.dtrmm(1.0, factors, np.tril(factors.T).T, lower=True, diag=True, overwrite_b=True)
    product -= matrix.values
    return largest_magnitude(product)
