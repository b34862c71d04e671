"""Power and time at any core and memory clock, from one profile of a launch (Wang and Chu, 2017)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.predict.models.kinds.curves import LearnedCurves, SupportVectors, SvrCurves
from tunedinia_power.predict.models.kinds.protocol import Estimate, Options, Ranges, joined, outside
from tunedinia_power.predict.models.kinds.sweeps import completed, interpolation, read_clocks, rows_by_launch, same_time
from tunedinia_power.predict.models.regressors.forest import Integers
from tunedinia_power.predict.models.regressors.linear import largest
from tunedinia_power.predict.models.tables import columns
from tunedinia_power.predict.models.tables.table import Floats, Table, complete_rows

_LEAST_FILLED = 0.3
_SAME_COUNTS = 0.1
_MEASURED_DOUBT = 0.005
_ROUNDS = 3
# These units' counters share one measure, transactions or bytes, so they are simply added.
_ADDITIVE = (columns.DRAM, "L2", "shared memory")


@dataclass(frozen=True, slots=True)
class Outlook:
    """One launch at every setting of the model, in logarithms."""

    name: str
    rows: Integers
    """Its rows of the table."""
    profile_row: int
    power_w: Floats
    top_time_ms: float
    slowdown: Floats
    slowdown_doubt: Floats
    warning: str


@dataclass(frozen=True)
class Loads:
    """Turns counters into a profile."""

    counters: list[str]
    units: list[str]
    weights: Floats
    """From counters to units."""

    @classmethod
    def fit(cls, counters: list[str], counts: Floats, times_ms: Floats) -> Self:
        of_counter = list(map(columns.unit_of, counters))
        units = list(dict.fromkeys(of_counter))
        rates = _rates(counters, counts, times_ms)
        weights = np.array([[float(unit == each) for each in units] for unit in of_counter]).reshape(
            len(counters), len(units)
        )
        weights /= np.where(np.isin(of_counter, _ADDITIVE), 1.0, largest(rates))[:, None]
        return cls(counters, units, weights / largest(rates @ weights))

    def of(self, counts: Floats, times_ms: Floats) -> Floats:
        return _rates(self.counters, counts, times_ms) @ self.weights.reshape(len(self.counters), len(self.units))


def _rates(counters: list[str], counts: Floats, times_ms: Floats) -> Floats:
    return np.asarray(counts.clip(0) / np.where(list(map(columns.is_level, counters)), 1.0, times_ms[:, None]))


@dataclass(frozen=True)
class Dvfs:
    quantity: str
    """What `predict` gives first: power, time or energy."""
    settings: Floats
    """Core and memory clock in MHz. The last row is the top setting."""
    loads: Loads
    ranges: Ranges
    learned: LearnedCurves | None
    svr: SvrCurves | None
    # The launches of the training set, and the logarithms of what was measured of them.
    names: list[str]
    counts: Floats
    power_w: Floats
    time_ms: Floats

    @classmethod
    def usable(cls, table: Table, target: str) -> Table:
        if columns.quantity(target) is None:
            raise InputError(f"a dvfs model predicts power, time or energy, not {target!r}")
        counters = columns.counter_columns(table, target)
        columns.note_unused(table, target, counters)
        counts = columns.matrix(table, counters)
        names = np.array(columns.launches(table))
        profiled = np.isin(names, names[complete_rows(counts)])
        return table.take(np.flatnonzero(profiled & np.isfinite(_power_w(table) + columns.time_ms(table))))

    @classmethod
    def fit(cls, table: Table, options: Options) -> Self:
        clocks, launches = read_clocks(table), rows_by_launch(table)
        settings, setting_of_row = np.unique(clocks, axis=0, return_inverse=True)
        measured = np.log([_power_w(table), columns.time_ms(table)])
        sums, repeats = np.zeros((2, len(launches), len(settings))), np.zeros((len(launches), len(settings)))
        for launch, rows in enumerate(launches.values()):
            for row in rows:
                sums[:, launch, setting_of_row[row]] += measured[:, row]
                repeats[launch, setting_of_row[row]] += 1
        filled = (repeats > 0).mean()
        if filled < _LEAST_FILLED or filled * len(settings) < 1.5:
            raise InputError(
                f"{table.source} does not measure each kernel at several of the same clock settings; "
                "`model collect --clocks` does"
            )
        power, time = (completed(each, settings) for each in sums / np.where(repeats > 0, repeats, np.nan))

        counters = columns.counter_columns(table, options.target)
        everywhere = columns.matrix(table, counters)
        complete = complete_rows(everywhere)
        counts = everywhere[[_top_row(clocks, rows[complete[rows]]) for rows in launches.values()]]
        loads = Loads.fit(counters, counts, np.exp(time[:, -1]))
        profiles, slowdown = loads.of(counts, np.exp(time[:, -1])), time - time[:, -1:]
        learned = svr = None
        if options.method == "svr":
            svr = SvrCurves(*(SupportVectors.fit(settings, profiles, curves) for curves in (power, slowdown)))
        else:
            learned = LearnedCurves.fit(loads.units, profiles, power, time, options.seed)
        quantity, ranges = columns.quantity(options.target) or "power", Ranges.of(loads.units, profiles)
        return cls(quantity, settings, loads, ranges, learned, svr, list(launches), counts, power, time)

    def predict(self, table: Table, *, anchored: bool = False) -> Estimate:
        clocks = self._clocks(table)
        weights = interpolation(self.settings, clocks)
        power_w, time_ms, warnings = np.empty(len(table)), np.empty(len(table)), [""] * len(table)
        beyond = (clocks < self.settings.min(axis=0)) | (clocks > self.settings.max(axis=0))
        for outlook in self.outlooks(table, anchored=anchored):
            power_w[outlook.rows] = np.exp(weights[outlook.rows] @ outlook.power_w)
            time_ms[outlook.rows] = np.exp(outlook.top_time_ms + weights[outlook.rows] @ outlook.slowdown)
            for row in outlook.rows:
                axes = [("core clock", "memory clock")[axis] for axis in np.flatnonzero(beyond[row])]
                warnings[row] = joined(outlook.warning, outside(axes))
        values = {"power": power_w, "time": time_ms, "energy": power_w * time_ms / 1000}
        return Estimate(values[self.quantity], warnings, {f"predicted_{name}": each for name, each in values.items()})

    def outlooks(self, table: Table, *, anchored: bool = False) -> list[Outlook]:
        """A launch's profile is its row with the highest clocks that has counters and a time.

        Of the other rows only the clocks are read. With `anchored`, the profile's measured power is used too.
        """
        clocks, counts = self._clocks(table), columns.matrix(table, self.loads.counters)
        times_ms = columns.time_ms(table) if table.find(*columns.TIME) else np.full(len(table), np.nan)
        watts = _power_w(table) if anchored else np.full(len(table), np.nan)
        counted = complete_rows(counts)
        complete = counted & np.isfinite(times_ms) & (np.isfinite(watts) | (not anchored))
        outlooks = []
        for name, rows in rows_by_launch(table).items():
            row = _top_row(
                clocks, next(each for each in (rows[complete[rows]], rows[counted[rows]], rows) if len(each))
            )
            at = interpolation(self.settings, clocks[[row]])[0]
            known = self._known(name, counts[row])
            if known is not None and not same_time(times_ms[row], np.exp(at @ self.time_ms[known])):
                known = None
            if not complete[row] and (known is None or anchored):
                needs = "the counters, the time and the power" if anchored else "the counters and the time"
                raise InputError(f"{table.source}, {table.places[row]}: no row of {name!r} has all of {needs}")
            outlooks.append(Outlook(name, rows, row, *self._curves(known, counts[row], times_ms[row], watts[row], at)))
        return outlooks

    @cached_property
    def launch_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def findings(self) -> list[str]:
        energy = self.power_w + self.time_ms
        best = self.settings[np.argmin(energy.mean(axis=0))]
        saving = 1 - np.exp(energy.min(axis=1) - energy[:, -1]).mean()
        lines = [
            f"{len(self.names)} launches at {len(self.settings)} settings. The best for each saves {saving:.1%} of its "
            f"energy on average; the best single one has the core at {best[0]:g} MHz."
        ]
        return lines + ["Without counters, every new kernel gets the average curves."] * (not self.loads.counters)

    def _clocks(self, table: Table) -> Floats:
        clocks = read_clocks(table)
        if not clocks[:, 1].any() or not self.settings[:, 1].any():
            clocks[:, 1] = self.settings[-1, 1]
        return clocks

    def _known(self, name: str, counts: Floats) -> int | None:
        """Which launch of the training set this is, if any. The same name on another problem has other counts."""
        if (index := self.launch_numbers.get(name)) is None:
            return None
        trained = self.counts.reshape(len(self.names), -1 if self.loads.counters else 0)[index]
        differences = np.abs(counts - trained) / np.maximum(counts + trained, 1e-9) * 2
        counted = (counts + trained > 0) & ~np.array(list(map(columns.is_level, self.loads.counters)), dtype=bool)
        return index if not counted.any() or np.median(differences[counted]) < _SAME_COUNTS else None

    def _curves(
        self, known: int | None, counts: Floats, time_ms: float, anchor_w: float, at: Floats
    ) -> tuple[Floats, float, Floats, Floats, str]:
        """`at` interpolates to the clocks of the profile."""
        curves = self.learned or self.svr
        assert curves
        if known is not None and self.learned:
            power, time = self.power_w[known], self.time_ms[known]
            shift = 0.0 if np.isnan(anchor_w) else np.log(anchor_w) - at @ power
            return power + shift, time[-1], time - time[-1], np.full(len(time), _MEASURED_DOUBT), ""
        # The loads are wanted at the top clocks, and depend on the slowdown that they predict.
        top_time = np.log(time_ms) if known is None else self.time_ms[known, -1]
        for _ in range(_ROUNDS):
            profile = self.loads.of(counts[None], np.exp([top_time]))
            (slowdown,), (doubt,) = curves.slowdowns(profile)
            top_time = np.log(time_ms) - at @ slowdown if known is None else top_time
        (power,) = curves.power(profile, np.exp([top_time]))
        if not np.isnan(anchor_w):
            for _ in range(_ROUNDS):
                (power,) = curves.relative_power(profile, anchor_w * np.exp([power[-1] - at @ power]))
            power = power + np.log(anchor_w) - at @ power
        return power, float(top_time), slowdown, doubt, self.ranges.warnings(profile)[0]


def _power_w(table: Table) -> Floats:
    return columns.measured(table, table.require("the power in W", *columns.POWER))


def _top_row(clocks: Floats, rows: Integers) -> int:
    return int(max(rows, key=lambda row: tuple(clocks[row])))
