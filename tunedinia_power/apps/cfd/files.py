"""cfd's files. The input is the number of cells, then for each its volume and four times a neighbour and a vector."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.apps.archives import is_archive, read_array, require_sizes, stated_count
from tunedinia_power.apps.cfd.mesh import FACES, FAR_FIELD, Mesh, generate
from tunedinia_power.apps.cfd.problem import Flow, uniform_flow
from tunedinia_power.apps.contract import Arrays
from tunedinia_power.apps.grids import format_rows
from tunedinia_power.apps.memory import BytesPerItem, Footprint
from tunedinia_power.apps.reading import guess_extent, read_numbers, require_files
from tunedinia_power.apps.settings import Settings
from tunedinia_power.errors import InputError
from tunedinia_power.files.atomic import write_atomically
from tunedinia_power.gpu.plan import round_up

INPUT_FILES = "one mesh in Rodinia's text format, or one .npz file with the arrays volumes, neighbours and normals"
MOST_CELLS = 2 * 10**9
"""Cells are counted in 32 bits."""
_CELL = BytesPerItem(host=600, gpu=260)  # The float64 reference is the peak.
_NUMBERS_PER_CELL = 1 + 4 * FACES
_RODINIA_BLOCK = 192
_OUTPUTS = (
    ("density", np.s_[:1], "%g\n"),
    ("momentum", np.s_[1:4], "%g %g %g \n"),
    ("density_energy", np.s_[4:], "%g\n"),
)

log = logging.getLogger(__name__)


def footprint(paths: Sequence[Path], settings: Settings) -> Footprint:
    if not paths:
        return _CELL.times(settings.integer("cells"), f"a mesh of {settings.integer('cells'):,} cells")
    path = paths[0]
    cells = stated_count(path, "volumes") if is_archive(paths) else guess_extent(path).words / _NUMBERS_PER_CELL
    return _CELL.times(cells, f"the mesh in {path}")


def load(paths: Sequence[Path], settings: Settings) -> Flow:
    require_files(paths, (0, 1), INPUT_FILES)
    steps = settings.integer("steps")
    if not paths:
        cells, shuffled = settings.integer("cells"), settings.text("order") == "shuffled"
        return uniform_flow(cells, lambda: generate(cells, settings.integer("seed"), shuffled=shuffled), steps)
    (path,) = paths
    mesh = _read_archive(path) if is_archive(paths) else _read_text(path)
    require_sizes(path, settings, cells=mesh.cells)
    return uniform_flow(mesh.cells, lambda: mesh, steps, path)


def _read_archive(path: Path) -> Mesh:
    volumes = read_array(path, "volumes", np.float64, ("cell",))
    neighbours = read_array(path, "neighbours", np.float64, ("cell", "face"))
    normals = read_array(path, "normals", np.float64, ("cell", "face", "axis"))
    if neighbours.shape != (volumes.size, FACES) or normals.shape != (volumes.size, FACES, 3):
        wanted = f"neighbours must be of shape {(volumes.size, FACES)} and normals of {(volumes.size, FACES, 3)}"
        raise InputError(f"{path}: for {volumes.size} volumes, {wanted}, not {neighbours.shape} and {normals.shape}")
    return _checked_mesh(path, volumes, neighbours, normals)


def _read_text(path: Path) -> Mesh:
    def check_count(cells: float) -> None:
        if cells < 1 or not cells.is_integer():
            raise InputError(f"{path} must begin with the number of cells, not with {cells:g}")
        _CELL.times(cells, f"{path} begins with {cells:.12g} cells, so it").require()

    numbers = read_numbers(path, np.float64, check_count)
    cells, values = int(numbers[0]), numbers[1:]
    needed = cells * _NUMBERS_PER_CELL
    if values.size < needed:
        raise InputError(f"{path} begins with {cells} cells, so {needed} numbers must follow, but {values.size} do")
    if values.size > needed:
        log.warning("%s has %d numbers after its %d cells, which are ignored", path, values.size - needed, cells)
    table = values[:needed].reshape(cells, -1)
    faces = table[:, 1:].reshape(cells, FACES, 4)
    return _checked_mesh(path, table[:, 0], faces[..., 0], faces[..., 1:])


def _checked_mesh(
    path: Path, volumes: NDArray[np.float64], neighbours: NDArray[np.float64], outward: NDArray[np.float64]
) -> Mesh:
    """From the file's conventions: neighbours count from 1, with 0 for a wall and less for the far field."""
    cells, float32 = volumes.size, np.finfo(np.float32)
    if cells > MOST_CELLS:
        raise InputError(f"{path} holds {cells:,} cells, and a mesh has at most {MOST_CELLS:,}")
    faults = (
        (volumes, (volumes < float32.tiny) | (volumes > float32.max), "volume", "a positive number in float32"),
        (neighbours, (neighbours > cells) | (neighbours % 1 != 0), "neighbour", f"a whole number up to {cells}"),
        (outward, np.abs(outward) > float32.max, "normal component", "a number in float32"),
    )
    for values, wrong, name, wanted in faults:
        if wrong.any():
            where = tuple(np.argwhere(wrong)[0])
            raise InputError(f"{path}: cell {where[0] + 1} has the {name} {values[where]:.12g}, which is not {wanted}")
    indices = np.maximum(neighbours - 1, FAR_FIELD).astype(np.int32)
    return Mesh(volumes.astype(np.float32), indices, -outward.astype(np.float32))


def write(folder: Path, flow: Flow, solution: Arrays) -> None:
    """Rodinia's three files."""
    heading = f"{flow.cells} {round_up(flow.cells, _RODINIA_BLOCK)}\n".encode()
    for name, components, line in _OUTPUTS:
        write_atomically(folder / name, heading + format_rows(solution["out"][components].T, line))
