"""Results from another GPU, size or version of the kernel, as an opinion on every configuration of this space."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.files.atomic import FilePath
from tunedinia_power.predict.search.criteria import Criteria
from tunedinia_power.predict.search.ranks import RankScale
from tunedinia_power.predict.search.space import EncodedSpace, Floats
from tunedinia_power.rows import Row, finite_number, is_dropped, objective_value, with_assumed_energy
from tunedinia_power.store.caches import Cache, read_cache
from tunedinia_power.store.jsonfiles import read_json_text
from tunedinia_power.store.meters import with_energy
from tunedinia_power.store.results_file import read_results

_TREES = 16
_MOST_WINNERS = 64


@dataclass(frozen=True, slots=True)
class Prior:
    label: str
    names: Sequence[str]
    rows: Sequence[Row]
    objective: Mapping[str, bool]
    """What the file was tuned for, where it says, and whether higher was better."""
    winners_only: bool


def load_priors(source: FilePath | Cache) -> list[Prior]:
    """A cache gives one prior. A results file gives one for each device, size and input in it."""
    if isinstance(source, Cache):
        return [_from_cache(source, f"{source.kernel_name} on {source.device_name}")]
    if not _is_results_file(source):
        return [_from_cache(read_cache(source), str(source))]
    results = read_results(source)
    objective = {results.objective.name: results.objective.higher_is_better}
    winners = [[{**row, **row["tunable_parameters"]} for row in tuning.rows] for tuning in results.tunings]
    return [Prior(str(source), results.parameter_names, rows, objective, winners_only=True) for rows in winners or [[]]]


def _from_cache(cache: Cache, label: str) -> Prior:
    try:
        rows = with_energy(cache.rows, cache.tune_params, lambda _: None, asked=None, stated=cache.objective)
    except InputError:
        # A prior only steers, so where no meter is clearly the GPU's, time will do.
        rows = list(cache.rows)
    return Prior(label, list(cache.tune_params), _with_assumed_energies(rows), {}, winners_only=False)


def _with_assumed_energies(rows: Sequence[Row]) -> list[Row]:
    """Those that were dropped tell where the space is bad."""
    figures = ((objective_value(row, "time"), objective_value(row, "power")) for row in rows)
    readings = [(time_ms, power_w) for time_ms, power_w in figures if time_ms and power_w]
    return [with_assumed_energy(row, readings) if readings and is_dropped(row) else row for row in rows]


def opinions(priors: Iterable[Prior], space: EncodedSpace, criteria: Criteria) -> Iterator[tuple[str, Floats]]:
    """Each usable prior's label and its score for every configuration, lower being better. Others get a warning."""
    for prior in priors:
        costs = _costs(prior, criteria)
        scores = None if costs is None else _scores(prior, costs, space)
        if scores is not None:
            yield prior.label, scores
        elif costs is None:
            warnings.warn(f"ignoring the prior {prior.label}: it has no {criteria.objectives[0]} or time", stacklevel=2)
        else:
            warnings.warn(f"ignoring the prior {prior.label}: it shares no parameter with this search", stacklevel=2)


def _scores(prior: Prior, costs: Floats, space: EncodedSpace) -> Floats | None:
    """None if the prior cannot tell the configurations of this space apart."""
    columns = list(_shared_columns(prior, space))
    if not columns:
        return None
    theirs, ours = (np.column_stack(side) for side in zip(*columns, strict=True))
    guess = _by_nearest_winner if prior.winners_only else _by_trees
    scores = RankScale(guess(theirs, RankScale(costs).scores, ours)).scores
    return scores.astype(np.float32) if np.ptp(scores) else None


def _is_results_file(path: FilePath) -> bool:
    text = read_json_text(path)
    if '"tunable_parameters"' not in text:
        return False
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return '"cache"' not in text
    return isinstance(document, dict) and "cache" not in document


def _costs(prior: Prior, criteria: Criteria) -> Floats | None:
    """By this search's criteria if the rows allow, and otherwise by the nearest thing that they hold."""
    substitutes = [prior.objective, {"time": False}]
    for candidate in [criteria, *(Criteria(objective, 0, None) for objective in substitutes if objective)]:
        if any(objective_value(row, candidate.quantities[0]) is not None for row in prior.rows):
            values = np.array([candidate.values(row) for row in prior.rows])
            if not np.isnan(values).all():
                return candidate.aims(values)[0].costs
    return None


def _shared_columns(prior: Prior, space: EncodedSpace) -> Iterator[tuple[Floats, Floats]]:
    """Pairs of columns, over the prior's rows and over the space, that span about 1."""
    for name in space.values:
        if name not in prior.names:
            continue
        ours = space.numbers(name)
        theirs = [row[name] for row in prior.rows]
        if ours is not None and all(finite_number(value) is not None for value in theirs):
            ladder = np.unique(np.concatenate([ours, theirs]))
            steps = [np.searchsorted(ladder, side).astype(np.float32) / len(ladder) for side in (theirs, ours)]
            yield steps[0], steps[1][space.levels[name]]
            continue
        spellings = np.array([_spelling(value) for value in theirs])
        for level, value in enumerate(space.values[name]):
            if (same := spellings == _spelling(value)).any():
                yield same.astype(np.float32), (space.levels[name] == level).astype(np.float32)


def _spelling(value: Any) -> str:
    """As a file would hold it, and with True the same as 1."""
    if isinstance(value, bool | np.bool_):
        value = int(value)
    return str(list(value) if isinstance(value, tuple) else value)


def _by_trees(theirs: Floats, scores: Floats, ours: Floats) -> Floats:
    """Fully grown trees repeat the scores that the prior holds, and fill in the rest."""
    # Imported here because it takes half a second, and most searches have no prior.
    from sklearn.ensemble import ExtraTreesRegressor

    # Rows that differ only in parameters that this search lacks count as their best.
    distinct, group = np.unique(theirs, axis=0, return_inverse=True)
    best = np.full(len(distinct), np.inf)
    np.minimum.at(best, group.ravel(), scores)
    return np.asarray(ExtraTreesRegressor(_TREES, random_state=0).fit(distinct, best).predict(ours))


def _by_nearest_winner(theirs: Floats, scores: Floats, ours: Floats) -> Floats:
    """The winners come first, in their order, and then whatever takes the fewest and smallest changes to reach."""
    nearest = np.full(len(ours), np.inf)
    for place, winner in enumerate(theirs[np.argsort(scores, kind="stable")[:_MOST_WINNERS]]):
        steps = np.abs(ours - winner)
        nearest = np.minimum(nearest, (steps + (steps > 0)).sum(axis=1) + place / _MOST_WINNERS)
    return nearest
