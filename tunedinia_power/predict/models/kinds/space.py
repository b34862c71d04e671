"""Time or energy over a whole design space, by non-linear regression on a sample (Shafiabadi et al., 2020)."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.predict.models.kinds.axes import Axis
from tunedinia_power.predict.models.kinds.protocol import Estimate, Options, outside
from tunedinia_power.predict.models.kinds.surface import Surface, process_inputs
from tunedinia_power.predict.models.regressors.gaussian_process import ROUGH, SMOOTH, GaussianProcess
from tunedinia_power.predict.models.tables.parameters import find_parameters
from tunedinia_power.predict.models.tables.table import Floats, Table

MOST_ROWS = 3000
"""Fitting takes the cube of the rows, so of more than this a random sample is used."""

# Under a negative power, the cliffs among the slowest configurations count for less. A rough process can follow them.
_SURFACES = ((-0.5, SMOOTH, 6), (0.0, ROUGH, 3))
_PREFERENCE = 8
_DOUBT_PER_DISAGREEMENT, _MOST_DISAGREEMENT = 3.0, 0.25
_ROWS_FOR_EFFECTS = 300
_PARAMETERS_FOR_PAIRS = 6
_PAIRS_SHOWN = 5


@dataclass(frozen=True)
class DesignSpace:
    axes: list[Axis]
    process: GaussianProcess | None
    """Files before format 4 have this, and no surfaces."""
    left_out_errors: Floats
    """Logarithms of measured over predicted."""
    importance: dict[str, float]
    interactions: dict[str, float]
    surfaces: list[Surface] | None = None

    @classmethod
    def usable(cls, table: Table, target: str) -> Table:
        return replace(table, parameters=tuple(find_parameters(table, target)))

    @classmethod
    def fit(cls, table: Table, options: Options) -> Self:
        axes = [Axis.of(table, name) for name in table.parameters]
        if all(len(axis.numbers) < 2 for axis in axes):
            raise InputError(f"{table.source} has no parameter that takes more than one value")
        random = np.random.default_rng(options.seed)
        rows = random.permutation(len(table))[:MOST_ROWS]
        values = np.column_stack([axis.read(table) for axis in axes])[rows]
        logarithms = np.log(table.numbers(options.target))[rows]
        surfaces, left_out = zip(*(Surface.fit(axes, values, logarithms, *each) for each in _SURFACES), strict=True)
        space = cls(axes, None, logarithms - _consensus(surfaces, np.array(left_out)), {}, {}, list(surfaces))
        importance, interactions = _effects(space, values[:_ROWS_FOR_EFFECTS], random)
        return replace(space, importance=importance, interactions=interactions)

    def logarithms(self, values: Floats) -> Floats:
        """Of the target, for rows that have a value of each axis."""
        if self.process:
            return self.process.predict(process_inputs(self.axes, [], values)[0])
        assert self.surfaces
        return _consensus(self.surfaces, np.array([each.logarithms(self.axes, values) for each in self.surfaces]))

    def predict(self, table: Table) -> Estimate:
        # A parameter that never varied tells nothing, so a table may leave it out.
        values = np.column_stack(
            [
                axis.read(table) if len(axis.numbers) > 1 or table.find(axis.name) else axis.numbers.repeat(len(table))
                for axis in self.axes
            ]
        )
        lowest, highest = np.array([axis.numbers[[0, -1]] for axis in self.axes]).T
        beyond = (values < lowest) | (values > highest)
        warnings = [outside([self.axes[index].name for index in np.flatnonzero(row)]) for row in beyond]
        return Estimate(np.exp(self.logarithms(values)), warnings)

    def findings(self) -> list[str]:
        lines = ["Each parameter's share of the effect, its interactions included:"]
        lines += [f"  {name}: {share:.1%}" for name, share in self.importance.items()]
        if self.interactions:
            lines.append("The strongest interactions, on the same scale:")
        return lines + [f"  {pair}: {share:.1%}" for pair, share in self.interactions.items()]


def _consensus(surfaces: Sequence[Surface], logarithms: Floats) -> Floats:
    """From a row for each surface. Where they disagree, the value of least relative error lies below their mean."""
    errors = np.array([surface.error for surface in surfaces]).clip(1e-9)
    weights = (errors.min() / errors) ** _PREFERENCE
    mean = np.average(logarithms, axis=0, weights=weights)
    disagreement = np.average((logarithms - mean) ** 2, axis=0, weights=weights)
    return np.asarray(mean - _DOUBT_PER_DISAGREEMENT * disagreement.clip(0, _MOST_DISAGREEMENT))


def _effects(
    space: DesignSpace, values: Floats, random: np.random.Generator
) -> tuple[dict[str, float], dict[str, float]]:
    """Sobol's total effects of the parameters and of pairs, on the logarithm of the target."""
    axes, redrawn = space.axes, random.permuted(values, axis=0)

    def with_redrawn(*indices: int) -> Floats:
        return space.logarithms(np.where(np.isin(np.arange(len(axes)), indices), redrawn, values))

    base = with_redrawn()
    single = {index: with_redrawn(index) for index, axis in enumerate(axes) if len(axis.numbers) > 1}
    totals = {index: float(np.mean((changed - base) ** 2)) / 2 for index, changed in single.items()}
    ranked, whole = sorted(totals, key=lambda index: -totals[index]), sum(totals.values()) or 1.0
    pairs = {}
    for one, other in itertools.combinations(sorted(ranked[:_PARAMETERS_FOR_PAIRS]), 2):
        joint = with_redrawn(one, other) - single[one] - single[other] + base
        pairs[f"{axes[one].name} × {axes[other].name}"] = float(np.mean(joint**2)) / 4 / whole
    strongest = sorted(pairs.items(), key=lambda item: -item[1])[:_PAIRS_SHOWN]
    return {axes[index].name: totals[index] / whole for index in ranked}, dict(strongest)
