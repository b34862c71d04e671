"""How many registers a thread can have, for spaces that leave out what would spill."""

from tunedinia_power.gpu.plan import ceil_div

_PER_LANE = 512
"""An SM has four schedulers, each with this many registers for each of its 32 lanes, which it hands out in eights."""
_MOST = 255


def register_budget(threads_per_sm: int) -> int:
    return min(_MOST, _PER_LANE // ceil_div(threads_per_sm, 4 * 32) // 8 * 8)
