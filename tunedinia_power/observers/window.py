"""The raw record of one stretch of back-to-back launches. Times are seconds from its first launch."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tunedinia_power.sensors.protocol import Response, Sample


class Batch(NamedTuple):
    """Launches between two timing events. It starts where the one before it ends."""

    end_s: float
    launches: int
    starved: bool = False
    """The GPU may have waited for the host to enqueue it."""
    paused_s: float = 0.0
    """The part of its span in which the timer itself ran no work."""


class BoardState(NamedTuple):
    time_s: float
    throttles: frozenset[str]
    core_clock_mhz: int | None


@dataclass(slots=True)
class Window:
    response: Response | None
    """None when there is no power sensor."""
    lead_in_s: float = 0.0
    """Time given to the GPU to raise its clocks, on top of what the sensor needs."""
    before_w: float | None = None
    limit_w: float | None = None
    samples: list[Sample] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)
    states: list[BoardState] = field(default_factory=list)
    memory_clock_mhz: int | None = None
    temperature_c: int | None = None
    process_count: int | None = None
    origin_s: float = 0.0
    """When its first launch started, by `timebase.now_s`."""
    is_brisk: bool = False
    """It counts from the first sample whose lag can be taken out, and does not wait for the lag to fade."""
    idle_w: float | None = None
    pauses_s: list[float] = field(default_factory=list)
    """When the work was held up on purpose."""

    @property
    def first_use_s(self) -> float:
        """A sample can be corrected for the lag once there is an earlier one that the window's load has reached."""
        response = self.response
        if response is None:
            return self.lead_in_s
        return self.lead_in_s + (response.delay_s + response.period_s if response.lag_s else response.settle_s)

    @property
    def settled_s(self) -> float:
        """Samples may count from here on."""
        return self.first_use_s if self.is_brisk or not self.response else self.lead_in_s + self.response.settle_s

    @property
    def end_s(self) -> float:
        return self.batches[-1].end_s if self.batches else 0.0

    def samples_between(self, start_s: float, end_s: float) -> list[Sample]:
        return [sample for sample in self.samples if start_s < sample.time_s <= end_s]
