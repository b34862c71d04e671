"""Timing by the host's clock, for work that is done when its call returns."""

import math
from collections.abc import Callable

from tunedinia_power.observers.timer import Work
from tunedinia_power.observers.window import Batch
from tunedinia_power.sensors import timebase

# Long beside the bookkeeping between two batches, during which nothing runs.
_BATCH_S = 0.01
_CLOCK_RESOLUTION_S = 1e-7
_MOST_QUEUED = 1024


def queued_work(launch: Callable[[], object], wait: Callable[[], object]) -> Work:
    """For a device with a queue: enough launches for each wait that the wait itself hardly counts. It runs a few."""

    def run(count: int) -> float:
        began_s = timebase.now_s()
        for _ in range(count):
            launch()
        wait()
        return timebase.now_s() - began_s

    count = 1
    while count < _MOST_QUEUED and run(count) < _BATCH_S / 2:
        count *= 2
    return Work(lambda _: run(count), launches_per_call=count)


class HostTimer:
    name = "host clock"
    blocks = True

    def start(self, work: Work) -> "_HostFeeder":
        return _HostFeeder(work)

    def close(self) -> None:
        pass


class _HostFeeder:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._calls = 1
        self._finished: list[Batch] = []
        self._finished_s = 0.0
        self.busy = False
        self.origin_s = timebase.now_s()

    @property
    def elapsed_s(self) -> float:
        return timebase.now_s() - self.origin_s

    def feed(self, until_s: float) -> None:
        self.busy = True

    def wait(self, seconds: float) -> None:
        if not self.busy:
            return
        launch, stream, calls = self._work.launch, self._work.stream, self._calls
        began_s = self.elapsed_s
        for _ in range(calls):
            launch(stream)
        end_s = max(self.elapsed_s, began_s + _CLOCK_RESOLUTION_S)
        self._finished.append(Batch(end_s, calls * self._work.launches_per_call, paused_s=began_s - self._finished_s))
        self._finished_s = end_s
        self._calls = min(math.ceil(_BATCH_S * calls / (end_s - began_s)), 100 * calls)

    def pause(self, seconds: float) -> None:
        timebase.spin(seconds)

    def collect(self) -> list[Batch]:
        finished, self._finished = self._finished, []
        self.busy &= not finished
        return finished

    def close(self) -> None:
        pass
