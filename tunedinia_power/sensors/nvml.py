"""NVIDIA's GPUs: NVML's four ways to tell power, and the probe that finds those that really answer."""

import math
from collections import deque
from collections.abc import Iterator

from tunedinia_power.errors import NoSensorError
from tunedinia_power.gpu.nvml import Board
from tunedinia_power.sensors import timebase
from tunedinia_power.sensors.polling import (
    EnergyCounter,
    PolledPower,
    at_least_one,
    held_response,
    is_news,
    moving_first,
    seen_to_refresh,
)
from tunedinia_power.sensors.protocol import (
    GPU_BOARD,
    SLOWEST_PERIOD_S,
    Response,
    Sample,
    Sensor,
    Source,
    lower_quartile,
    possible_w,
)

# Fitted to the load steps of an H200. Calibration keeps them only for a buffer whose own steps agree.
_BUFFER_LAG_S = 0.015
_BUFFER_DELAY_S = 0.005
_BUFFER_SETTLE_S = 4 * _BUFFER_LAG_S
_SLOWEST_LAGGING_PERIOD_S = 0.03
# From 0.79 to 0.83 ms on the H100s that were measured.
_LOOK_PERIOD_S = 0.00081
# One new value in nine repeats the last by chance.
_LEAST_HOLDS = 3


class SampleBuffer(Source):
    """The samples that the driver keeps and stamps itself. Some cards stamp one value several times."""

    name = "samples"
    keeps_samples = True

    def __init__(self, board: Board) -> None:
        super().__init__(SLOWEST_PERIOD_S)
        self._board = board
        self._newest_us = 0
        self._unix_offset_s = 0.0
        self._newest: Sample | None = None
        self._reported: Sample | None = None
        self._stamps_since_change = 0
        self._holds: deque[float] = deque(maxlen=31)
        """For how many stamps each value stood."""
        self._hold = 1.0

    def begin(self) -> float | None:
        unix_s = timebase.unix_s()
        self._unix_offset_s = unix_s - timebase.now_s()
        self._newest_us = int((unix_s - 3 * SLOWEST_PERIOD_S) * 1e6)
        self._newest, self._reported, self._changed_s = None, None, -math.inf
        self.poll()
        return self._recent_w()

    def poll(self) -> list[Sample]:
        samples, hold_s = [], self._hold_s
        for stamp_us, watts in self._board.buffered_power(self._newest_us):
            self._newest_us = stamp_us
            if possible_w(watts):
                sample = Sample(stamp_us / 1e6 - self._unix_offset_s, watts)
                self._learn_from(sample)
                if is_news(watts, self._reported, sample.time_s, hold_s):
                    self._reported = sample
                    samples.append(sample)
        return samples

    def relearn_period(self) -> None:
        super().relearn_period()
        self._holds.clear()

    def fix_period(self) -> None:
        super().fix_period()
        self._hold = self._stamps_per_value

    @property
    def awaits_period(self) -> bool:
        if super().awaits_period:
            return True
        # Many stamps and hardly a change: either a long hold, or a value that is stuck.
        now_s, since_s = timebase.now_s(), self._learning_since_s
        return len(self._holds) < _LEAST_HOLDS and 0 <= now_s - max(since_s, self._changed_s) < 1.25 * SLOWEST_PERIOD_S

    @property
    def _stamps_per_value(self) -> float:
        return lower_quartile(self._holds) if len(self._holds) >= _LEAST_HOLDS else self._hold

    @property
    def _hold_s(self) -> float:
        """0 where every stamp brings a new value."""
        stamps = self._stamps_per_value
        return min(stamps * self.period_s, max(self.period_s, SLOWEST_PERIOD_S)) if stamps > 1 else 0.0

    def _recent_w(self) -> float | None:
        # Stamps from some other clock cannot be matched with launches.
        if self._newest is None or abs(timebase.now_s() - self._newest.time_s) > 3 * self.period_s + 0.1:
            return None
        return self._newest.watts

    def _learn_from(self, sample: Sample) -> None:
        earlier, self._newest = self._newest, sample
        if earlier is None:
            return
        self._note_interval(earlier.time_s, sample.time_s)
        self._stamps_since_change += 1
        if sample.watts != earlier.watts:
            if math.isfinite(self._changed_s) and self._changed_s >= self._learning_since_s:
                self._holds.append(self._stamps_since_change)
            self._changed_s, self._stamps_since_change = sample.time_s, 0

    def _own_response(self, period_s: float) -> Response:
        if self._hold_s or period_s > _SLOWEST_LAGGING_PERIOD_S:
            return held_response(self._hold_s or period_s)
        settle_s = max(_BUFFER_SETTLE_S, 2.5 * period_s)
        return Response(period_s, settle_s, _BUFFER_LAG_S, _BUFFER_DELAY_S, _LOOK_PERIOD_S)


class NvmlSensor(Board, Sensor):
    name = "nvml"
    scope = GPU_BOARD

    def __init__(self, uuid: str, pci_bus_id: str) -> None:
        super().__init__(uuid, pci_bus_id)
        # A superchip's counter includes its CPU, so it may neither stand in for the GPU's power nor check it.
        self._counter_fits_scope = not self.is_superchip()
        if not self._counter_fits_scope and not self.tells_board_power():
            self.scope, self._counter_fits_scope = "gpu and cpu module", True

    def tells_board_power(self) -> bool:
        return bool(possible_w(self.instant_power_w()) or possible_w(self.average_power_w()) or self.buffered_power(0))

    def energy_j(self) -> float | None:
        return super().energy_j() if self._counter_fits_scope else None

    def enforced_limit_w(self) -> float | None:
        return super().enforced_limit_w() if self.scope == GPU_BOARD else None

    def sources(self) -> Iterator[Source]:
        if self.is_partitioned():
            raise NoSensorError("this device is a MIG slice, and NVML reports power only for the whole board")
        return at_least_one(
            self._working_sources(),
            "NVML reports neither power nor energy that can be right for this GPU, as on many virtual and laptop GPUs",
        )

    def _working_sources(self) -> Iterator[Source]:
        buffer = SampleBuffer(self)
        if buffer.begin() is not None and (buffer.refreshes or seen_to_refresh(buffer)):
            yield buffer
        yield from moving_first(self._polled_sources())

    def _polled_sources(self) -> Iterator[Source]:
        instant_w = self.instant_power_w if self.scope == GPU_BOARD else self.module_power_w
        if possible_w(instant_w()):
            yield PolledPower("instant", instant_w)
        if self.energy_j():
            yield EnergyCounter(self.energy_j)
        if possible_w(self.average_power_w()):
            yield PolledPower("average", self.average_power_w, is_running_mean=True)
