"""What a run says while it works. The worker process sends these to its supervisor."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from tunedinia_power.rows import Config, Row


@dataclass(frozen=True, slots=True)
class Ready:
    """A worker that was started ahead has done what needs no device, and waits for its turn."""


@dataclass(frozen=True, slots=True)
class Journaling:
    path: Path


@dataclass(frozen=True, slots=True)
class Searching:
    stage: str
    most: int
    """The configurations that it may measure. A learned search usually stops well before."""


@dataclass(frozen=True, slots=True)
class Trying:
    """The configuration that is to blame if the worker now dies or falls silent. None: there is none."""

    config: Config | None
    patience_s: float | None = None


@dataclass(frozen=True, slots=True)
class Measured:
    row: Row


@dataclass(frozen=True, slots=True)
class Confirming:
    share_done: float


@dataclass(frozen=True, slots=True)
class Explaining:
    share_done: float


@dataclass(frozen=True, slots=True)
class Note:
    text: str


Event: TypeAlias = Ready | Journaling | Searching | Trying | Measured | Confirming | Explaining | Note
Listener: TypeAlias = Callable[[Event], None]
