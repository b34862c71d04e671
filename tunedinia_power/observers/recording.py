"""Recording one window: the GPU is kept busy and the sensor is polled, until the caller has seen enough."""

import random
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from tunedinia_power.errors import TunediniaError
from tunedinia_power.observers.beat import BETWEEN_PAUSES_S, PAUSE_RANGE_S, allow_for_beat
from tunedinia_power.observers.timer import Feeder, Timer, Work
from tunedinia_power.observers.window import BoardState, Window
from tunedinia_power.sensors import timebase
from tunedinia_power.sensors.protocol import Sample, Sensor, Source

POLL_S = 0.005
"""How often a source is asked where nothing else sets the pace."""

_TICK_S = 0.002
_STATE_INTERVAL_S = 0.02
# Queued work rides out a stall of the host, but what is still queued when the window ends costs time.
_LEAST_QUEUED_S = 0.012
_MOST_QUEUED_S = 0.06
_LONGEST_LAUNCH_S = 3600.0


@dataclass(slots=True)
class Witness:
    """Another source, read alongside the first."""

    source: Source
    before_w: float | None = None
    samples: list[Sample] = field(default_factory=list)

    def view_of(self, window: Window) -> Window:
        """The same launches with this source's samples, and nothing that belongs to the other sensor's device."""
        return Window(self.source.response, window.lead_in_s, self.before_w, None, self.samples, window.batches)


@dataclass(slots=True)
class Recorder:
    timer: Timer
    sensor: Sensor | None = None
    source: Source | None = None
    evens_out_beats: bool = False
    """Whether it may pause work that repeats in step with the sensor."""

    def new_window(self, lead_in_s: float = 0.0) -> Window:
        return Window(self.source.response if self.source else None, lead_in_s)

    def record(
        self,
        work: Work,
        window: Window,
        least_s: float,
        enough: Callable[[Window], bool],
        *witnesses: Witness,
    ) -> None:
        """Fill `window` for `least_s`, and then until `enough`. The stream is idle afterwards."""
        for witness in witnesses:
            witness.before_w = witness.source.begin()
        if self.source:
            window.before_w = self.source.begin()
        with ExitStack() as stack:
            feeder = stack.enter_context(closing(self.timer.start(work)))

            window.origin_s = feeder.origin_s

            def poll() -> None:
                if self.source:
                    window.samples.extend(samples_since(self.source, feeder.origin_s))

            def poll_witnesses() -> None:
                for witness in witnesses:
                    witness.samples.extend(samples_since(witness.source, feeder.origin_s))

            if self.timer.blocks:
                if self.source:
                    stack.callback(
                        timebase.repeat_in_background(poll, (2 if self.source.keeps_samples else 1) * POLL_S)
                    )
                if witnesses:
                    stack.callback(timebase.repeat_in_background(poll_witnesses, POLL_S))
            feeder.feed(0.0)
            feeding = True
            while feeding or feeder.busy:
                # At either end, a short launch should not be kept waiting for a whole tick.
                hurried = feeder.elapsed_s < _TICK_S or (
                    not feeding and feeder.elapsed_s < window.end_s + _LEAST_QUEUED_S
                )
                feeder.wait(_TICK_S / 4 if hurried else _TICK_S)
                finished = feeder.collect()
                window.batches += finished
                if not self.timer.blocks:
                    poll()
                if feeding and finished and window.end_s >= least_s and enough(window):
                    feeding = False
                if feeding:
                    self._feed(feeder, window, least_s)
                    if not self.timer.blocks:
                        poll_witnesses()
                if feeder.busy:
                    self._note_state(window, feeder.elapsed_s)
                if feeder.elapsed_s - window.end_s > _LONGEST_LAUNCH_S:
                    raise TunediniaError(f"a launch did not finish in {_LONGEST_LAUNCH_S:g} s")

    def _feed(self, feeder: Feeder, window: Window, least_s: float) -> None:
        horizon_s = _horizon_s(feeder.elapsed_s, least_s)
        if self.evens_out_beats and window.response and window.response.look_period_s:
            if wants_pause := allow_for_beat(window).wants_pause:
                # Seeded, so that a simulated run repeats. A pause of one length could itself be in step.
                feeder.pause(random.Random(f"{window.origin_s} {len(window.pauses_s)}").uniform(*PAUSE_RANGE_S))
                window.pauses_s.append(feeder.elapsed_s)
            # A pause waits for all that is queued, and the first may be due as soon as a launch is timed.
            if wants_pause or window.end_s < window.lead_in_s + BETWEEN_PAUSES_S:
                horizon_s = feeder.elapsed_s + BETWEEN_PAUSES_S
        feeder.feed(horizon_s)

    def _note_state(self, window: Window, elapsed_s: float) -> None:
        sensor = self.sensor
        if sensor is None or elapsed_s < (window.states[-1].time_s if window.states else 0.0) + _STATE_INTERVAL_S:
            return
        if not window.states:
            # These can take milliseconds, which cost nothing now that the queue is at its longest.
            window.limit_w = sensor.enforced_limit_w()
            window.process_count = sensor.process_count()
            window.memory_clock_mhz = sensor.memory_clock_mhz()
        if len(window.states) % 3 == 0:
            window.temperature_c = sensor.temperature_c()
        window.states.append(BoardState(elapsed_s, sensor.throttles(), sensor.core_clock_mhz()))


def _horizon_s(elapsed_s: float, least_s: float) -> float:
    overtime_s = max(0.0, elapsed_s - least_s)
    return min(elapsed_s + _MOST_QUEUED_S, max(least_s, elapsed_s) + _LEAST_QUEUED_S + overtime_s / 10)


def samples_since(source: Source, origin_s: float) -> list[Sample]:
    return [Sample(time_s - origin_s, watts) for time_s, watts in source.poll()]
