"""One row of a training set before it is measured: compiled code, a plan and what is known of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.gpu.compiler import Cubin
from tunedinia_power.gpu.plan import Plan


@dataclass(frozen=True, slots=True)
class Specimen:
    family: str
    """Evaluation leaves a whole family out at a time."""
    kernel: str
    shape: str
    """Tells a kernel's launches apart."""
    cubin: Cubin
    plan: Plan
    inputs: Path
    """A folder of the plan's read-only arrays, from `save_inputs`."""
    ptx: str

    @property
    def name(self) -> str:
        return f"{self.kernel} ({self.shape})"


@dataclass(frozen=True, slots=True)
class Prepared:
    specimens: list[Specimen]
    skipped: list[str]
    """A line for each kernel that could not be built."""


def save_inputs(folder: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    folder.mkdir()
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


def load_inputs(folder: Path) -> dict[str, NDArray[Any]]:
    """Mapped and not read, since each worker uploads gigabytes of them."""
    return {path.stem: np.load(path, mmap_mode="r") for path in folder.iterdir()}
