"""Elimination without pivoting, as gaussian and lud share it. Its device code is in `elimination_*.cuh`."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tunedinia_power.apps.contract import Config
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import round_up

PANEL_WIDTHS = (32, 64, 128)
PANEL_BLOCK = (16, 16)
"""As in the panel's kernel."""
_FLOATS_PER_CACHE_LINE = 32
_REFERENCE_PANEL = 64  # Pivots per matrix product. One at a time, the default problems would take minutes.


def matrix_by_distance(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """A[i, j] = values[|i - j|], as a read-only view that takes no time or memory to make."""
    return sliding_window_view(np.concatenate([values[:0:-1], values]), len(values))[::-1]


def dominant_matrix(n: int, generator: np.random.Generator) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A random, unsymmetric and diagonally dominant matrix, and the signs of its rows.

    With a positive diagonal and all else negative, elimination only ever adds terms of one sign, so every element of
    the answer has a small relative error. Flipping the signs of whole rows and columns keeps that so.
    """
    matrix = generator.random((n, n), np.float32) - np.float32(1.1)
    np.fill_diagonal(matrix, -matrix.sum(axis=1) * generator.uniform(1.2, 2.0, n))
    row_signs, col_signs = generator.choice(np.array([-1, 1], np.float32), (2, n))
    matrix *= row_signs[:, np.newaxis]
    matrix *= col_signs
    return matrix, row_signs


@np.errstate(all="ignore")  # A zero pivot spreads NaN, as on the GPU, and is reported from the result.
def eliminate_in_place(work: NDArray[np.floating]) -> None:
    """Leaves U, with the multipliers below its diagonal. Columns beyond the square are right-hand sides."""
    for first in range(0, len(work), _REFERENCE_PANEL):
        end = min(first + _REFERENCE_PANEL, len(work))
        for pivot in range(first, end):
            done, rest = slice(first, pivot), slice(pivot + 1, None)
            work[pivot, pivot:] -= work[pivot, done] @ work[done, pivot:]
            work[rest, pivot] -= work[rest, done] @ work[done, pivot]
            work[rest, pivot] /= work[pivot, pivot]
        work[end:, end:] -= work[end:, first:end] @ work[first:end, end:]


def padded_shape(n: int) -> tuple[int, int]:
    """Whole panels of any width. One more cache line keeps the pitch from being a power of two."""
    rows = round_up(n, max(PANEL_WIDTHS))
    return rows, rows + _FLOATS_PER_CACHE_LINE


def padded_matrix(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """Continued by the identity, which changes nothing else."""
    n = len(matrix)
    padded = np.eye(*padded_shape(n), dtype=np.float32)
    padded[:n, :n] = matrix
    return padded


def tile_shape(config: Config) -> tuple[int, int]:
    """The rows and columns that one block updates."""
    return config["block_size_y"] * config["rows_per_thread"], config["block_size_x"] * config["cols_per_thread"]


def update_shared_bytes(config: Config) -> int:
    """Two stages of operands: one is used while the next arrives."""
    return 2 * 4 * config["staged_pivots"] * sum(tile_shape(config))


def tile_fits(config: Config, device: DeviceLimits) -> bool:
    across, down = config["block_size_x"], config["block_size_y"]
    # A shape and its transpose perform alike, so only one of them is offered.
    if not down <= across < 32 or config["cols_per_thread"] > config["rows_per_thread"]:
        return False
    # Larger stages are for the one launch, whose tiles take many more pivots than a panel has.
    if config["staged_pivots"] > 16:
        return False
    every_thread_copies = config["staged_pivots"] * max(tile_shape(config)) >= 4 * across * down
    return every_thread_copies and update_shared_bytes(config) <= device.shared_bytes_per_block
