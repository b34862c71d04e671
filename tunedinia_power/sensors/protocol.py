"""What a sensor is. Everything above this file reads power through it, and knows no vendor."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, TypeAlias

from tunedinia_power.sensors import timebase

RUNNING_MEAN_S = 1.0
"""The span of a source that is known to be averaged."""
SLOWEST_PERIOD_S = 1.0
"""The longest refresh period that is found without being told."""
GPU_BOARD = "gpu board"
USUAL_PERIOD_S = 0.1
MOST_WATTS = 100_000
"""Drivers answer 0, a tick count or all bits set for a sensor that is not there."""


class Sample(NamedTuple):
    time_s: float
    watts: float


@dataclass(frozen=True, slots=True)
class Response:
    """How a power source follows the load."""

    period_s: float
    """Between two values."""
    settle_s: float
    """From a change of load to the first value that shows the new load alone."""
    lag_s: float = 0.0
    """The time constant, where the source acts as a first-order filter."""
    delay_s: float = 0.0
    """How old a value is when it appears; for a running mean, the age of its middle."""
    look_period_s: float = 0.0
    """Where a value is made of looks at single instants, the time between those."""


class Source(ABC):
    """One way in which a sensor tells power: stamped samples, a polled value, or a counter's slope."""

    name: str
    keeps_samples = False
    """It need not be polled often, since nothing is lost in between."""

    def __init__(self, period_s: float = USUAL_PERIOD_S) -> None:
        self.is_running_mean = False
        self.measured_settle_s: float | None = None
        """Set when a load step shows that the source is slower than its kind usually is."""
        self._period_s = period_s
        self._intervals_s: deque[float] = deque(maxlen=31)
        self._learning_since_s = -math.inf
        self._changed_s = -math.inf

    @abstractmethod
    def begin(self) -> float | None:
        """Forget what came before now. Returns the present power, where it is known."""

    @abstractmethod
    def poll(self) -> list[Sample]:
        """The values that are new since the last call, timed by `timebase.now_s`."""

    @abstractmethod
    def _own_response(self, period_s: float) -> Response: ...

    def relearn_period(self) -> None:
        """From now on, because some devices refresh far less often while they are idle."""
        self.fix_period()
        self._intervals_s.clear()
        self._learning_since_s = timebase.now_s()

    def fix_period(self) -> None:
        """Stop learning, so that neither a rest nor the changes of the load itself pass for the period."""
        self._period_s, self._learning_since_s = self.period_s, math.inf

    @property
    def refreshes(self) -> bool:
        """Whether enough changes were seen to know the period."""
        return len(self._intervals_s) >= 2

    @property
    def awaits_period(self) -> bool:
        """Whether the period is unknown, and watching on may yet show it."""
        now_s, since_s = timebase.now_s(), self._learning_since_s
        if self.refreshes or not 0 <= now_s - since_s < 4 * SLOWEST_PERIOD_S:
            return False
        return now_s - max(since_s, self._changed_s) < 1.25 * SLOWEST_PERIOD_S

    @property
    def period_s(self) -> float:
        return median(self._intervals_s) if self.refreshes else self._period_s

    @property
    def response(self) -> Response:
        period_s, settle_s = self.period_s, self.measured_settle_s
        if self.is_running_mean:
            usual = Response(period_s, RUNNING_MEAN_S + 1.5 * period_s, delay_s=RUNNING_MEAN_S / 2)
        else:
            usual = self._own_response(period_s)
        if settle_s is None or settle_s <= usual.settle_s:
            return usual
        return Response(usual.period_s, settle_s, delay_s=max(usual.delay_s, settle_s / 3))

    def _note_interval(self, from_s: float, to_s: float) -> None:
        if from_s >= self._learning_since_s:
            self._intervals_s.append(to_s - from_s)


class Sensor(ABC):
    """A meter of one thing's power. Only `sources` is needed; what a sensor cannot tell stays None.

    One that users hold must survive pickling, and work again after `close`.
    """

    name: str
    scope: str
    """What its figures cover, such as "gpu board"."""

    @abstractmethod
    def sources(self) -> Iterator[Source]:
        """Those that answer, best first, each probed only when it is asked for. Raises NoSensorError if none does."""

    def energy_j(self) -> float | None:
        """A running total, against which the sources are checked."""
        return None

    def enforced_limit_w(self) -> float | None:
        return None

    def process_count(self) -> int | None:
        """Of those that use the device, this one included."""
        return None

    def core_clock_mhz(self) -> int | None:
        return None

    def memory_clock_mhz(self) -> int | None:
        return None

    def temperature_c(self) -> int | None:
        return None

    def throttles(self) -> frozenset[str]:
        """What holds the clocks down at this moment."""
        return frozenset()

    def close(self) -> None:  # noqa: B027 - Most sensors hold nothing.
        """Release what it holds. Closing twice is harmless."""


SensorChoice: TypeAlias = Sensor | str | Sequence[Sensor | str] | None
"""What a user gives as `sensor=`: a sensor, the name of one, or None for the one that suits the device. Of several,
in a list or with commas, the first gives `energy` and the others are recorded beside it."""


def possible_w(watts: float | None) -> float | None:
    return watts if watts is not None and 0 < watts < MOST_WATTS else None


def lower_quartile(values: Collection[float]) -> float:
    """The period behind the times between changes, some of which span a refresh to the same value."""
    return sorted(values)[len(values) // 4]
