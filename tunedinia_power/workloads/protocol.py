"""What the engine needs of anything that it tunes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from tunedinia_power.rows import Config, Row

if TYPE_CHECKING:
    from tunedinia_power.apps.contract import Optimisation
    from tunedinia_power.gpu.device import Device
    from tunedinia_power.gpu.foreign import ForeignDevice
    from tunedinia_power.observers.timer import Work


@dataclass(frozen=True, slots=True, kw_only=True)
class Description:
    name: str
    source: str | None
    tune_params: Mapping[str, list[Any]]
    baseline: Config
    stages: Mapping[str, Sequence[str]]
    """The parameters of each stage, in the order of tuning. Most workloads have one stage, named ""."""
    problem_size: tuple[int | str, ...]
    size_axes: Sequence[int] | None = None
    """The positions in the size that decide which configuration is best. None stands for all."""
    fingerprint: str | None = None
    """Tells problems of one size apart."""
    journal_name: str | None = None
    """In place of `name`, where other problems of that name are too many to be told of at every start."""
    foreign: "ForeignDevice | None" = None
    """The device, where it is neither CUDA's nor the host."""
    glossary: Mapping[str, Any] = field(default_factory=dict)
    """What the parameters and their values mean, as it is stored under `GLOSSARY_KEY`."""
    conditions: Mapping[str, Any] = field(default_factory=dict)
    """What its numbers depend on, as far as results should state it."""
    identity: Mapping[str, Any] = field(default_factory=dict)
    """The rest of what they depend on, such as hashes of code. A journal is reused only if both match."""
    priors: Mapping[str, Path] = field(default_factory=dict)
    """By stage, earlier measurements that come with it."""
    patience: int | None = None
    """The learned search's, where the space is known to reward a short search."""
    optimisations: Sequence["Optimisation"] = ()
    """Named ones, in the order of the ladder. Any other parameter counts as one of its own."""


class Workload(ABC):
    """A space of configurations, and the way to run each.

    A configuration is ruled out by raising CompileError, RunError, WrongAnswerError or CudaError, and the run goes on.
    Configurations may hold further keys, which a workload ignores.
    """

    description: Description
    device: "Device | None"
    """Where its work is enqueued. None for work on the host, which is done when its launch returns."""
    adopts_baseline = False
    """Whether `adopt_baseline` must be called in every process, also where the baseline was measured earlier."""
    compiles_slowly = False
    """Compiling may take longer than measuring, so the search compiles no spare candidates."""
    least_patience_s = 120.0
    """A configuration may always take this long before it counts as hung."""

    @abstractmethod
    def configurations(self, stage: str, anchor: Config) -> Sequence[dict[str, Any]]:
        """Every valid configuration of a stage, with the other stages' parameters as in `anchor`."""

    @abstractmethod
    def admits(self, config: Config) -> bool:
        """Whether it is valid, also where it combines the stages in a new way."""

    @abstractmethod
    def start(self) -> None:
        """Take the device. Only the methods above may be called before this."""

    @abstractmethod
    def verified(self, config: Config) -> "Work":
        """Its work, once it has passed whatever check there is. It lasts until another is asked for."""

    @abstractmethod
    def loaded(self, config: Config) -> "Work":
        """The same for a configuration that was verified earlier."""

    @abstractmethod
    def close(self) -> None:
        """Release the device. It is not called after a fault, when the device refuses even that."""

    def get_ready(self) -> None:  # noqa: B027 - Most have nothing to make.
        """Do the part of `start` that needs no device. It may be called before that, and so may `prepare` then."""

    def prepare(self, configs: Sequence[Config]) -> None:  # noqa: B027 - Not every workload compiles.
        """Start compiling these in the background, and return at once."""

    def features(self, config: Config) -> Mapping[str, float]:
        """Wait for the compiler, and give its figures, such as registers and occupancy."""
        return {}

    def columns(self, config: Config) -> Row:
        """What it adds to the row of the configuration that was asked for last."""
        return {}

    def derived(self, row: Row) -> Row:
        """Columns that follow from a whole measured row, such as a user's metrics."""
        return {}

    def baselines(self) -> Iterable[Config]:
        """Configurations that may serve as the baseline, in order. The first that works does."""
        return [self.description.baseline]

    def adopt_baseline(self, config: Config) -> None:  # noqa: B027 - An app has done so in `start`.
        """Keep what is needed to verify other configurations against this one."""

    def probe(self, config: Config) -> None:
        """Run one of the configurations that `verified` asked for by raising UndecidedError."""
        raise NotImplementedError

    def abandon(self) -> None:  # noqa: B027 - Not every workload has work in the background.
        """In place of `close` after an error: stop what runs in the background, and leave the device alone."""

    def findings(self) -> Mapping[str, Any]:
        """What results should state of how the run went, such as how it was verified."""
        return {}

    def launches(self, configs: Sequence[Config]) -> Mapping[str, Any] | None:
        """How a build would launch these, as `LAUNCH_KEY` has it. None unless the work is one CUDA kernel."""
        return None

    def environment(self) -> Mapping[str, Any]:
        """For the caller alone: it is not stored."""
        return {}


class WorkloadSpec(Protocol):
    """A workload's recipe, which is small, and can be sent to a worker process."""

    def build(self, device_ordinal: int) -> Workload: ...
