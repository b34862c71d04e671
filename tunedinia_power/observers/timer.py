"""What a timer is: a way to run work back to back, and to tell how long that took."""

from dataclasses import dataclass
from typing import Protocol

from tunedinia_power.gpu.replay import Launch
from tunedinia_power.observers.window import Batch


@dataclass(frozen=True, slots=True)
class Work:
    launch: Launch
    """Called with `stream`. For the host's timer, it returns when the work is done."""
    stream: int = 0
    launches_per_call: int = 1


class Feeder(Protocol):
    """One stretch of back-to-back work. Its times are seconds from its first launch."""

    origin_s: float
    """When the first launch starts, by `timebase.now_s`."""

    @property
    def elapsed_s(self) -> float: ...

    @property
    def busy(self) -> bool:
        """Whether there is work that `collect` has not given yet."""

    def feed(self, until_s: float) -> None:
        """Ask for work that should last until then, and for some in any case at first."""

    def wait(self, seconds: float) -> None:
        """Let the work go on for about this long."""

    def pause(self, seconds: float) -> None:
        """Let what was asked for end, rest for about this long, and go on. The next batch tells how long it was."""

    def collect(self) -> list[Batch]:
        """The batches that finished since the last call."""

    def close(self) -> None: ...


class Timer(Protocol):
    name: str
    blocks: bool
    """The work runs in the caller's thread, so a sensor must be read from another."""

    def start(self, work: Work) -> Feeder: ...

    def close(self) -> None: ...
