"""Timing by CUDA events: a stream is kept busy in batches, without queueing much more than will be needed."""

import math
from collections import deque
from typing import Any, NamedTuple

from tunedinia_power.gpu import replay
from tunedinia_power.gpu.replay import EventPool
from tunedinia_power.observers.timer import Work
from tunedinia_power.observers.window import Batch
from tunedinia_power.sensors import timebase

_BATCH_S = 0.004
_MOST_CALLS_PER_BATCH = 256
_MOST_BATCHES_PER_FEED = 16


class _Queued(NamedTuple):
    event: Any
    calls: int
    starved: bool
    follows_pause: bool


class CudaTimer:
    """The device's context must be current in the calling thread."""

    name = "CUDA events"
    blocks = False

    def __init__(self) -> None:
        self._events = EventPool()

    def start(self, work: Work) -> "_CudaFeeder":
        return _CudaFeeder(work, self._events)

    def close(self) -> None:
        self._events.close()


class _CudaFeeder:
    def __init__(self, work: Work, events: EventPool) -> None:
        self._launch = work.launch
        self._launches_per_call = work.launches_per_call
        self._stream = work.stream
        self._events = events
        self._queued: deque[_Queued] = deque()
        self._call_s: float | None = None
        self._finished_s = 0.0
        replay.wait_for_stream(work.stream)
        self._origin = events.record(work.stream)
        self.origin_s = timebase.now_s()

    @property
    def elapsed_s(self) -> float:
        return timebase.now_s() - self.origin_s

    @property
    def busy(self) -> bool:
        return bool(self._queued)

    def feed(self, until_s: float) -> None:
        """Enqueue work that should last until this long after the origin."""
        if self._call_s is None:
            while len(self._queued) < 2:
                self._enqueue(1)
            return
        calls = self._calls_per_batch()
        busy_from_s = self._finished_s if self._queued else self.elapsed_s
        queued_until_s = busy_from_s + self._call_s * sum(queued.calls for queued in self._queued)
        for _ in range(_MOST_BATCHES_PER_FEED):
            if queued_until_s >= until_s or len(self._queued) >= 2 * _MOST_BATCHES_PER_FEED:
                return
            self._enqueue(calls)
            queued_until_s += calls * self._call_s

    def wait(self, seconds: float) -> None:
        timebase.sleep(seconds)

    def pause(self, seconds: float) -> None:
        replay.wait_for_stream(self._stream)
        timebase.spin(seconds)
        self._enqueue(self._calls_per_batch(), follows_pause=True)

    def collect(self) -> list[Batch]:
        """The batches that finished since the last call."""
        finished = []
        while self._queued and replay.is_done(self._queued[0].event):
            event, calls, starved, follows_pause = self._queued.popleft()
            # Events resolve half a microsecond, and a batch must not come out as taking no time.
            end_s = max(replay.seconds_between(self._origin, event), self._finished_s + 5e-7)
            self._events.give_back(event)
            span_s = end_s - self._finished_s
            # The host's delay in launching is part of a pause, and no event can mark its end.
            paused_s = max(0.0, span_s - calls * self._call_s) if follows_pause and self._call_s else 0.0
            self._call_s = (span_s - paused_s) / calls
            self._finished_s = end_s
            finished.append(Batch(end_s, calls * self._launches_per_call, starved, paused_s))
        return finished

    def close(self) -> None:
        self._events.give_back(self._origin)
        while self._queued:
            self._events.give_back(self._queued.pop().event)

    def _calls_per_batch(self) -> int:
        return min(math.ceil(_BATCH_S / self._call_s), _MOST_CALLS_PER_BATCH) if self._call_s else 1

    def _enqueue(self, calls: int, follows_pause: bool = False) -> None:
        for _ in range(calls):
            self._launch(self._stream)
        event = self._events.record(self._stream)
        starved = not self._queued or replay.is_done(self._queued[-1].event)
        self._queued.append(_Queued(event, calls, starved and not follows_pause, follows_pause))
