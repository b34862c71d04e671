"""What is learned while the first load warms a device up: how the sensor follows it, and whether to believe it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from tunedinia_power.errors import NoSensorError
from tunedinia_power.observers.recording import Recorder, Witness
from tunedinia_power.observers.step import Edge, find_edge, settle_shown_s, watch_rest
from tunedinia_power.observers.timer import Work
from tunedinia_power.observers.window import Window
from tunedinia_power.sensors.polling import EnergyCounter
from tunedinia_power.sensors.protocol import Sample, Sensor, Source

COUNTER_TOLERANCE = 0.15

_WARM_UP_S = 0.6
_SECOND_LOOK_S = 2.0
_SETTLED_S = 0.4
_OUT_OF_STEP = 1.37
# A heavy load runs free for half a second, and a low limit may be out of the clocks' reach.
_MOST_OVER_LIMIT = 2.5


@dataclass(frozen=True, slots=True)
class Calibration:
    idle_w: float | None = None
    counter_ratio: float | None = None
    """The energy counter's slope over the sensor's power, under one load."""
    loaded_w: float | None = None
    uses_counter: bool = False
    fault: str | None = None
    """Why the source is of no use."""
    stuck_w: float | None = None
    """The one value that it gave, idle and loaded."""
    is_lively: bool = False
    """Its value keeps changing under a steady load, so that one which stands still is frozen."""
    saw_step: bool = True
    """The load was far enough from idle to show how fast the source follows."""
    saw_sharp_step: bool = True
    """It was far enough to show a slow tail too."""

    @property
    def disagreement(self) -> float:
        """How far the other source is from the one in use, or 0 when a short comparison explains it."""
        if not self.counter_ratio or abs(self.counter_ratio - 1) <= COUNTER_TOLERANCE:
            return 0.0
        return abs(self.counter_ratio ** (-1 if self.uses_counter else 1) - 1)

    @property
    def error(self) -> float:
        """What its doubts add to a reading's. Nothing is known of the power behind a stuck value."""
        return math.hypot(self.disagreement, self.stuck_w is not None)

    def doubts(self, sensor_name: str | None) -> dict[str, str]:
        """Warnings, by the flag that rows get."""
        doubts = {}
        if self.disagreement:
            owner = "this GPU's" if sensor_name in ("nvml", "amd") else f"in the sensor '{sensor_name}', the"
            doubts["counter_disagrees"] = (
                f"{owner} energy counter reads {self.counter_ratio:.2f} times its power sensor; "
                f"the {'counter' if self.uses_counter else 'power'} is used, and energy_error includes the difference"
            )
        if self.stuck_w is not None:
            doubts["sensor_stuck"] = (
                f"the sensor '{sensor_name}' reads exactly {self.stuck_w:g} W both idle and loaded, so it seems "
                "stuck; energy then only repeats the time, and energy_error is 100%"
            )
        return doubts


def impossible(watts: float | None, limit_w: float | None) -> str | None:
    """What is wrong with a power that has lasted, if anything."""
    if watts and limit_w and watts > _MOST_OVER_LIMIT * limit_w:
        return f"reads {watts:,.0f} W, which is {watts / limit_w:.0f} times the limit of {limit_w:g} W"
    return None


def only_value(values_w: Sequence[float | None]) -> float | None:
    distinct = set(values_w) - {None}
    return distinct.pop() if len(distinct) == 1 else None


def second_opinion(sensor: Sensor, source: Source) -> Source | None:
    """A counter is checked against a power, and a power against the counter."""
    if not isinstance(source, EnergyCounter):
        return None if sensor.energy_j() is None else EnergyCounter(sensor.energy_j)
    with suppress(NoSensorError):
        return next((other for other in sensor.sources() if not isinstance(other, EnergyCounter)), None)
    return None


def calibrate(recorder: Recorder, work: Work, *, again: bool = False) -> Calibration:
    """`again` is for a device that is under this load already, so that no rise will show."""
    sensor, source = recorder.sensor, recorder.source
    if sensor is None or source is None:
        recorder.record(work, recorder.new_window(), _WARM_UP_S, lambda _: True)
        return Calibration()
    source.measured_settle_s = None
    other = second_opinion(sensor, source)
    looks = [_look(recorder, source, other, work, _WARM_UP_S, patient=again)]
    first, settle_s = looks[0].calibration, settle_shown_s(looks[0].edges)
    slow = settle_s is not None and settle_s > source.response.settle_s + source.response.period_s / 2
    if not first.fault and (slow or first.disagreement or looks[0].has_stairs):
        # A late stamp or a slow wake happens once, and a slow source needs a longer load to show its whole step.
        least_s = max((settle_s or 0.0) + _WARM_UP_S, _SECOND_LOOK_S if first.disagreement else 0.0)
        looks.append(_look(recorder, source, other, work, least_s, patient=slow))
        settle_s = settle_shown_s(looks[1].edges) or (settle_s if first.saw_sharp_step else None)
        if looks[1].has_stairs or (looks[0].has_stairs and not looks[1].falls_smoothly):
            # Each step met the hold at some phase. The latest of six is nearly always over half of the worst.
            looks.append(_look(recorder, source, other, work, _OUT_OF_STEP * least_s))
            settle_s = 2 * max(edge.arrived_s for look in looks for edge in look.edges if edge.is_seen)
    source.measured_settle_s = settle_s
    last = looks[-1].calibration
    # Faint edges that called for a second look settle nothing, so a heavier load should be looked at too.
    return replace(last, stuck_w=_stuck_w(looks), saw_step=last.saw_sharp_step if slow else last.saw_step)


@dataclass(frozen=True, slots=True)
class _Look:
    calibration: Calibration
    rise: Edge | None = None
    fall: Edge | None = None

    @property
    def edges(self) -> list[Edge]:
        return [edge for edge in (self.rise, self.fall) if edge]

    @property
    def falls_smoothly(self) -> bool:
        return self.fall is not None and self.fall.is_seen and self.fall.is_smooth

    @property
    def has_stairs(self) -> bool:
        return any(edge.is_stair for edge in self.edges) and not self.falls_smoothly


def _stuck_w(looks: Sequence[_Look]) -> float | None:
    values_w = {look.calibration.stuck_w for look in looks}
    return values_w.pop() if len(values_w) == 1 else None


def _look(
    recorder: Recorder, source: Source, other: Source | None, work: Work, least_s: float, patient: bool = False
) -> _Look:
    """One load and one rest."""
    window, witnesses = recorder.new_window(), [Witness(other)] if other else []
    other_settle_s = other.response.settle_s if other and not isinstance(other, EnergyCounter) else 0.0

    def enough(so_far: Window) -> bool:
        response = source.response
        needed_s = max(response.settle_s, other_settle_s) + max(_SETTLED_S, 3 * response.period_s)
        return not source.awaits_period and so_far.end_s >= needed_s

    source.relearn_period()
    recorder.record(work, window, least_s, enough, *witnesses)
    source.fix_period()
    if not window.samples:
        return _Look(Calibration(fault="gave no value that can be right, or does not count, under load"))

    end_s = window.end_s
    rise = find_edge(window.samples, window.before_w, source.response, end_s)
    loaded = [Sample(time_s - end_s, watts) for time_s, watts in window.samples]
    rest = watch_rest(source, loaded, window.origin_s + end_s, rise, patient)
    # A long launch may have phases of its own, which are no step.
    if not (rise and rise.is_sharp and rise.has_ended and len(window.batches) >= 12):
        rise = None
    edges = [rise, rest.fall]
    settle_s = settle_shown_s(edges)

    uses_counter, ratio = isinstance(source, EnergyCounter), None
    for witness in witnesses:
        if uses_counter and only_value([witness.before_w, *(sample.watts for sample in witness.samples)]):
            continue  # A stuck power is no witness.
        from_s = max(settle_s or source.response.settle_s, other_settle_s, 0.6 * least_s - 0.2)
        slopes, powers = (window.samples, witness.samples) if uses_counter else (witness.samples, window.samples)
        ratio = _counter_ratio([slope for slope in slopes if from_s <= slope.time_s <= end_s], powers)
    steady_w = [sample.watts for sample in window.samples_between(max(end_s / 2, settle_s or 0.0), end_s)]
    changes = sum(earlier != later for earlier, later in pairwise(steady_w))
    all_w = [window.before_w, *(sample.watts for sample in (*window.samples, *rest.samples))]
    found = Calibration(
        idle_w=rest.idle_w,
        counter_ratio=ratio,
        loaded_w=fmean(steady_w) if steady_w else None,
        uses_counter=uses_counter,
        fault=impossible(rest.idle_w, window.limit_w),
        stuck_w=None if uses_counter else only_value(all_w),
        is_lively=not uses_counter and changes >= max(2, 0.6 * (len(steady_w) - 1)),
        saw_step=settle_s is not None,
        saw_sharp_step=any(edge and edge.is_sharp for edge in edges),
    )
    return _Look(found, rise, rest.fall)


def _counter_ratio(slopes: Sequence[Sample], powers: Sequence[Sample]) -> float | None:
    if len(slopes) < 3:
        return None
    # Each slope covers the time since the one before it.
    powers_w = [watts for time_s, watts in powers if slopes[0].time_s < time_s <= slopes[-1].time_s]
    spans_s = [later.time_s - earlier.time_s for earlier, later in pairwise(slopes)]
    return fmean([slope.watts for slope in slopes[1:]], spans_s) / fmean(powers_w) if powers_w else None
