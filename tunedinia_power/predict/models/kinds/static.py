"""Power of a kernel that has never run, from its code and launch shape, by trees (Alavani Prabhu et al., 2024)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.predict.models.kinds.protocol import Estimate, Options, Ranges
from tunedinia_power.predict.models.ptx import throughput
from tunedinia_power.predict.models.ptx.balance import Balance, Demands
from tunedinia_power.predict.models.ptx.bottleneck import Bottleneck, Launches, context
from tunedinia_power.predict.models.ptx.launches import DEMAND_PREFIX, WARP_PREFIX
from tunedinia_power.predict.models.regressors.forest import Forest, Integers
from tunedinia_power.predict.models.tables import columns
from tunedinia_power.predict.models.tables.table import Floats, Table, key

_TREES = 100
_COLUMN_SHARE, _LEAST_COLUMNS = 0.3, 3
_LEAF_ROWS, _LEAF_ROWS_OF_ERRORS = 2, 4
_FAMILIES_PER_TREE = 0.75
_QUARTILES_APART = 1.349
"""In standard deviations."""
_ABSENT = -1.0
_GRID, _BLOCK = ("GridSize", "grid_size"), ("BlockSize", "block_size")
_COMPUTE, _MEMORY = "comp_inst_kernel", "glob_inst_kernel"


@dataclass(frozen=True)
class Static:
    device: DeviceLimits | None
    """Known for the sets of `model collect`, whose models can also take source code."""
    inputs: list[str]
    """The columns of any other set."""
    ranges: Ranges
    forest: Forest
    families: list[str]
    seen: Integers
    """1 where a tree, by row, learned from a family, by column."""
    bottleneck: Bottleneck | None = None
    balance: Balance | None = None
    """The trees predict the factor by which one of these errs. Earlier sets lack the columns for a balance."""

    @classmethod
    def usable(cls, table: Table, target: str) -> Table:
        if throughput.device_of(table):
            return table
        names = _other_peoples_columns(table, target)
        columns.note_unused(table, target, names)
        inputs = columns.matrix(table, names)
        return table.take(np.flatnonzero(np.isfinite(inputs).any(axis=1)))

    @classmethod
    def fit(cls, table: Table, options: Options) -> Self:
        device = throughput.device_of(table)
        inputs = [] if device else _other_peoples_columns(table, options.target)
        measured, bottleneck, balance = table.numbers(options.target), None, None
        if device and columns.quantity(options.target) == "power":
            if table.find(DEMAND_PREFIX + "instructions"):
                balance = Balance.fit(Demands.of(table, device), measured)
            elif table.find(WARP_PREFIX + "instructions"):
                bottleneck = Bottleneck.fit(Launches.of(table, device), measured)
        first_guess, features = _guess_and_features(table, device, inputs, balance or bottleneck)
        values = np.column_stack(list(features.values()))
        targets = np.log(measured / first_guess)[:, None]
        families, family_of_row = np.unique(columns.families(table, options.group), return_inverse=True)
        seen = _draw_families(len(families), options.seed)
        samples = (np.flatnonzero(tree[family_of_row]) for tree in seen)
        share = min(1.0, max(_COLUMN_SHARE, _LEAST_COLUMNS / len(features)))
        leaf_rows = _LEAF_ROWS_OF_ERRORS if balance or bottleneck else _LEAF_ROWS
        forest = Forest.fit(values, targets, samples, column_share=share, leaf_rows=leaf_rows, seed=options.seed)
        ranges = Ranges.of(list(features), values)
        return cls(device, inputs, ranges, forest, families.tolist(), seen, bottleneck, balance)

    def predict(self, table: Table) -> Estimate:
        estimator = self.balance or self.bottleneck
        first_guess, features = _guess_and_features(table, self.device, self.inputs, estimator)
        values = np.column_stack(list(features.values()))
        votes = self.forest.votes(values)[:, :, 0] + np.log(first_guess)[:, None]
        watts, warnings = np.exp(_consensus(votes)), self.ranges.warnings(values)
        if table.find(*columns.FAMILY):
            indices = {family: index for index, family in enumerate(self.families)}
            for row, family in enumerate(columns.families(table)):
                if family in indices:
                    watts[row] = np.exp(votes[row, self.seen[:, indices[family]] > 0].mean())
        for row in np.flatnonzero(
            np.isnan(columns.matrix(table, self.inputs)).all(axis=1) & bool(self.inputs)
        ).tolist():
            watts[row], warnings[row] = np.nan, "the row has no inputs"
        if estimator:
            watts = np.minimum(watts, estimator.most_w)
        return Estimate(watts, warnings)

    def findings(self) -> list[str]:
        return [] if self.device else [f"It reads the columns {', '.join(self.inputs)}."]


def _draw_families(count: int, seed: int) -> Integers:
    """Each tree misses some whole families, so that no one family decides what a new kernel gets."""
    places = np.random.default_rng(seed).permuted(np.tile(np.arange(count), (_TREES, 1)), axis=1)
    return (places < math.ceil(_FAMILIES_PER_TREE * count)).astype(np.int64)


def _consensus(log_votes: Floats) -> Floats:
    """The value of least relative error, which lies a variance below the centre of a log-normal spread.

    Only the middle half of the votes counts, because a tree that missed the most alike family can be far off.
    """
    quarter = log_votes.shape[1] // 4
    middle = np.sort(log_votes, axis=1)[:, quarter:-quarter]
    deviation = np.ptp(middle, axis=1) / _QUARTILES_APART
    return np.asarray(middle.mean(axis=1) - deviation**2)


def _other_peoples_columns(table: Table, target: str) -> list[str]:
    identity = set(map(key, columns.FAMILY))
    names = columns.known_before_running(table, target)
    if inputs := [name for name in names if key(name) not in identity and table.is_numeric(name)]:
        return inputs
    raise InputError(f"{table.source} has no column of numbers that is known before a kernel runs")


def _guess_and_features(
    table: Table, device: DeviceLimits | None, inputs: list[str], estimator: Balance | Bottleneck | None
) -> tuple[Floats, dict[str, Floats]]:
    if not (device and estimator):
        return np.ones(len(table)), _features(table, device, inputs)
    if isinstance(estimator, Balance):
        demands = Demands.of(table, device)
        (watts, loads), further = estimator.estimate(demands), demands.context()
    else:
        launches = Launches.of(table, device)
        (watts, loads), further = estimator.estimate(launches), context(launches)
    resources = {name.replace("_", " "): np.log1p(table.at_least(name)) for name in ("registers", "shared_bytes")}
    return watts, {**loads, **further, **resources, "first estimate": np.log(watts)}


def _features(table: Table, device: DeviceLimits | None, inputs: list[str]) -> dict[str, Floats]:
    if device:
        return throughput.features(table, device)
    values = dict(zip(inputs, columns.matrix(table, inputs).T, strict=True))
    named = {key(name): np.nan_to_num(column).clip(0) for name, column in values.items()}
    grid, block = (next((named[key(name)] for name in names if key(name) in named), None) for names in (_GRID, _BLOCK))
    if grid is not None and block is not None:
        values["threads"] = grid * block
        if _COMPUTE in named and _MEMORY in named:
            values["instructions"] = grid * block * (named[_COMPUTE] + named[_MEMORY])
            values["arithmetic per access"] = named[_COMPUTE] / (named[_MEMORY] + 0.5)
    # Trees draw their cuts evenly, and these counts span many decades.
    return {name: np.nan_to_num(np.sign(each) * np.log1p(np.abs(each)), nan=_ABSENT) for name, each in values.items()}
