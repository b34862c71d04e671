"""What a worker does while the run before it still has the device."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from tunedinia_power.bridge.live_search import search_live
from tunedinia_power.config_space import ConfigSpace
from tunedinia_power.engine.request import LEARNED, Request
from tunedinia_power.engine.strategy import make_strategy, shipped_priors
from tunedinia_power.rows import Config
from tunedinia_power.workloads.protocol import Workload, WorkloadSpec


def get_ready(workload: Workload, request: Request[WorkloadSpec]) -> None:
    """Make the inputs, and compile the configurations that the search will open with."""
    workload.get_ready()
    described, search, goal = workload.description, request.search, request.goal
    stage = next(iter(described.stages))
    space = ConfigSpace.of(described.tune_params, workload.configurations(stage, described.baseline))
    if search.strategy != LEARNED:
        return
    rehearsal = _Rehearsal(workload)
    with warnings.catch_warnings(action="ignore"), suppress(_Nominated):  # The real search will warn.
        search_live(
            rehearsal,
            space,
            known=[],
            strategy=make_strategy(search, goal, more_priors=shipped_priors(search, described, stage), scout=rehearsal),
            objectives={goal.objective: goal.order.higher_is_better},
            budget=search.budget,
            seed=search.seed,
            options=search.options,
            listed=False,
        )


class _Nominated(Exception):
    pass


class _Rehearsal:
    """A scout that ends the search as soon as it waits for anything."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload

    def prepare(self, configs: Sequence[Config]) -> None:
        self._workload.prepare(configs)

    def features(self, config: Config) -> Mapping[str, float]:
        raise _Nominated

    def screen(self, config: Config) -> NoReturn:
        raise _Nominated
