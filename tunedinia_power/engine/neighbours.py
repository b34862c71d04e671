"""What a run takes from the runs of its other sizes, and how it measures their winners against its own."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tunedinia_power.engine.confirm import PRECISION
from tunedinia_power.engine.paired import Rounds
from tunedinia_power.engine.request import LEARNED, Search
from tunedinia_power.errors import TunediniaError
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.outcome import Outcome
from tunedinia_power.results.ranking import FASTEST, best_row, having, identity, relative_error, value
from tunedinia_power.results.ratios import FIXED_RISK, LEAST_ROUNDS, Gap, gap, pairs_of
from tunedinia_power.results.stored import load_cache
from tunedinia_power.rows import Config, Row
from tunedinia_power.store.coverage import SIZES_KEY, guests_of
from tunedinia_power.store.jsonfiles import canonical, plain
from tunedinia_power.store.names import size_label
from tunedinia_power.store.sizes import nearest_first
from tunedinia_power.workloads.protocol import Description

CONFIRMATION_SHARE = 0.4
"""Of the usual patience, at a further size."""

_MOST_PRIORS = 2
_MOST_GUESTS = 6
_SMALL_SPACE = 8
"""Up to this many configurations, trying them costs less than confirming the winner does."""
_ENOUGH_TO_LEARN = 14
_PLAIN_LOSS = 0.15
"""Beyond the band, and beyond the errors of two separate readings. Such a loss needs no paired rounds."""


def winner_of(outcome: Outcome) -> dict[str, Any]:
    best = best_row(outcome.rows, outcome.goal)
    return {name: best[name] for name in outcome.tune_params}


def has_met(outcome: Outcome, config: Config) -> bool:
    """Whether this is the run's winner, or was measured against it."""
    met = [winner_of(outcome), *(guest["config"] for guest in guests_of(outcome.provenance))]
    return canonical(plain(config)) in map(canonical, plain(met))


@dataclass(frozen=True, slots=True)
class Neighbours:
    runs: Sequence[tuple[Path, Outcome]]
    """Of the same code, device and goal at other sizes, nearest first."""
    earlier: Outcome | None
    """Of this size itself."""

    @property
    def is_further_size(self) -> bool:
        return bool(self.runs) and self.earlier is None

    @property
    def priors(self) -> list[Path]:
        telling = [path for path, run in self.runs if len(having(run.rows, run.goal.objective)) > 1]
        return telling[:_MOST_PRIORS]

    @property
    def winners(self) -> list[dict[str, Any]]:
        configs = [winner_of(run) for _, run in self.runs]
        return list({canonical(plain(config)): config for config in configs}.values())[:_MOST_GUESTS]

    def shorter_budget(self, search: Search, space_size: int) -> int | None:
        """A third of what the first size tried, or up to half where that is too few to learn from.

        None for a search in full: the first, or one for which the user asks something else than of the first.
        """
        asked = {"budget": search.budget, "in_full": True}
        tried = [len(run.rows) for _, run in self.runs if run.provenance.get(SIZES_KEY) == asked]
        own = self.earlier.provenance.get(SIZES_KEY) if self.earlier else None
        was_searched_in_full = isinstance(own, dict) and own.get("in_full")
        if not tried or was_searched_in_full or search.strategy != LEARNED or space_size <= _SMALL_SPACE:
            return None
        # The configuration that a search starts from is outside its budget.
        return max(1, min(tried[0] // 2, max(tried[0] // 3, _ENOUGH_TO_LEARN)) - 1)


def load_neighbours(
    paths: Iterable[Path], own: Description, device: str, names: Sequence[str], goal: Goal
) -> Neighbours:
    by_size: dict[str, tuple[Path, Outcome]] = {}
    for path in paths:
        # They only steer, and the report names any that cannot be read.
        with suppress(TunediniaError):
            run = load_cache(path, lambda text: None)
            alike = (run.name, run.source, run.device_name, run.goal) == (own.name, own.source, device, goal)
            usable = having(run.rows, goal.objective) and not (run.replayed or run.incompleteness)
            if alike and usable and list(run.tune_params) == list(names):
                by_size[size_label(run.problem_size)] = path, run
    label = size_label(own.problem_size)
    earlier = by_size.pop(label)[1] if label in by_size else None
    return Neighbours([by_size[each] for each in nearest_first(by_size, label, own.size_axes)], earlier)


def measure_guests(
    guests: Sequence[Config],
    rows: Sequence[Row],
    goal: Goal,
    rounds: Rounds[tuple[Any, ...]],
    why_unfit: Callable[[Config], str | None],
    screened: Callable[[Config], Row],
) -> list[dict[str, Any]]:
    """Each against the best of `rows`, as `GUESTS_KEY` has them. The number of rounds is fixed, so none is lucky."""
    names, winner = list(guests[0]), best_row(rows, goal)
    own = identity(winner, names)
    guests = [guest for guest in guests if identity(guest, names) != own]
    fit = {identity(guest, names): screened(guest) for guest in guests if not why_unfit(guest)}
    plain_gaps = {arm: gaps for arm, row in fit.items() if (gaps := _gaps_of_a_plain_loser(row, winner, goal))}
    arms = [arm for arm in fit if arm not in plain_gaps]
    for _ in range(LEAST_ROUNDS if arms else 0):
        rounds.measure([own, *arms])

    def standing(guest: Config) -> dict[str, Any]:
        arm = identity(guest, names)
        pairs = pairs_of(rounds.done, arm, own)
        apart, slower = plain_gaps.get(arm) or (gap(pairs, each, FIXED_RISK) for each in (goal.objective, "time"))
        if apart is None or slower is None:
            return {"unfit": why_unfit(guest) or "too few of its rounds were undisturbed"}
        if goal.max_slowdown is not None:
            fastest_ms = value(best_row(rows, FASTEST), "time")
            if math.exp(slower.mean) * value(winner, "time") > fastest_ms * (1 + goal.max_slowdown / 100):
                return {"unfit": f"it is over {goal.max_slowdown:g}% slower than the fastest"}
        sign = -1 if goal.higher_is_better else 1
        low, loss, high = sorted(sign * math.expm1(apart.mean + side * apart.half_width) for side in (-1, 0, 1))
        return {"loss": loss, "low": low, "high": high}

    against = {name: winner[name] for name in names}
    return [
        {"config": dict(each), "against": against, "objective": goal.objective, **standing(each)} for each in guests
    ]


def _gaps_of_a_plain_loser(row: Row, winner: Row, goal: Goal) -> tuple[Gap, Gap] | None:
    """In the objective and in time, from their own readings. Rounds that read only time are cheap, and always held."""
    if goal.objective not in ("energy", "edp") or goal.higher_is_better:
        return None

    def between(quantity: str) -> Gap:
        errors = (relative_error(each, quantity) for each in (row, winner))
        return Gap(math.log(value(row, quantity) / value(winner, quantity)), 0.0, math.hypot(*errors))

    if not all(0 < value(each, goal.objective) < math.inf for each in (row, winner)):
        return None
    apart = between(goal.objective)
    is_plain = math.expm1(apart.mean - apart.half_width) > goal.top / 100 + _PLAIN_LOSS
    return (apart, between("time")) if is_plain else None


def beats_the_winner(guest: dict[str, Any]) -> bool:
    return bool("loss" in guest and guest["high"] < 0 and guest["loss"] < -PRECISION)
