"""Work that repeats in step with the sensor. Pure functions.

Behind its samples, a sensor looks at the power at regular instants. If a launch takes as long as one interval, or a
simple fraction or multiple of it, every look falls on the same parts of the launch, and the samples are steady and
wrong. Short pauses move the looks along. A few at the start show whether that matters, and if so they go on.
"""

import math
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from tunedinia_power.gpu.nvml import POWER_CAP
from tunedinia_power.observers.lag import without_lag_w
from tunedinia_power.observers.window import Window

PAUSE_RANGE_S = (0.0, 1.7e-4)
"""With the host's own delay, the pauses of a trial add up to about one interval between looks."""
BETWEEN_PAUSES_S = 0.01

# The looks to a launch, and by how much they may be off, since the interval differs from board to board. More looks
# cover a launch well enough, and the board's capacitors smooth a shorter one. The beat at one look is so strong that
# it also shows 4% further out, where it is as fast as the samples themselves.
_IN_STEP = {**dict.fromkeys((1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 2, 2, 3), 0.04), 1: 0.07}
_TRIAL_PAUSES = 8
# A look that falls into a pause lowers a sample by up to 4%.
_WIDEST_STEADY_RANGE = 0.08
_WIDEST_STEADY_SHIFT = 0.035
_LEAST_SAMPLES_IN_PAUSES = 12


class BeatAllowance(NamedTuple):
    start_s: float = 0.0
    """The counted part of the window starts no sooner."""
    awaited: bool = False
    """The window must go on."""
    wants_pause: bool = False
    found: bool = False


def allow_for_beat(window: Window) -> BeatAllowance:
    response = window.response
    if response is None or not response.look_period_s or window.end_s <= window.lead_in_s:
        return BeatAllowance()
    # The cap moves the clock, and with it the time of a launch.
    if any(POWER_CAP in state.throttles for state in window.states):
        return BeatAllowance()
    pauses_s = window.pauses_s
    if len(pauses_s) < _TRIAL_PAUSES:
        on_trial = bool(pauses_s) or _is_in_step(window, response.look_period_s)
        return BeatAllowance(awaited=on_trial, wants_pause=on_trial)

    trial_end_s = pauses_s[_TRIAL_PAUSES - 1] + response.lag_s
    calm_s = trial_end_s + response.lag_s
    trial_w = without_lag_w(window, max(pauses_s[0], window.first_use_s), trial_end_s)
    later_w = without_lag_w(window, calm_s, window.end_s)[:2]
    if not _differ(trial_w, later_w) and len(pauses_s) == _TRIAL_PAUSES:
        return BeatAllowance(calm_s if len(later_w) == 2 else 0.0, awaited=len(later_w) < 2)
    counted_s = max(window.end_s / 2, pauses_s[: _TRIAL_PAUSES + 1][-1])
    is_early = window.end_s - counted_s < _LEAST_SAMPLES_IN_PAUSES * response.period_s
    return BeatAllowance(0.0 if is_early else counted_s, is_early, wants_pause=True, found=True)


def without_pauses_w(window: Window, start_s: float, watts: float) -> float:
    """The power of the work alone, from the mean power of the batches that begin at `start_s` or later."""
    if not window.pauses_s or window.pauses_s[-1] <= start_s:
        return watts
    share = sum(batch.paused_s for batch in window.batches if batch.end_s > start_s) / (window.end_s - start_s)
    return (watts - share * (window.idle_w or 0.0)) / (1 - share)


def _is_in_step(window: Window, look_period_s: float) -> bool:
    launches_s = [
        (later.end_s - earlier.end_s - later.paused_s) / later.launches
        for earlier, later in pairwise(window.batches[-4:])
    ]
    looks = median(launches_s) / look_period_s if launches_s else math.inf
    return any(abs(looks / each - 1) <= leeway for each, leeway in _IN_STEP.items())


def _differ(trial_w: list[float], later_w: list[float]) -> bool:
    all_w = [*trial_w, *later_w]
    if all_w and max(all_w) - min(all_w) > _WIDEST_STEADY_RANGE * fmean(all_w):
        return True
    return bool(trial_w) and len(later_w) == 2 and abs(fmean(trial_w) / fmean(later_w) - 1) > _WIDEST_STEADY_SHIFT
