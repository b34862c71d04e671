"""What a tuning run is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from tunedinia_power.results.goal import Goal
from tunedinia_power.sensors.protocol import SensorChoice
from tunedinia_power.workloads.protocol import WorkloadSpec

if TYPE_CHECKING:
    from tunedinia_power.bridge.strategies import Strategy

LEARNED = "learned"

Spec = TypeVar("Spec", bound=WorkloadSpec, covariant=True)


@dataclass(frozen=True, slots=True)
class Search:
    strategy: "str | Strategy" = LEARNED
    """A name, or any object that Kernel Tuner takes as a strategy."""
    budget: int | None = None
    seed: int = 0
    priors: tuple[Path, ...] = ()
    shipped_prior: bool = True
    """Whether a live run starts from the app's own recording."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Kernel Tuner's `strategy_options`."""
    further_objectives: Mapping[str, bool | None] = field(default_factory=dict)
    """Beside the goal's, for a search of the Pareto front. Of each, whether higher is better."""

    @property
    def strategy_name(self) -> str:
        return self.strategy if isinstance(self.strategy, str) else type(self.strategy).__name__


@dataclass(frozen=True, slots=True)
class Request(Generic[Spec]):
    workload: Spec
    out: Path
    goal: Goal = field(default_factory=Goal)
    search: Search = Search()
    device: int = 0
    hardware_axes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Values of `nvml_gr_clock`, `nvml_mem_clock` and `nvml_pwr_limit` to tune over."""
    fresh: bool = False
    """Ignore what earlier runs left in the journal."""
    recording: bool = False
    """Sweep each stage, or sample a large one, and measure all near the best again instead of confirming a few."""
    sensor: SensorChoice = None
    idle_processes: int = 0
    """Processes of the caller's own that hold the GPU but leave it alone, and so do not count as sharing it."""
    explain: bool = False
    """Afterwards, measure what each of the winner's optimisations saves."""
    winner: Mapping[str, Any] | None = None
    """One that is known already: nothing is searched or confirmed, and it is explained."""
    neighbours: tuple[Path, ...] | None = None
    """Stored runs, among which those of other sizes give a start, and winners to compare. None if it stands alone."""
    revisited: Path | None = None
    """This problem's own stored run: nothing is searched, and the neighbours' winners are measured against its own."""

    def revisiting(self, run: Path, neighbours: Sequence[Path]) -> Self:
        """The journal is not left aside, since it holds what that run measured."""
        return replace(self, revisited=run, neighbours=tuple(neighbours), fresh=False, explain=False)


@dataclass(frozen=True, slots=True)
class Job:
    request: Request[WorkloadSpec]
    run_id: str
    casualties: tuple[tuple[Mapping[str, Any], str], ...] = ()
    """The configurations that brought earlier workers down, each with the reason."""
    is_ahead: bool = False
    """The worker starts while the run before it still has the device."""
