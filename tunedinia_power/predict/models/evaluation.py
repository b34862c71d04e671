"""How well a kind of model does on a table. Every figure comes from rows that its model never saw."""

from dataclasses import dataclass

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.predict.models.kinds.protocol import Estimate
from tunedinia_power.predict.models.kinds.space import DesignSpace
from tunedinia_power.predict.models.likeness import Interval, Likeness
from tunedinia_power.predict.models.regressors.forest import Integers
from tunedinia_power.predict.models.tables.table import Floats, TableLike
from tunedinia_power.predict.models.training import LEAST_ROWS, Training, interval

LEFT_OUT = "kernels left out"
ANCHORED = "kernels left out, anchored"
RANDOM_FOLDS = "random folds"
SAMPLED = "from a sample"
CONSTANT = "a constant guess"

_RANDOM_FOLDS = 10
_MOST_FOLDS = 50


@dataclass(frozen=True, slots=True)
class Score:
    """Errors are relative to the measurement, as fractions."""

    mean_error: float
    median_error: float
    r_squared: float
    rows: int


@dataclass(frozen=True, slots=True)
class Evaluation:
    target: str
    families: int
    scores: dict[str, Score]
    coverage: float
    """The share of unseen rows that lay inside their 90% interval."""
    unlike: Score | None = None
    """Of the rows left out that were unlike the rest, and so had a wider interval."""
    unlike_coverage: float | None = None


def evaluate(
    table: TableLike,
    kind: str,
    *,
    target: str | None = None,
    group: str | None = None,
    method: str = "default",
    seed: int = 0,
    sample_percent: float = 10.0,
) -> Evaluation:
    """A space is one kernel, so there a sample predicts the rest. Other kinds leave out one family at a time."""
    training = Training.of(table, kind, target, group, method, seed)
    if kind == "space":
        return _evaluate_space(training, sample_percent)
    measured, families = training.targets, training.families
    left_out, ends = left_out_with_intervals(training)
    scores = {LEFT_OUT: score(measured, left_out)}
    if kind == "dvfs":
        scores[ANCHORED] = score(measured, training.held_out(families, _MOST_FOLDS, anchored=True))
    scores[RANDOM_FOLDS] = score(measured, training.held_out(np.arange(len(measured)), _RANDOM_FOLDS))

    constant = np.empty(len(measured))
    for train, test in training.splits(families, _MOST_FOLDS):
        constant[test] = measured[train].mean()
    inside = (ends.low <= measured) & (measured <= ends.high)
    unlike = (np.array(ends.warnings) != "") & np.isfinite(left_out)
    scores[CONSTANT] = score(measured, constant)
    coverage = float(inside[np.isfinite(left_out)].mean())
    of_unlike = (
        (score(measured[unlike], left_out[unlike]), float(inside[unlike].mean())) if unlike.any() else (None, None)
    )
    return Evaluation(training.options.target, int(families.max()) + 1, scores, coverage, *of_unlike)


def left_out_with_intervals(training: Training) -> tuple[Floats, Interval]:
    """Each row's prediction and interval, had its family been unknown."""
    measured, families, table = training.targets, training.families, training.table
    estimate = training.held_out_estimate(families, _MOST_FOLDS)
    low, high, warnings = np.empty(len(table)), np.empty(len(table)), np.full(len(table), "", dtype=object)
    for train, test in training.splits(families, _MOST_FOLDS):
        factors = interval(np.log(measured[train] / estimate.values[train].clip(1e-9)))
        likeness = Likeness.fit(training.kind, table.take(train), families[train], measured[train])
        answers = Estimate(estimate.values[test], [estimate.warnings[row] for row in test])
        ends = likeness.interval(training.kind, table.take(test), answers, factors)
        low[test], high[test], warnings[test] = ends.low, ends.high, ends.warnings
    return estimate.values, Interval(low, high, warnings.tolist())


def score(measured: Floats, predicted: Floats) -> Score:
    asked = np.isfinite(predicted)
    truth, guess = measured[asked], predicted[asked]
    errors = np.abs(guess / truth - 1)
    r_squared = 1 - np.mean((guess - truth) ** 2) / (truth.var() or np.nan)
    return Score(float(errors.mean()), float(np.median(errors)), float(r_squared), len(truth))


def _evaluate_space(training: Training, sample_percent: float) -> Evaluation:
    measured = training.targets
    size = round(len(measured) * sample_percent / 100) if 0 < sample_percent < 100 else 0
    if not LEAST_ROWS <= size < len(measured):
        raise InputError(
            f"--sample {sample_percent:g} gives {size} of {len(measured)} rows; "
            f"it must give {LEAST_ROWS} or more, and leave some to test"
        )
    order: Integers = np.random.default_rng(training.options.seed).permutation(len(measured))
    train, test = order[:size], order[size:]
    space = training.fit(train)
    assert isinstance(space, DesignSpace)
    questions = training.table.take(test)
    estimate = space.predict(questions)
    likeness = Likeness.fit(training.kind, training.table.take(train), training.families[train], measured[train])
    ends = likeness.interval(training.kind, questions, estimate, interval(space.left_out_errors))
    coverage = float(np.mean((ends.low <= measured[test]) & (measured[test] <= ends.high)))
    constant = np.full(len(test), measured[train].mean())
    scores = {SAMPLED: score(measured[test], estimate.values), CONSTANT: score(measured[test], constant)}
    return Evaluation(training.options.target, 1, scores, coverage)
