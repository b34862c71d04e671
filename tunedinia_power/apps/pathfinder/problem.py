"""pathfinder's problem: a wall of weights, and Rodinia's generator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.apps.draws import rand

_PIECE = 1 << 16


@dataclass(frozen=True)
class Wall:
    rows: int
    cols: int
    make_weights: Callable[[], NDArray[np.int32]]
    """Drawing the default wall takes seconds, and spaces and plans need only its shape."""

    @classmethod
    def of(cls, weights: NDArray[np.int32]) -> Self:
        rows, cols = weights.shape
        return cls(rows, cols, lambda: weights)

    @cached_property
    def weights(self) -> NDArray[np.int32]:
        return self.make_weights()


def generate(rows: int, cols: int, seed: int) -> Wall:
    def draw() -> NDArray[np.int32]:
        draws = rand(seed, rows * cols)
        for piece in np.split(draws, range(_PIECE, draws.size, _PIECE)):
            piece -= piece // 10 * 10  # NumPy divides by a constant several times as fast as it takes remainders.
        return draws.reshape(rows, cols)

    return Wall(rows, cols, draw)


def small_problem(_: Wall) -> Wall:
    """The first row has hills, down whose steep sides the cheapest paths run diagonally, through the whole halo."""
    rows, cols = 44, 8501
    weights = np.random.default_rng(1).integers(-200, 800, (rows, cols), np.int32)
    weights[0] += (1e6 * np.cos(np.arange(cols) / 150)).astype(np.int32)
    return Wall.of(weights)
