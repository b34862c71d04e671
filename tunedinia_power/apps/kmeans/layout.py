"""How kmeans's arrays lie in device memory."""

import numpy as np

from tunedinia_power.apps.contract import Arrays
from tunedinia_power.apps.kmeans.problem import Clustering
from tunedinia_power.gpu.plan import round_up

_PANEL_POINTS = 128
_WIDEST_TILE_POINTS = 256  # A staged tile is copied whole, even the last.
_MOST_SUM_COPIES = 16
_MOST_SUM_VALUES = 1 << 16


def row_pitch(d: int) -> int:
    """An odd number of loads from point to point, so that the lanes of a warp use different banks of shared memory."""
    if d % 8:
        return d
    return d + 4 if d >= 32 else d + 1


def centre_pitch(d: int) -> int:
    return round_up(d, 4)


def bin_values(problem: Clustering) -> int:
    """One set of bins: for each cluster its sums, then its count in a load of its own."""
    row_vector = next(width for width in (4, 2, 1) if row_pitch(problem.d) % width == 0)
    return problem.k * (problem.d + row_vector)


def sum_copies(problem: Clustering) -> int:
    """Where there are few bins, copies of them spread the atomics."""
    return max(1, min(_MOST_SUM_COPIES, _MOST_SUM_VALUES // bin_values(problem)))


def constants(problem: Clustering) -> dict[str, int]:
    return {
        "FEATURES": problem.d,
        "CLUSTERS": problem.k,
        "ROW_PITCH": row_pitch(problem.d),
        "PANEL_POINTS": _PANEL_POINTS,
        "SUM_COPIES": sum_copies(problem),
    }


def inputs(problem: Clustering) -> Arrays:
    n, d = problem.n, problem.d
    extra_points, extra_features = round_up(n, _WIDEST_TILE_POINTS) - n, row_pitch(d) - d
    rows = problem.points
    if extra_points or extra_features:
        rows = np.pad(rows, ((0, extra_points), (0, extra_features)))
    panels = np.ascontiguousarray(rows.reshape(-1, _PANEL_POINTS, row_pitch(d))[:, :, :d].transpose(0, 2, 1))
    first_centres = np.pad(problem.points[: problem.k], ((0, 0), (0, centre_pitch(d) - d)))
    return {"rows": rows, "panels": panels, "first_centres": first_centres}
