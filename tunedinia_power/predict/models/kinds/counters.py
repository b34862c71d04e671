"""Power from hardware counters per unit time, by linear regression (Nagasaka et al., 2010)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.gpu.ncu import OTHER_WORK_IN_TENSOR_PIPE
from tunedinia_power.predict.models.kinds.protocol import Estimate, Options, Ranges, listed
from tunedinia_power.predict.models.regressors.linear import fit_costs
from tunedinia_power.predict.models.tables import columns
from tunedinia_power.predict.models.tables.table import Floats, Table, complete_rows, key

_SHRINKAGE = 0.003
_FARTHEST = 2.0
"""Times the highest rate in training. The cost of a unit that hardly ran there is noise, and must not be scaled up."""
_TRICKLE = 0.01
_BASE = "base"
_CYCLES = "Elapsed_Cycles"
_NEAR_THE_CAP = 0.97


@dataclass(frozen=True)
class Counters:
    counters: list[str]
    clocks: list[str]
    """The columns of clocks, where training swept them."""
    clock_of_rates: str
    """What counts are divided by: "time", the column of cycles, or nothing where the table held rates."""
    costs: Floats
    ranges: Ranges
    roots: list[int] | None = None
    """The inputs whose square roots have costs too, after the others. DRAM's first traffic costs more than its last."""
    cap_w: float | None = None
    """If training reached the power cap. Files before format 5 have neither of these."""

    @classmethod
    def usable(cls, table: Table, target: str) -> Table:
        counters = columns.counter_columns(table, target)
        if not counters:
            raise InputError(f"{table.source} has no columns of counters; `model collect` gathers them")
        columns.note_unused(table, target, counters)
        inputs = _inputs(table, counters, _swept_clocks(table), _divisor(table))
        return table.take(np.flatnonzero(complete_rows(inputs)))

    @classmethod
    def fit(cls, table: Table, options: Options) -> Self:
        counters, clocks, divisor = (
            columns.counter_columns(table, options.target),
            _swept_clocks(table),
            _divisor(table),
        )
        inputs = _inputs(table, counters, clocks, divisor)
        watts = table.numbers(options.target)
        cap_w = columns.cap_w(table, watts)
        roots = [index for index, name in enumerate(counters) if columns.unit_of(name) == columns.DRAM]
        # At the cap the voltage drops, and the same work costs less.
        free = watts < _NEAR_THE_CAP * (cap_w or np.inf)
        rows = free if free.mean() >= 0.5 else np.ones(len(watts), bool)
        costs = fit_costs(_terms(inputs, counters, roots)[rows], watts[rows], _SHRINKAGE)
        ranges = Ranges.of([*counters, *clocks], inputs)
        # Counters also see a trickle of the profiler's own work, and less than that is no new ground.
        ranges.lowest[ranges.lowest < _TRICKLE * ranges.highest] = 0
        return cls(counters, clocks, divisor, costs, ranges, roots, cap_w)

    def predict(self, table: Table) -> Estimate:
        inputs = _inputs(table, self.counters, self.clocks, self.clock_of_rates)
        believed = _terms(inputs, self.counters, self.roots, _FARTHEST * self.ranges.highest)
        parts = {_BASE: np.full(len(table), self.costs[0])}
        for unit, watts in zip(self._units(), (believed * self.costs[1:]).T, strict=True):
            parts[unit] = parts.get(unit, 0.0) + watts
        total = np.sum(list(parts.values()), axis=0)
        if self.cap_w:
            allowed = np.minimum(1, self.cap_w / total)
            total, parts = total * allowed, {unit: watts * allowed for unit, watts in parts.items()}
        warnings = [
            self._missing(row) if np.isnan(row).any() else warning
            for row, warning in zip(inputs, self.ranges.warnings(inputs), strict=True)
        ]
        return Estimate(total, warnings, {f"watts_{key(unit)}": watts for unit, watts in parts.items()})

    def findings(self) -> list[str]:
        most: dict[str, float] = {}
        highest = np.concatenate([self.ranges.highest, np.sqrt(self.ranges.highest[self.roots or []])])
        for unit, watts in zip(self._units(), self.costs[1:] * highest, strict=True):
            most[unit] = most.get(unit, 0.0) + watts
        lines = [f"  {unit}: {watts:.0f} W" for unit, watts in sorted(most.items(), key=lambda item: -item[1])]
        return [f"Base power: {self.costs[0]:.0f} W. On top of it, at the highest rates seen:", *lines]

    def _missing(self, inputs: Floats) -> str:
        names = [name for name, value in zip(self.ranges.names, inputs, strict=True) if np.isnan(value)]
        return f"a counter or the time is missing: {listed(names)}"

    def _units(self) -> list[str]:
        units = [*map(columns.unit_of, self.counters), *["clocks"] * len(self.clocks)]
        return units + [units[index] for index in self.roots or ()]


def _terms(inputs: Floats, counters: list[str], roots: list[int] | None, most: Floats | float = np.inf) -> Floats:
    """What the costs apply to. A model without a list of roots is from before format 5, and takes the plain inputs."""
    if roots is None:
        return np.minimum(inputs, most)
    terms, places = inputs.copy(), {name: index for index, name in enumerate(counters)}
    for (whole, part), share in OTHER_WORK_IN_TENSOR_PIPE.items():
        if whole in places and part in places:
            terms[:, places[whole]] -= share * inputs[:, places[part]]
    terms = terms.clip(0, most)
    return np.hstack([terms, np.sqrt(terms[:, roots])])


def _divisor(table: Table) -> str:
    return "time" if table.find(*columns.TIME) else table.find(_CYCLES) or ""


def _swept_clocks(table: Table) -> list[str]:
    """A clock that sags under the power cap is an effect of power, and no input."""
    names = [name for name in (table.find(*columns.CORE_CLOCK), table.find(*columns.MEMORY_CLOCK)) if name]
    launches = columns.launches(table)
    return [name for name in names if len({*zip(launches, table.text(name), strict=True)}) > 1.5 * len({*launches})]


def _inputs(table: Table, counters: list[str], clocks: list[str], divisor: str) -> Floats:
    inputs = columns.matrix(table, [*counters, *clocks])
    for name, values in zip(counters, inputs.T, strict=False):
        table.refuse(values < 0, columns.find_input(table, name) or name, "a counter cannot be negative")
    counts = [index for index, name in enumerate(counters) if not columns.is_level(name)]
    if divisor and counts:
        duration = columns.time_ms(table) if divisor == "time" else table.numbers(divisor)
        inputs[:, counts] /= np.where(duration > 0, duration, np.nan)[:, None]
    return inputs
