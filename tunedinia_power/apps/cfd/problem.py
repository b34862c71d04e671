"""cfd's problem, and its answer by NumPy in float64."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.apps.cfd.mesh import FACES, WALL, Mesh, generate
from tunedinia_power.apps.contract import Arrays

FAR_STATE = np.array([1.4, 1.68, 0, 0, 3.508], np.float32)[:, np.newaxis]
"""Density, momentum and energy."""
STAGE_SHARES = (1 / 4, 1 / 3, 1 / 2)


@dataclass(frozen=True)
class Flow:
    make_mesh: Callable[[], Mesh]
    """Generating the default mesh takes a while, and spaces and plans need only its count of cells."""
    steps: int
    initial: NDArray[np.float32]
    """Indexed [component, cell]."""
    path: Path | None = None

    @cached_property
    def mesh(self) -> Mesh:
        return self.make_mesh()

    @property
    def cells(self) -> int:
        return len(self.initial[0])


def uniform_flow(cells: int, make_mesh: Callable[[], Mesh], steps: int, path: Path | None = None) -> Flow:
    return Flow(make_mesh, steps, np.broadcast_to(FAR_STATE, (len(FAR_STATE), cells)), path)


def rough_flow(cells: int, steps: int) -> Flow:
    """In a uniform flow, wrong neighbours would not show."""
    noise = np.random.default_rng(1).uniform(-0.1, 0.1, (len(FAR_STATE), cells))
    return Flow(lambda: generate(cells, seed=1, shuffled=True), steps, (FAR_STATE + noise).astype(np.float32))


@np.errstate(all="ignore")  # A flow that breaks down spreads NaN, as on the GPU, and is reported from the result.
def simulate(flow: Flow) -> Arrays:
    """Indexed [cell, component], as the plan leaves it."""
    state = flow.initial.astype(np.float64)
    for _ in range(flow.steps):
        start, times = state, 0.5 / (np.sqrt(flow.mesh.volumes, dtype=np.float64) * _wave_speed(state))
        for share in STAGE_SHARES:
            state = start + share * times * _net_flux(flow.mesh, state)
    return {"states": state.T.astype(np.float32)}


def _pressure(state: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(0.4 * (state[4] - 0.5 * np.square(state[1:4]).sum(axis=0) / state[0]))


def _wave_speed(state: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(state[1:4], axis=0) / state[0] + np.sqrt(1.4 * _pressure(state) / state[0]))


def _flux(state: NDArray[np.float64], normal: NDArray[np.float64]) -> NDArray[np.float64]:
    mass, pressure = (state[1:4] * normal).sum(axis=0), _pressure(state)
    return np.vstack([mass, mass / state[0] * state[1:4] + pressure * normal, mass / state[0] * (state[4] + pressure)])


def _net_flux(mesh: Mesh, state: NDArray[np.float64]) -> NDArray[np.float64]:
    total, speed = np.zeros_like(state), _wave_speed(state)
    for face in range(FACES):
        across, normal = mesh.neighbours[:, face], mesh.normals[:, face].T.astype(np.float64)
        inner, wall, index = across >= 0, across == WALL, np.maximum(across, 0)
        other = np.where(inner, state[:, index], FAR_STATE)
        smoothing = inner * 0.1 * np.linalg.norm(normal, axis=0) * (speed + speed[index])
        total += ~wall * (0.5 * (_flux(state, normal) + _flux(other, normal)) - smoothing * (state - other))
        total[1:4] += wall * _pressure(state) * normal
    return total
