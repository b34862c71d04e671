"""A table made ready to learn from, and cross-validation on it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.predict.models.kinds.counters import Counters
from tunedinia_power.predict.models.kinds.dvfs import Dvfs
from tunedinia_power.predict.models.kinds.protocol import Estimate, Options, Regressor
from tunedinia_power.predict.models.kinds.space import DesignSpace
from tunedinia_power.predict.models.kinds.static import Static
from tunedinia_power.predict.models.regressors.forest import Integers
from tunedinia_power.predict.models.tables import columns
from tunedinia_power.predict.models.tables.quantities import with_clocks_in_mhz, with_quantities
from tunedinia_power.predict.models.tables.table import Floats, Table, TableLike, as_table, key
from tunedinia_power.rows import quantity_of

KINDS: dict[str, type[Regressor]] = {"counters": Counters, "dvfs": Dvfs, "static": Static, "space": DesignSpace}
CONFIDENCE = 0.9
LEAST_ROWS, LEAST_FAMILIES = 8, 3

_METHODS = {"dvfs": ("default", "svr")}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    kind: str
    table: Table
    options: Options
    families: Integers
    """A number for each row."""

    @classmethod
    def of(
        cls, data: TableLike, kind: str, target: str | None, group: str | None, method: str = "default", seed: int = 0
    ) -> Self:
        if kind not in KINDS:
            raise InputError(f"--kind must be one of {', '.join(KINDS)}, not {kind!r}")
        if method not in (methods := _METHODS.get(kind, ("default",))):
            raise InputError(f"--method of a {kind} model must be {' or '.join(methods)}, not {method!r}")
        if seed not in range(2**32):
            raise InputError(f"--seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
        wanted = target or ("time" if kind == "space" else "power")
        table = prepared(data, kind, group or "")
        table = with_quantities(table, *{key(wanted)} & set(columns.ALIASES))
        column = columns.find_target(table, wanted)
        if not target and table.objective and columns.quantity(table.objective) != wanted:
            log.warning(
                "%s was tuned for %s, but this models the %s; see --target", table.source, table.objective, wanted
            )
        if kind == "counters" and columns.quantity(column) in ("time", "energy"):
            raise InputError(f"a counters model predicts power, not {column!r}")
        is_reading = columns.is_measured(column) or quantity_of(column)
        values = columns.measured(table, column) if is_reading else table.numbers(column)
        table.refuse(values <= 0, column, "the target must be above 0")
        usable = table.take(np.flatnonzero(np.isfinite(values)))
        usable = KINDS[kind].usable(usable, column) if len(usable) else usable
        if len(usable) < LEAST_ROWS:
            raise InputError(f"{table.source} has {len(usable)} complete row(s), and a model needs {LEAST_ROWS}")
        if len(usable) < len(table):
            kept = set(usable.places)
            first = next(place for place in table.places if place not in kept)
            log.warning(
                "left out %d row(s) that failed or lack a value, the first at %s%s",
                len(table) - len(usable),
                first,
                "; a reading of 0 or less is a missed one" * bool((table.numbers(column) <= 0).any()),
            )
        names, families = np.unique(columns.families(usable, group), return_inverse=True)
        if kind != "space":
            _check_kernels(usable, len(names), group)
        return cls(kind, usable, Options(column, group, method, seed), families)

    @property
    def targets(self) -> Floats:
        return self.table.numbers(self.options.target)

    def fit(self, rows: Integers | None = None) -> Regressor:
        return KINDS[self.kind].fit(self.table if rows is None else self.table.take(rows), self.options)

    def splits(self, units: Integers, most_folds: int) -> Iterator[tuple[Integers, Integers]]:
        """Training and test rows. Rows with the same number in `units` stay together."""
        count = units.max() + 1
        folds = (np.random.default_rng(self.options.seed).permutation(count) % most_folds)[units]
        for fold in range(min(count, most_folds)):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def held_out(self, units: Integers, most_folds: int, *, anchored: bool = False) -> Floats:
        """Each row as predicted by a model that never saw its unit. NaN where the answer was part of the question."""
        return self.held_out_estimate(units, most_folds, anchored=anchored).values

    def held_out_estimate(self, units: Integers, most_folds: int, *, anchored: bool = False) -> Estimate:
        predicted, warnings = np.empty(len(self.table)), np.full(len(self.table), "", dtype=object)
        for train, test in self.splits(units, most_folds):
            regressor, questions = self.fit(train), self.table.take(test)
            if isinstance(regressor, Dvfs):
                estimate = regressor.predict(questions, anchored=anchored)
            else:
                estimate = regressor.predict(questions)
            predicted[test], warnings[test] = estimate.values, estimate.warnings
            if isinstance(regressor, Dvfs) and (anchored or regressor.quantity == "time"):
                new = (each for each in regressor.outlooks(questions) if each.name not in regressor.launch_numbers)
                predicted[test[[outlook.profile_row for outlook in new]]] = np.nan
        return Estimate(predicted, warnings.tolist())


def prepared(data: TableLike, kind: str, group: str, *, with_power: bool = True) -> Table:
    """The table, with what this kind of model reads under the names that it knows."""
    table = columns.with_group(as_table(data), group)
    if kind == "dvfs":
        return with_quantities(with_clocks_in_mhz(table), "time", *["power"] * with_power)
    return with_quantities(with_clocks_in_mhz(table), "time") if kind == "counters" else table


def interval(log_errors: Floats) -> tuple[float, float]:
    """Factors that take a prediction to the ends of its interval, from logarithms of measured over predicted."""
    errors = log_errors[np.isfinite(log_errors)]
    tail = max(0.0, (1 - CONFIDENCE) / 2 - 1 / len(errors))  # Few errors understate their own tails.
    low, high = np.exp(np.quantile(errors, [tail, 1 - tail]))
    return min(float(low), 1.0), max(float(high), 1.0)


def _check_kernels(table: Table, count: int, group: str | None) -> None:
    if count < LEAST_FAMILIES:
        raise InputError(f"{table.source} holds {count} kernel(s), and judging a model takes {LEAST_FAMILIES}")
    if not group and not table.find(*columns.FAMILY):
        log.warning("no column names the kernels, so each row counts as one; --group names such a column")
    if (name := table.find("device")) and len(devices := sorted(set(table.text(name)))) > 1:
        raise InputError(f"{table.source} mixes the devices {' and '.join(devices)}; fit a model to each")
