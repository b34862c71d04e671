"""The C library's random streams, from which Rodinia's built-in problems are defined."""

import math

import numpy as np
from numpy.typing import NDArray

_LAG = 31
_SHORT_LAG = 3
_DISCARDED = 310
_PIECE, _STRETCHES = 96, 2000
"""So many words of so many stretches are made at once. They stay in the cache while they are put in order."""


def rand(seed: int, count: int) -> NDArray[np.int32]:
    """The first `count` values of glibc's `rand()` after `srand(seed)`."""
    words = [seed or 1]
    for _ in range(_LAG - 1):
        words.append(16807 * words[-1] % (2**31 - 1))
    state = np.array(words[_SHORT_LAG:] + words[:_SHORT_LAG], np.uint32)

    # The recurrence is linear, so a matrix jumps ahead, and many stretches of the stream advance side by side.
    total = _DISCARDED + count
    pieces = math.ceil(math.sqrt(total) / _PIECE)
    jump = np.linalg.matrix_power(_advance(np.eye(_LAG, dtype=np.uint32), _PIECE)[-_LAG:], pieces)
    starts = [state]
    for _ in range((total - 1) // (pieces * _PIECE)):
        starts.append(jump @ starts[-1])
    stream = np.empty((len(starts), pieces, _PIECE), np.uint32)
    for first in range(0, len(starts), _STRETCHES):
        latest = np.stack(starts[first : first + _STRETCHES], axis=1)
        for piece in range(pieces):
            latest = _advance(latest[-_LAG:], _PIECE)
            stream[first : first + _STRETCHES, piece] = (latest >> 1).T
    return stream.ravel()[_DISCARDED:total].view(np.int32)


def _advance(states: NDArray[np.uint32], length: int) -> NDArray[np.uint32]:
    words = np.empty((_LAG + length, states.shape[1]), np.uint32)
    words[:_LAG] = states
    for index in range(_LAG, _LAG + length):
        np.add(words[index - _LAG], words[index - _SHORT_LAG], out=words[index])
    return words[_LAG:]


def unit_draws(draws: NDArray[np.int32]) -> NDArray[np.float32]:
    """Draws of 31 bits as float32 in [0, 1]."""
    return draws.astype(np.float32) * np.float32(2.0**-31)
