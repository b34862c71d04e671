"""Measuring the steady time, power and energy of a launch by running it back to back."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Self

from tunedinia_power.errors import InputError
from tunedinia_power.gpu.device import Device
from tunedinia_power.gpu.foreign import ForeignDevice
from tunedinia_power.observers.channel import Channel
from tunedinia_power.observers.cuda_timer import CudaTimer
from tunedinia_power.observers.estimator import Estimate, shortest_window_s
from tunedinia_power.observers.haste import Haste
from tunedinia_power.observers.host_timer import HostTimer
from tunedinia_power.observers.reading import MeasurementWarning, Reading
from tunedinia_power.observers.recording import Recorder, Witness
from tunedinia_power.observers.time_limit import LimitedTimer
from tunedinia_power.observers.timer import Timer, Work
from tunedinia_power.observers.warmth import Warmth
from tunedinia_power.observers.window import Window
from tunedinia_power.rows import UNITS, Config
from tunedinia_power.sensors import timebase
from tunedinia_power.sensors.choice import open_sensors
from tunedinia_power.sensors.protocol import Sensor, SensorChoice

DEFAULT_PRECISION = 0.04
DEFAULT_DEADLINE_S = 3.0

# A GPU that rests for longer than this may have lowered its clocks.
_LONGEST_REST_S = 1.0
_LEAD_IN_S = 0.15
_SILENT_SENSOR_S = 3.0


def check_goal(precision: object, deadline_s: object) -> None:
    if not (isinstance(precision, Real) and 0 < float(precision) < 1):
        raise InputError(f"precision is a fraction between 0 and 1, such as 0.02 for 2%, not {precision!r}")
    if not (isinstance(deadline_s, Real) and 0 < float(deadline_s) < math.inf):
        raise InputError(f"deadline_s must be a positive number of seconds, not {deadline_s!r}")


class Meter:
    """Reads work with one timer and its sensors, all of which it closes in the end. With no sensor it reads time.

    The first reading takes about 0.75 s longer than the rest, and more with a slow sensor: it warms the device up and
    calibrates. The sensors `beside` the first are read in the same windows, and add columns of their own.
    """

    def __init__(
        self,
        timer: Timer,
        sensor: Sensor | None,
        *,
        beside: Sequence[Sensor] = (),
        require_power: bool = True,
        precision: float = DEFAULT_PRECISION,
        deadline_s: float = DEFAULT_DEADLINE_S,
    ) -> None:
        check_goal(precision, deadline_s)
        self.idle_processes = 0
        """Processes known to hold the device without using it, which do not count as sharing it."""
        self._precision = precision
        self._deadline_s = deadline_s
        self._last_busy_s = -math.inf
        self._warmth = Warmth()
        self._warned: set[str] = set()
        self._channels = [Channel(Recorder(timer, each), required=require_power) for each in (sensor, *beside)]
        self._main = self._channels[0]
        try:
            for channel in self._channels:
                channel.open()
        except BaseException:
            self.close()
            raise

    @classmethod
    def for_device(
        cls,
        device: Device | None,
        *,
        sensor: SensorChoice = None,
        foreign: ForeignDevice | None = None,
        require_power: bool = True,
        precision: float = DEFAULT_PRECISION,
        deadline_s: float = DEFAULT_DEADLINE_S,
    ) -> Self:
        """With the timer and the sensors that suit a CUDA device. With None, work is timed by the host's clock, and
        runs on the host unless `foreign` names its device."""
        check_goal(precision, deadline_s)
        opened = open_sensors(sensor, device, required=require_power, foreign=foreign)
        return cls(
            CudaTimer() if device else HostTimer(),
            opened[0] if opened else None,
            beside=opened[1:],
            require_power=require_power,
            precision=precision,
            deadline_s=deadline_s,
        )

    @property
    def sensor(self) -> Sensor | None:
        """None if it reads time alone."""
        return self._main.sensor

    @property
    def sensors_beside(self) -> list[Sensor]:
        return [channel.sensor for channel in self._channels[1:] if channel.sensor]

    @property
    def units_beside(self) -> dict[str, str]:
        """Of the columns that the further sensors add."""
        return {f"{key}_{each.name}": UNITS[key] for each in self.sensors_beside for key in ("energy", "power")}

    def read(self, work: Work, *, window_s: float | None = None, haste: Haste | None = None) -> Reading:
        """Replay `work` for at least `window_s`, and on until the precision is met or the deadline has passed.

        With `haste` the window may end sooner, or raise TooSlow.
        """
        while True:
            channels = [self._main, *(channel for channel in self._channels[1:] if channel.sensor)]
            if waiting := next((channel for channel in channels if channel.calibration is None), None):
                began_s = timebase.now_s()
                waiting.calibrate(work)
                self._note_work(began_s)
                continue
            seen = self._record(work, window_s or 0.0, channels, haste)
            verdicts = [channel.accepts(*each) for channel, each in zip(channels, seen, strict=True)]
            if all(verdicts):
                main, *beside = (
                    channel.reading(window, result, self._warmth.error)
                    for channel, (window, result) in zip(channels, seen, strict=True)
                    if result is not None
                )
                return self._flagged(replace(main, beside=tuple(beside)), haste)

    def checked_for_settings(self, reading: Reading, config: Config) -> Reading:
        """Flagged if the GPU did not hold the clocks or the limit that `config` asked for."""
        held = reading.not_granted(config)
        for name, value in held.items():
            self.warn_once(name, f"{name}={config[name]} was asked for, but the GPU ran at {value:g}")
        return reading.flagged("setting_not_granted") if held else reading

    def warn_once(self, topic: str, message: str) -> None:
        """Rows carry a flag each time, but a sweep should not bury its user in warnings."""
        if topic not in self._warned:
            self._warned.add(topic)
            warnings.warn(message, MeasurementWarning, stacklevel=2)

    def close(self) -> None:
        self._main.recorder.timer.close()
        for channel in self._channels:
            if channel.recorder.sensor is not None:
                channel.recorder.sensor.close()

    def _record(
        self, work: Work, window_s: float, channels: list[Channel], haste: Haste | None
    ) -> list[tuple[Window, Estimate | None]]:
        """One window, as each channel saw it."""
        began_s = timebase.now_s()
        rested = began_s - self._last_busy_s > _LONGEST_REST_S
        window = self._main.recorder.new_window(_LEAD_IN_S if rested else 0.0)
        window.is_brisk = haste is not None
        window.idle_w = self._main.calibration.idle_w if self._main.calibration else None
        witnesses = [Witness(channel.recorder.source) for channel in channels[1:] if channel.recorder.source]
        latest: list[Estimate | None] = []

        def views() -> list[Window]:
            return [window, *(each.view_of(window) for each in witnesses)]

        def estimates() -> list[Estimate | None]:
            return [channel.estimate(view) for channel, view in zip(channels, views(), strict=True)]

        def enough(so_far: Window) -> bool:
            latest[:] = estimates()
            if latest[0] is None or None in latest:
                return len(so_far.batches) > 2 and so_far.end_s > 2 * least_s + _SILENT_SENSOR_S
            return self._suffices(latest[0], haste) or so_far.end_s >= self._deadline_s

        least_s = max(window_s, *map(shortest_window_s, views()))
        recorder = replace(self._main.recorder, evens_out_beats=True)
        # The first launches after a rest may run at lowered clocks.
        if haste and haste.limit_s is not None and not rested:
            recorder = replace(recorder, timer=LimitedTimer(recorder.timer, haste.limit_s))
        try:
            recorder.record(work, window, least_s, enough, *witnesses)
        finally:
            self._note_work(began_s)
        # The launches that were still queued add evidence, unless the host was late for them.
        final = estimates()
        met_before, met_now = (each[0] is not None and self._suffices(each[0], haste) for each in (latest, final))
        if None in final or (met_before and not met_now):
            final = latest
        return list(zip(views(), final, strict=True))

    def _suffices(self, so_far: Estimate, haste: Haste | None) -> bool:
        return haste.accepts(so_far, self._precision) if haste else so_far.meets(self._precision)

    def _note_work(self, began_s: float) -> None:
        now_s = timebase.now_s()
        self._warmth.note(began_s - self._last_busy_s, now_s - began_s)
        self._last_busy_s = now_s

    def _flagged(self, reading: Reading, haste: Haste | None) -> Reading:
        if reading.window.process_count:
            reading.window.process_count -= self.idle_processes
        result = reading.estimate
        if not result.meets(self._precision):
            reading = reading.flagged("brief" if self._suffices(result, haste) else "imprecise")
        if result.has_beat:
            reading = reading.flagged("beat")
        if result.host_bound:
            reading = reading.flagged("host_bound")
            self.warn_once("host_bound", "the host could not keep the GPU busy, so time and energy include idle gaps")
        for each in (reading, *reading.beside):
            for flag, doubt in each.calibration.doubts(each.sensor_name).items():
                named = flag if each.window is reading.window else f"{flag}_{each.sensor_name}"
                reading = reading.flagged(named)
                self.warn_once(named, doubt)
        if reading.other_processes:
            reading = reading.flagged("shared")
            self.warn_once("shared", "another process is using this GPU, and its power and time count in the readings")
        return reading
