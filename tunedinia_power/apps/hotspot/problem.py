"""hotspot's problem: the fields, the physical constants and a generator."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.apps.chips import PEAK_W_PER_M2, Fields, cell_side_m


@dataclass(frozen=True)
class Chip(Fields):
    cell_height_m: float
    cell_width_m: float

    @property
    def has_square_cells(self) -> bool:
        return self.cell_height_m == self.cell_width_m

    @property
    def kelvin_per_watt(self) -> float:
        """What one step makes of a cell's net heat flow."""
        return 0.001 / (PEAK_W_PER_M2 * self.cell_height_m * self.cell_width_m)

    @property
    def conductances_w_per_k(self) -> tuple[float, float, float]:
        """To a vertical neighbour, to a horizontal one and to the ambient."""
        height, width = self.cell_height_m, self.cell_width_m
        return 0.1 * width / height, 0.1 * height / width, 2e5 * height * width


def from_fields(temp: NDArray[np.float32], power: NDArray[np.float32], steps: int) -> Chip:
    rows, cols = temp.shape
    return Chip(temp, power, steps, cell_side_m(rows), cell_side_m(cols))


def generate(rows: int, cols: int, steps: int, seed: int) -> Chip:
    """A rough field in the range of Rodinia's files. On a smooth one, a kernel that only copies would nearly pass."""
    generator = np.random.default_rng(seed)
    peak_w = np.float32(PEAK_W_PER_M2 * cell_side_m(rows) * cell_side_m(cols))
    temp = np.float32(320) + np.float32(25) * generator.random((rows, cols), np.float32)
    return from_fields(temp, peak_w * generator.random((rows, cols), np.float32), steps)


def small_problem(chip: Chip) -> Chip:
    """Several strips and segments, a prime number of steps that fills two passes, and power strong enough to show."""
    small = generate(139, 263, 53, seed=1)
    height_m = cell_side_m(1000 if chip.has_square_cells else 700)
    return Chip(small.temp, small.power * np.float32(100), small.steps, height_m, cell_side_m(1000))
