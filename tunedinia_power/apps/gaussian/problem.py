"""gaussian's problem, and its generators."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.apps.elimination import dominant_matrix, matrix_by_distance


@dataclass(frozen=True)
class System:
    matrix: NDArray[np.float32]
    rhs: NDArray[np.float32]
    path: Path | None = None
    stated_solution: NDArray[np.float32] | None = None
    """The x that the file gives, if it gives one."""

    @property
    def n(self) -> int:
        return self.rhs.size


def rodinia_system(n: int) -> System:
    """Rounded to float32 at the same points as Rodinia's built-in problem."""
    exponents = np.float32(-0.01) * np.arange(n, dtype=np.float32)
    by_distance = np.float32(10) * np.exp(exponents, dtype=np.float64).astype(np.float32)
    return System(matrix_by_distance(by_distance), np.ones(n, np.float32))


def dominant_system(n: int, seed: int) -> System:
    """With the signs of the rows on the right-hand side, nothing cancels there either."""
    generator = np.random.default_rng(seed)
    matrix, row_signs = dominant_matrix(n, generator)
    return System(matrix, row_signs * (generator.random(n, np.float32) + np.float32(0.1)))
