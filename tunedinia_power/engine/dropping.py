"""Spending little on clear losers: some are dropped on their time alone, and others get only a brief reading."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

from tunedinia_power.config_space import ConfigSpace
from tunedinia_power.gpu.clocks import CORE_CLOCK, MEMORY_CLOCK, POWER_LIMIT
from tunedinia_power.observers.haste import Haste
from tunedinia_power.observers.time_limit import SHORT_TIMING_ERROR
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.history import History
from tunedinia_power.results.ranking import relative_error, value
from tunedinia_power.rows import Config, Row, is_dropped, with_assumed_energy

LEAST_READINGS = 8
FLOOR_SHARE = 0.7
"""Of the lowest power that was read in the stage: no configuration is taken to draw less."""


def can_drop(goal: Goal, tune_params: Mapping[str, object]) -> bool:
    """Clocks change the power too much, and take longer to settle than a configuration is timed for."""
    tunes_clocks = not tune_params.keys().isdisjoint((CORE_CLOCK, MEMORY_CLOCK, POWER_LIMIT))
    is_least = goal.objective in ("energy", "edp") and not goal.order.higher_is_better
    return is_least and goal.top_by == "value" and not tunes_clocks


class LoserRule:
    """What a stage's readings so far say of how slow a configuration may be.

    The limit is well above the time of the leanest, so whatever could be the fastest is always read in full.
    """

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._readings: list[tuple[float, float]] = []
        self._least = dict.fromkeys(("time", "energy", "edp"), math.inf)
        self._is_sound = True

    def learn(self, row: Row) -> None:
        time_s, power_w, energy_j, edp = value(row, "time") / 1000, *(value(row, n) for n in ("power", "energy", "edp"))
        if math.inf in (time_s, power_w, energy_j, edp):
            return
        # A metric may have taken one of these names, and a kernel that changes its input may speed up later.
        is_plain = math.isclose(energy_j, power_w * time_s, rel_tol=1e-6)
        is_plain &= math.isclose(edp, energy_j * time_s, rel_tol=1e-6)
        self._is_sound &= is_plain and "drifted" not in str(row.get("power_flags"))
        self._readings.append((time_s, power_w))
        for name, figure in (("time", time_s), ("energy", energy_j), ("edp", edp)):
            self._least[name] = min(self._least[name], figure * (1 + relative_error(row, name)))

    def limit_s(self) -> float | None:
        """For one launch. None while nothing may be dropped."""
        if len(self._readings) < LEAST_READINGS or not self._is_sound:
            return None
        floor_w = FLOOR_SHARE * min(power_w for _, power_w in self._readings)
        return (1 + SHORT_TIMING_ERROR) * self._longest_of_interest_s(floor_w)

    def is_beaten(self, least_s: float, least_w: float) -> bool:
        return self._is_sound and least_s > self._longest_of_interest_s(least_w)

    def _longest_of_interest_s(self, floor_w: float) -> float:
        goal = self._goal
        band = 1 + goal.top / 100
        limits_s = [self._least["time"], band * self._least["energy"] / floor_w]
        if goal.objective == "edp":
            limits_s.append(math.sqrt(band * self._least["edp"] / floor_w))
        if goal.max_slowdown is not None:
            # The leanest may be too slow to compete, and then all that is fast enough may win.
            limits_s.append((1 + goal.max_slowdown / 100) * self._least["time"])
        return max(limits_s)

    def rules_out(self, dropped: Row) -> bool:
        limit_s = self.limit_s()
        return limit_s is not None and value(dropped, "time") / 1000 > limit_s

    def assumed(self, dropped: Row) -> Row:
        return with_assumed_energy(dropped, self._readings)


class LimitedScreener(Protocol):
    def prepare(self, configs: Sequence[Config]) -> None: ...

    def screen(self, config: Config, haste: Haste | None = None) -> Row:
        """Measure it or drop it, and tell the history."""


class BriefScreener:
    """Gives every configuration a reading, which is brief for those that the rows so far beat."""

    def __init__(self, screener: LimitedScreener, rows: Sequence[Row], goal: Goal) -> None:
        self._screener, self._rule = screener, LoserRule(goal)
        for row in rows:
            self._rule.learn(row)

    def prepare(self, configs: Sequence[Config]) -> None:
        self._screener.prepare(configs)

    def screen(self, config: Config) -> Row:
        row = self._screener.screen(config, Haste(is_beaten=self._rule.is_beaten))
        self._rule.learn(row)
        return row


class DroppingScreener(BriefScreener):
    """Screens for the search of one stage."""

    def __init__(self, screener: LimitedScreener, history: History, space: ConfigSpace, goal: Goal) -> None:
        super().__init__(screener, history.rows(space), goal)
        self._history, self._space = history, space

    def known(self) -> list[Row]:
        """What was dropped earlier counts as untried, unless it would be dropped now."""
        return [*self._history.rows(self._space), *map(self._rule.assumed, self.losers())]

    def screen(self, config: Config) -> Row:
        row = self._screener.screen(config, Haste(self._rule.limit_s(), self._rule.is_beaten))
        if is_dropped(row):
            return self._rule.assumed(row)
        self._rule.learn(row)
        return row

    def reconsider(self) -> None:
        """Read in full any of this run's that the rule no longer rules out, as a lower power has since turned up."""
        while doubtful := [
            row
            for row in self._history.dropped(self._space)
            if self._history.is_from_this_run(row) and not self._rule.rules_out(row)
        ]:
            quickest = min(doubtful, key=lambda row: value(row, "time"))
            self._rule.learn(self._screener.screen({name: quickest[name] for name in self._space.tune_params}))

    def losers(self) -> list[Row]:
        return list(filter(self._rule.rules_out, self._history.dropped(self._space)))
