"""Where a run's seconds go."""

from collections.abc import Iterator
from contextlib import contextmanager

from tunedinia_power.sensors import timebase


class Costs:
    """Every second since its making counts for one activity: the innermost that was going on, or else the start."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._activity, self._since_s = "start", timebase.now_s()

    def turn_to(self, activity: str) -> None:
        now_s = timebase.now_s()
        self._seconds[self._activity] = self._seconds.get(self._activity, 0.0) + now_s - self._since_s
        self._activity, self._since_s = activity, now_s

    @contextmanager
    def of(self, activity: str) -> Iterator[None]:
        outer = self._activity
        self.turn_to(activity)
        try:
            yield
        finally:
            self.turn_to(outer)

    def seconds(self) -> dict[str, float]:
        self.turn_to(self._activity)
        return {activity: round(seconds, 2) for activity, seconds in self._seconds.items()}
