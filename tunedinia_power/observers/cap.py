"""What the power cap means for a window. Pure functions.

The driver holds the mean of the last second to the limit. So it lets a heavy load run free at first, then overshoots,
and hunts around the limit for seconds, with a period of about that second.
"""

import math
from statistics import fmean
from typing import NamedTuple

from tunedinia_power.gpu.nvml import POWER_CAP
from tunedinia_power.observers.window import Window

_CONTROL_PERIOD_S = 1.0
_CAPPED_WINDOW_S = 1.25
# Heat may still carry a load this near over the limit, and mostly does so early.
_NEAR = 0.98
_NEAR_WINDOW_S = 0.25
_AT_LIMIT = 0.015

_SETTLED_TIME_ERROR = 0.01
_UNSETTLED_TIME_ERROR = 0.03
# The controller moves clock and voltage together, so power changes at least twice as much as time does.
_TIME_PER_POWER = 0.5


class CapAllowance(NamedTuple):
    start_s: float
    """Where the counted part of the window starts."""
    awaited: bool = False
    """The window must go on."""
    hunting: bool = False
    """The counted part is one swing of the controller, so a trend within it means nothing."""
    time_error: float = 0.0
    power_error: float = 0.0
    """What the power may yet gain, where the cap holds it below the limit."""


def allow_for_cap(window: Window, start_s: float) -> CapAllowance:
    """`start_s` is where counting would start without a cap."""
    limit_w, settled_s, end_s = window.limit_w or math.inf, window.settled_s, window.end_s
    near = any(watts >= _NEAR * limit_w for watts in _watts_after(window, settled_s))
    held_s = max((state.time_s for state in window.states if POWER_CAP in state.throttles), default=None)
    if not near:
        # A cap that is left over from an earlier load: what follows its release is good at once.
        released_s = 0.0 if held_s is None else held_s + settled_s - window.lead_in_s
        if released_s < _CONTROL_PERIOD_S:
            return CapAllowance(max(start_s, released_s))

    too_early = end_s < _NEAR_WINDOW_S
    shares = [watts / limit_w for watts in _watts_after(window, start_s)] or [0.0]
    excess = fmean(shares) - 1
    if held_s is None and excess <= 0:
        return CapAllowance(start_s, awaited=too_early, time_error=_SETTLED_TIME_ERROR * too_early)
    if abs(excess) <= _AT_LIMIT and max(shares) - min(shares) <= 2 * _AT_LIMIT:
        # Steady at the limit is where the controller ends up, whatever it has done so far.
        return CapAllowance(start_s, awaited=too_early, time_error=_SETTLED_TIME_ERROR)
    if end_s < _CAPPED_WINDOW_S:
        time_error = math.hypot(_SETTLED_TIME_ERROR, _TIME_PER_POWER * excess)
        return CapAllowance(start_s, awaited=True, time_error=time_error, power_error=max(0.0, -excess))

    start_s = max(settled_s, end_s - _CONTROL_PERIOD_S)
    over = fmean(_watts_after(window, start_s) or [0.0]) > (1 + _AT_LIMIT) * limit_w
    return CapAllowance(start_s, over, True, _UNSETTLED_TIME_ERROR if over else _SETTLED_TIME_ERROR)


def _watts_after(window: Window, start_s: float) -> list[float]:
    return [sample.watts for sample in window.samples_between(start_s, window.end_s)]
