"""From the search that was asked for to a strategy and its budget."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from tunedinia_power.bridge.strategies import Strategy, strategy_names
from tunedinia_power.engine.request import LEARNED, Search
from tunedinia_power.errors import InputError
from tunedinia_power.predict.scout import Scout
from tunedinia_power.results.goal import Goal
from tunedinia_power.workloads.protocol import Description

if TYPE_CHECKING:
    from tunedinia_power.predict.search import LearnedSearch


def is_learned(strategy: object) -> "TypeGuard[LearnedSearch]":
    # The search is imported when it is needed, which is after the first reading.
    from tunedinia_power.predict.search import LearnedSearch

    return isinstance(strategy, LearnedSearch)


def check_search(search: Search) -> None:
    """Refuse bad choices before any time is spent."""
    if isinstance(search.strategy, str) and search.strategy not in (LEARNED, *strategy_names()):
        raise InputError(f"there is no strategy {search.strategy!r}; choose {LEARNED} or {', '.join(strategy_names())}")
    if search.priors and search.strategy != LEARNED:
        raise InputError(f"only the {LEARNED} strategy can use a prior, not {search.strategy_name}")
    for path in search.priors:
        if not path.is_file():
            raise InputError(f"the prior {path} is not a file")


def make_strategy(
    search: Search,
    goal: Goal,
    *,
    more_priors: Sequence[Path] = (),
    scout: Scout | None = None,
    patience: int | None = None,
) -> str | Strategy:
    from tunedinia_power.predict.search import LearnedSearch

    if is_learned(search.strategy):
        return search.strategy.scouted_by(scout)
    if search.strategy != LEARNED:
        return search.strategy
    priors = [*search.priors, *more_priors]
    return LearnedSearch(
        search.seed, prior=priors, max_slowdown=goal.max_slowdown, top=goal.top, scout=scout, patience=patience
    )


def shipped_priors(search: Search, described: Description, stage: str) -> list[Path]:
    shipped = described.priors.get(stage)
    return [shipped] if shipped and search.shipped_prior else []


def stage_budget(budget: int | None, stage_index: int, stage_count: int) -> int | None:
    """An even share; what does not divide goes to the first stages, which are the costliest."""
    if budget is None:
        return None
    return budget // stage_count + (stage_index < budget % stage_count)


def predictions(strategies: Iterable[object], objective: str) -> list[tuple[float, float]]:
    """What the learned searches predicted of the objective, each with what they then measured."""
    made = [each for search in strategies if is_learned(search) for each in search.report.predictions]
    return [(each.predicted[objective], each.measured[objective]) for each in made if objective in each.measured]
