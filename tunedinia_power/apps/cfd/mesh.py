"""cfd's mesh, and a generator."""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

FACES = 4
WALL, FAR_FIELD = -1, -2
_JITTER = 0.15  # Of a cube's side. From about a quarter, a tetrahedron can turn inside out.
_PATHS = tuple(itertools.permutations(range(3)))


@dataclass(frozen=True)
class Mesh:
    volumes: NDArray[np.float32]
    neighbours: NDArray[np.int32]
    """Indexed [cell, face]: a cell counted from 0, WALL or FAR_FIELD."""
    normals: NDArray[np.float32]
    """Indexed [cell, face, axis]. They point into the cell, and are as long as the face is large."""

    @property
    def cells(self) -> int:
        return self.volumes.size

    def reordered(self, origins: NDArray[np.int32]) -> Self:
        """Cell i of the result is cell origins[i] of this."""
        # Negative indices reach the two entries at the end, so that boundaries stay what they are.
        places = np.empty(self.cells + 2, np.int32)
        places[origins], places[[WALL, FAR_FIELD]] = np.arange(self.cells), (WALL, FAR_FIELD)
        return type(self)(
            self.volumes[origins], places[self.neighbours.take(origins, 0)], self.normals.take(origins, 0)
        )


def generate(cells: int, seed: int, *, shuffled: bool) -> Mesh:
    """A block of distorted cubes, each cut into six tetrahedra, over a rough wall. Its top layer may be incomplete.

    A tetrahedron's corners are a path along its cube's edges, from the lowest corner to the highest.
    """
    generator = np.random.default_rng(seed)
    side = math.ceil(np.cbrt(cells / len(_PATHS)))
    shape = (math.ceil(cells / len(_PATHS) / side**2), side, side)
    # Grids are indexed [z, y, x], and vectors are (x, y, z).
    points = np.indices([count + 1 for count in shape])[::-1].astype(np.float64)
    points += generator.uniform(-_JITTER, _JITTER, points.shape)

    volumes = np.empty((math.prod(shape), len(_PATHS)), np.float32)
    neighbours, normals = np.empty((*volumes.shape, FACES), np.int32), np.empty((*volumes.shape, FACES, 3), np.float32)
    for index, path in enumerate(_PATHS):
        volumes[:, index], normals[:, index] = _tetrahedra(points, path)
        neighbours[:, index] = _neighbours(shape, path)
    neighbours[neighbours >= cells] = FAR_FIELD
    mesh = Mesh(volumes.ravel()[:cells], neighbours.reshape(-1, FACES)[:cells], normals.reshape(-1, FACES, 3)[:cells])
    return mesh.reordered(generator.permutation(cells).astype(np.int32)) if shuffled else mesh


def _tetrahedra(points: NDArray[np.float64], path: tuple[int, ...]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Every cube's volume and normals for one path. Face k lies opposite corner k."""
    origin, *others = (
        points[:, *(slice(1, None) if axis in path[:steps] else slice(-1) for axis in range(3))].reshape(3, -1)
        for steps in range(FACES)
    )
    edges = [corner - origin for corner in others]
    areas = np.array([np.cross(edges[k - 2], edges[k - 1], axis=0) / 2 for k in range(3)])
    signed_volumes = (areas[0] * edges[0]).sum(axis=0) / 3
    areas *= np.sign(signed_volumes)
    return np.abs(signed_volumes), np.array([-areas.sum(axis=0), *areas]).transpose(2, 0, 1)


def _neighbours(shape: tuple[int, int, int], path: tuple[int, ...]) -> NDArray[np.int64]:
    a, b, c = path
    place, cubes = np.indices(shape).reshape(3, -1), np.arange(math.prod(shape))

    def cell(other_path: tuple[int, ...], axis: int = 0, step: int = 0) -> NDArray[np.int64]:
        found = (cubes + step * math.prod(shape[axis + 1 :])) * len(_PATHS) + _PATHS.index(other_path)
        inside = (place[axis] + step >= 0) & (place[axis] + step < shape[axis])
        return np.where(inside, found, WALL if (axis, step) == (0, -1) else FAR_FIELD)

    return np.column_stack([cell((b, c, a), a, 1), cell((b, a, c)), cell((a, c, b)), cell((c, a, b), c, -1)])
