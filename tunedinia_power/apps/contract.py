"""What an application is: data and pure functions. Nothing here touches a GPU."""

import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import getitem
from pathlib import Path
from typing import Any, Generic, NoReturn, Self, TypeAlias, TypeVar

from numpy.typing import NDArray

from tunedinia_power.apps.memory import Footprint
from tunedinia_power.apps.settings import Setting, Settings
from tunedinia_power.apps.solutions import describe_arrays, write_arrays
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Executor, Plan, execute
from tunedinia_power.gpu.source_text import SourceText
from tunedinia_power.gpu.tolerance import Tolerance

Problem = TypeVar("Problem")
Config: TypeAlias = Mapping[str, int]
Arrays: TypeAlias = dict[str, NDArray[Any]]
Family: TypeAlias = Mapping[str, Sequence[int]]
"""Variants that limit some parameters to these values."""


def in_family(config: Config, family: Family) -> bool:
    return all(config[name] in values for name, values in family.items())


@dataclass(frozen=True, slots=True)
class Parameter:
    """A tunable. The kernels see it as a macro of the same name."""

    name: str
    values: tuple[int, ...]
    baseline: int
    meaning: str = ""
    stage: str = ""
    """Parameters of independent kernels belong to stages, which are tuned in turn, in the order of declaration."""
    labels: tuple[str, ...] = ()
    """For a choice, a few words for each of its values, in their order."""

    @classmethod
    def choice(cls, name: str, labels: Sequence[str], meaning: str = "", stage: str = "") -> Self:
        """One of several variants, which the kernels see as 0, 1 and so on. The first is the baseline."""
        return cls(name, tuple(range(len(labels))), 0, meaning, stage, tuple(labels))

    @classmethod
    def switch(cls, name: str, meaning: str = "", stage: str = "") -> Self:
        """Off in the baseline."""
        return cls.choice(name, ("off", "on"), meaning, stage)


@dataclass(frozen=True, slots=True)
class Optimisation:
    """A named idea that some parameters stand for, whose worth `explain` measures."""

    name: str
    parameters: tuple[str, ...]
    level: int | None = None
    """For one of a choice's variants, each of which builds on the one before: its value."""
    within: tuple[str, ...] = ()
    """Parameters that must stay when it is taken out. Its own then go only as near to the baseline as these allow."""


@dataclass(frozen=True, slots=True)
class Cost:
    """The least that one run of the plan must do."""

    memory_bytes: float
    flop: float
    units: int = 1
    """How many of `unit` the plan holds, where speed is quoted as a mean per step."""
    unit: str = "run"


def _no_constants(problem: object) -> Mapping[str, int]:
    return {}


def _never(config: Config) -> bool:
    return False


def _always_fits(config: Config, problem: object, device: DeviceLimits) -> bool:
    return True


def _unknown_cost(config: Config, problem: object) -> Cost:
    return Cost(memory_bytes=0, flop=0)


def _unknown_footprint(paths: Sequence[Path], settings: Settings) -> Footprint:
    return Footprint(0, 0, "the problem")


def _derived(*arguments: object) -> NoReturn:
    """Stands for a default that needs the app's other fields."""
    raise AssertionError("App.__post_init__ replaces this")


@dataclass(frozen=True, kw_only=True)
class App(Generic[Problem]):
    name: str
    summary: str = ""
    kernels: Path
    """The CUDA source. Kernels are `extern "C"`; it may `#include "..."` only files of its own."""
    parameters: tuple[Parameter, ...]
    fits: Callable[[Config, Problem, DeviceLimits], bool] = _always_fits
    """Whether a combination is valid here. It admits one spelling of each variant, and always the baseline."""
    families: tuple[Family, ...] = ({},)
    """Between them they hold all that `fits` admits, so that listing the space need not try every combination."""
    optimisations: tuple[Optimisation, ...] = ()
    """In the order in which one would add them. A parameter that none names is one of its own."""

    settings: tuple[Setting, ...] = ()
    input_files: str = "nothing"
    """What `--input` takes, for `list` and error messages."""
    load: Callable[[Sequence[Path], Settings], Problem]
    """Read the problem from files, or generate it where there are none."""
    footprint: Callable[[Sequence[Path], Settings], Footprint] = _unknown_footprint
    """What `load` would take, from the settings or the files' lengths, so that too big a problem is refused at once."""
    size: Callable[[Problem], tuple[int, ...]]
    size_axes: tuple[int, ...] | None = None
    """The positions in `size` that decide which configuration is best, so not a count of steps. By default, all."""
    constants: Callable[[Problem], Mapping[str, int]] = _no_constants
    """Macros that depend on the problem."""
    inputs: Callable[[Problem], Arrays]
    """The plan's read-only arrays, the same for every configuration."""

    plan: Callable[[Config, Problem, DeviceLimits], Plan]
    """The fixed unit that is timed. It does all its work, resets included, on every replay."""
    cost: Callable[[Config, Problem], Cost] = _unknown_cost
    small_problem: Callable[[Problem], Problem]
    """An odd-sized problem with the same constants, on which a wrong kernel cannot pass."""
    expected: Callable[[Problem], Arrays]
    """The plan's outputs, by NumPy."""
    tolerances: Callable[[Problem], Mapping[str, Tolerance]]
    """One for each output: against `expected` on the small problem, against the baseline's at full size."""
    needs_hardware: Callable[[Config], bool] = _never
    """Marks variants that the tests cannot run on a CPU."""
    depends_on_placement: Callable[[Config], bool] = _never
    """Marks variants whose time follows where an array lies in memory, which no window of one process can show."""
    compiles_slowly: bool = False
    """A variant takes a second or more, so that the search should compile none that it may not measure."""

    solve: Callable[[Executor, Config, Problem], Arrays] = _derived
    """Serves `run`. The inputs are already uploaded; the host may decide between plans. By default, the plan."""
    reference: Callable[[Problem], Arrays] = _derived
    """What `solve` gives, by NumPy. By default, `expected`."""
    write: Callable[[Path, Problem, Arrays], None] = write_arrays
    """Write a solution in the app's own format, which for those that ship is Rodinia's."""
    describe: Callable[[Problem, Arrays], str] = describe_arrays
    """A few lines on a solution, for the terminal."""

    def __post_init__(self) -> None:
        for name, default in (("solve", self._solve_by_plan), ("reference", self._reference_by_expected)):
            given = getattr(self, name)
            # `dataclasses.replace` hands over the defaults of the old app, which would run the old plan.
            if given is _derived or isinstance(getattr(given, "__self__", None), App):
                object.__setattr__(self, name, default)

    def _solve_by_plan(self, executor: Executor, config: Config, problem: Problem) -> Arrays:
        return execute(executor, self.plan(config, problem, executor.device))

    def _reference_by_expected(self, problem: Problem) -> Arrays:
        return self.expected(problem)

    @property
    def tune_params(self) -> dict[str, list[int]]:
        return {parameter.name: list(parameter.values) for parameter in self.parameters}

    @property
    def baseline(self) -> dict[str, int]:
        return {parameter.name: parameter.baseline for parameter in self.parameters}

    @property
    def glossary(self) -> dict[str, Any]:
        """The parameters' meanings and labels, as they are stored with a run."""
        return {
            each.name: {"meaning": each.meaning, "labels": dict(zip(map(str, each.values), each.labels, strict=False))}
            for each in self.parameters
            if each.meaning or each.labels
        }

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(parameter.stage for parameter in self.parameters))

    @cached_property
    def source(self) -> str:
        """What identifies the kernels: includes in place and comments gone, so that rewording changes no hash."""
        return SourceText.of_file(self.kernels).canonical

    @property
    def source_sha256(self) -> str:
        return hashlib.sha256(self.source.encode(errors="backslashreplace")).hexdigest()

    def defines(self, config: Config, problem: Problem) -> dict[str, int]:
        return {**{parameter.name: config[parameter.name] for parameter in self.parameters}, **self.constants(problem)}

    def configurations(
        self, problem: Problem, device: DeviceLimits, stage: str, others: Config | None = None
    ) -> list[dict[str, int]]:
        """Every valid configuration of one stage, with the other stages as in `others` (the baseline)."""
        fixed = others or self.baseline
        axes = [each.values if each.stage == stage else (fixed[each.name],) for each in self.parameters]
        names = list(self.baseline)
        places: set[tuple[int, ...]] = set()
        for family in self.families:
            allowed = (
                [place for place, value in enumerate(axis) if value in family.get(name, axis)]
                for name, axis in zip(names, axes, strict=True)
            )
            places.update(itertools.product(*allowed))
        combinations = (dict(zip(names, map(getitem, axes, each), strict=True)) for each in sorted(places))
        return [config for config in combinations if self.fits(config, problem, device)]
