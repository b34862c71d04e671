"""From a window's raw record to steady power and time, with their uncertainties. Pure functions.

Errors are relative half-widths, meant to hold a reading of several seconds at least 9 times in 10.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from tunedinia_power.observers.beat import allow_for_beat, without_pauses_w
from tunedinia_power.observers.cap import allow_for_cap
from tunedinia_power.observers.lag import without_lag_w
from tunedinia_power.observers.window import Batch, Window
from tunedinia_power.sensors.protocol import Response

SCREENING_WINDOW_S = 0.1

# Leakage follows the chip's temperature. Long readings differ by the first figure; a screening window by both.
_LASTING_HEAT_ERROR = 0.012
_EARLY_HEAT_ERROR = 0.022

_LEAST_TIME_ERROR = 0.002
_LEAST_SAMPLES = 2


@dataclass(frozen=True, slots=True)
class PowerEstimate:
    watts: float
    error: float
    lowest_w: float
    highest_w: float
    sample_count: int


@dataclass(frozen=True, slots=True)
class Estimate:
    start_s: float
    """Where the part of the window that counts begins."""
    launch_s: float
    time_error: float
    power: PowerEstimate | None
    awaits_cap: bool
    """The power cap is in play, and has not had the time to act."""
    host_bound: bool
    awaits_beat: bool = False
    """The launch repeats in step with the sensor, and pauses have not yet shown or evened out the effect."""
    has_beat: bool = False

    @property
    def error(self) -> float:
        """Of energy, or of time where there is no sensor."""
        return math.hypot(self.time_error, self.power.error if self.power else 0.0)

    def meets(self, precision: float) -> bool:
        return self.error <= precision and not self.awaits_cap and not self.awaits_beat


def shortest_window_s(window: Window) -> float:
    if window.response is None:
        return window.lead_in_s + SCREENING_WINDOW_S / 2
    if window.is_brisk and window.response.lag_s:
        return window.settled_s + window.response.period_s
    sensor_s = window.response.settle_s + _LEAST_SAMPLES * window.response.period_s
    return window.lead_in_s + max(SCREENING_WINDOW_S, sensor_s)


def estimate(window: Window) -> Estimate | None:
    """What the window shows so far; None while that is too little to say anything."""
    if not window.batches:
        return None
    settled_s, beat = window.settled_s, allow_for_beat(window)
    # The later half is nearer to the steady state, so a longer window also leaves more of its start behind.
    cap = allow_for_cap(window, max(settled_s, window.end_s / 2, beat.start_s))

    edges_s = [0.0, *(batch.end_s for batch in window.batches)]
    first = _first_batch(edges_s, cap.start_s, settled_s)
    if first is None:
        return None
    batches, edges_s = window.batches[first:], edges_s[first:]
    start_s = max(edges_s[0], settled_s)
    middle_s = edges_s[len(edges_s) // 2] if len(batches) > 1 and not cap.hunting else None

    launch_s, time_error = _steady_time(batches, edges_s, cap.hunting)
    power = None
    if window.response is not None:
        if len(window.samples_between(start_s, window.end_s)) < _LEAST_SAMPLES:
            return None
        power = _steady_power(window, window.response, start_s, middle_s, launch_s)
        watts = without_pauses_w(window, edges_s[0], power.watts)
        power = replace(power, watts=watts, error=math.hypot(power.error, cap.power_error))
    host_bound = sum(batch.starved for batch in batches) > len(batches) / 2
    time_error = math.hypot(time_error, cap.time_error)
    return Estimate(start_s, launch_s, time_error, power, cap.awaited, host_bound, beat.awaited, beat.found)


def _first_batch(edges_s: Sequence[float], start_s: float, settled_s: float) -> int | None:
    """Only whole launches count, because a long one may draw different power in its phases."""
    last = len(edges_s) - 2
    first = bisect_left(edges_s, start_s)
    if first <= last:
        return first
    if start_s > edges_s[-1]:
        return None
    lost_s = settled_s - edges_s[last]
    return last if lost_s <= 0.1 * (edges_s[-1] - edges_s[last]) else None


def _steady_time(batches: Sequence[Batch], edges_s: Sequence[float], hunting: bool) -> tuple[float, float]:
    spans_s = [end - start - batch.paused_s for batch, (start, end) in zip(batches, pairwise(edges_s), strict=True)]
    launch_s = sum(spans_s) / sum(batch.launches for batch in batches)
    each_s = [span_s / batch.launches for span_s, batch in zip(spans_s, batches, strict=True)]
    half = len(each_s) // 2
    trend_s = fmean(each_s[half:]) - fmean(each_s[:half]) if half and not hunting else 0.0
    # Waiting for the host only ever adds time, so the quicker batches show what it added.
    waited_s = launch_s - sorted(each_s)[len(each_s) // 4] if any(batch.starved for batch in batches) else 0.0
    return launch_s, math.hypot(_LEAST_TIME_ERROR, math.hypot(noise_of_mean(each_s), trend_s, waited_s) / launch_s)


def _steady_power(
    window: Window, response: Response, start_s: float, middle_s: float | None, launch_s: float
) -> PowerEstimate:
    samples = window.samples_between(start_s, window.end_s)
    raw_w = [sample.watts for sample in samples]
    values_w = without_lag_w(window, start_s, window.end_s)
    watts = fmean(values_w)

    trend_w = 0.0
    if middle_s is not None:
        half = min(max(sum(sample.time_s <= middle_s for sample in samples), 1), len(samples) - 1)
        trend_w = fmean(values_w[half:]) - fmean(values_w[:half])
        if launch_s < response.period_s:
            trend_w = max(abs(trend_w), _wander(values_w))
    # Power above the limit cannot last.
    excess_w = max(0.0, watts - window.limit_w) if window.limit_w else 0.0
    heat = _LASTING_HEAT_ERROR + _EARLY_HEAT_ERROR * math.sqrt(min(1.0, SCREENING_WINDOW_S / window.end_s))
    error = math.hypot(heat, math.hypot(noise_of_mean(values_w), trend_w, watts - fmean(raw_w), excess_w) / watts)
    return PowerEstimate(watts, error, min(values_w), max(values_w), len(samples))


def _wander(values: Sequence[float]) -> float:
    """What an unfinished swing may add to the mean.

    A sensor that looks at regular moments beats against a launch whose power varies within it, when their periods
    nearly match. Such a swing can be slow, and have equal halves.
    """
    mean = fmean(values)
    crossings = sum((earlier < mean) != (later < mean) for earlier, later in pairwise(values))
    return math.sqrt(fmean((value - mean) ** 2 for value in values)) / max(1, crossings - 1)


def noise_of_mean(values: Sequence[float]) -> float:
    """Two standard errors of the mean, from successive differences, which slow changes hardly enter."""
    if len(values) < 2:
        return 0.0
    variance = fmean((later - earlier) ** 2 for earlier, later in pairwise(values)) / 2
    return 2 * math.sqrt(variance / len(values))
