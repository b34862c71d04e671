"""Giving up a window after its first few launches, if they are slower than a limit."""

from tunedinia_power.observers.timer import Feeder, Timer, Work
from tunedinia_power.observers.window import Batch

SHORT_TIMING_ERROR = 0.05
"""A few launches may be this much slower than many."""

_LEAST_TIMED_S = 0.008
_LEAST_SOUND_BATCHES = 2
_MOST_BATCHES_IN_DOUBT = 8
# Enough to keep the device busy, and little to wait for if the window is given up.
_QUEUED_IN_DOUBT_S = 0.012


class TooSlow(Exception):
    """Not a failure: the work ran well, and the device is idle again."""

    def __init__(self, launch_s: float) -> None:
        super().__init__(launch_s)
        self.launch_s = launch_s


class LimitedTimer:
    """Its feeders raise TooSlow. From the first batch within the limit on, a window is that of the plain timer."""

    def __init__(self, timer: Timer, limit_s: float) -> None:
        self._timer, self._limit_s = timer, limit_s
        self.name, self.blocks = timer.name, timer.blocks

    def start(self, work: Work) -> Feeder:
        return _LimitedFeeder(self._timer.start(work), self._limit_s)

    def close(self) -> None:
        self._timer.close()


class _LimitedFeeder:
    def __init__(self, feeder: Feeder, limit_s: float) -> None:
        self._feeder, self._limit_s, self.origin_s = feeder, limit_s, feeder.origin_s
        self._is_cleared = False
        self._batches, self._timed_s = 0, 0.0
        self._sound_launches_s: list[float] = []

    @property
    def elapsed_s(self) -> float:
        return self._feeder.elapsed_s

    @property
    def busy(self) -> bool:
        return self._feeder.busy

    def feed(self, until_s: float) -> None:
        if self._is_cleared:
            self._feeder.feed(until_s)
        elif not self._is_too_slow():
            self._feeder.feed(min(until_s, self.elapsed_s + _QUEUED_IN_DOUBT_S))

    def wait(self, seconds: float) -> None:
        self._feeder.wait(seconds)

    def pause(self, seconds: float) -> None:
        if not self._is_too_slow():
            self._feeder.pause(seconds)

    def collect(self) -> list[Batch]:
        finished = self._feeder.collect()
        for batch in finished:
            if not self._is_cleared:
                self._judge(batch)
        if self._is_too_slow() and not self.busy:
            raise TooSlow(min(self._sound_launches_s))
        return finished

    def close(self) -> None:
        self._feeder.close()

    def _judge(self, batch: Batch) -> None:
        """Whatever disturbs a batch makes it slower, so one that is quick settles it."""
        launch_s = (batch.end_s - self._timed_s - batch.paused_s) / batch.launches
        self._batches, self._timed_s = self._batches + 1, batch.end_s
        if not batch.starved:
            self._sound_launches_s.append(launch_s)
        is_host_bound = self._batches >= _MOST_BATCHES_IN_DOUBT and len(self._sound_launches_s) < _LEAST_SOUND_BATCHES
        self._is_cleared = launch_s <= self._limit_s or is_host_bound

    def _is_too_slow(self) -> bool:
        has_evidence = len(self._sound_launches_s) >= _LEAST_SOUND_BATCHES and self._timed_s >= _LEAST_TIMED_S
        return has_evidence and not self._is_cleared
