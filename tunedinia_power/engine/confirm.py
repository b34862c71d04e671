"""Measuring the finalists again in paired rounds, until it is known which wins and what it saves.

The contenders race for a few seconds, and each leaves once it is clear where it stands. The rows that the summary shows
go on until the ratios between them are decided.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, variance
from typing import Any, Generic

from tunedinia_power.engine.paired import SPENT_KEY, Rounds
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.pooling import pool_rounds
from tunedinia_power.results.ranking import FASTEST, LEANEST, best_row, could_be_within, having, ranked
from tunedinia_power.results.ratios import (
    LEAST_ROUNDS,
    SEQUENTIAL_RISK,
    Arm,
    Ratios,
    differences,
    gap,
    pairs_of,
    ratios,
)
from tunedinia_power.rows import Row

PRECISION = 0.01
"""Configurations that are shown to be this close count as the same."""
DEADLINE_S = 14.0

_LEAST_CONTENDERS = 2
# Neither the winner nor the band's edge is worth knowing more finely than this.
_INDIFFERENCE = 0.005
_USUAL_WINDOW_S = 0.12


@dataclass(frozen=True, slots=True)
class _Patience:
    race_s: float
    """For the contenders, half of it for their first two rounds."""
    verdict_s: float
    """For ratios that have an interval, but no verdict yet."""


_WITH_POWER = _Patience(race_s=4.5, verdict_s=10.0)
_TIME_ONLY = _Patience(race_s=1.0, verdict_s=1.3)


@dataclass(frozen=True, slots=True)
class Finalists:
    reported: list[Row]
    """The winner so far, the fastest, the leanest and the baseline: always measured."""
    contenders: list[Row]
    """The rest, most promising first: measured as far as the time allows."""


def pick_finalists(rows: Sequence[Row], baseline: Row, goal: Goal, band_percent: float) -> Finalists:
    """Whatever lies within the band plus its error of the best, and the rows that the summary shows."""
    goals = [each for each in (goal, FASTEST, LEANEST) if having(rows, each.objective)]
    reported: list[Row] = []
    for row in (*(best_row(rows, each) for each in goals), baseline):
        if row not in reported:
            reported.append(row)
    best, fastest = reported[0], best_row(rows, FASTEST)
    eligible = ranked(rows, goal)
    if goal.max_slowdown is not None:
        eligible = [row for row in eligible if could_be_within(row, fastest, FASTEST, goal.max_slowdown)]
    if goal.top_by == "rank":
        near = eligible[: math.ceil(len(eligible) * band_percent / 100)]
    else:
        near = [row for row in eligible if could_be_within(row, best, goal, band_percent)]
    return Finalists(reported, [row for row in near if row not in reported])


@dataclass(frozen=True, slots=True)
class Confirmation(Generic[Arm]):
    rows: dict[Arm, dict[str, Any]]
    ratios: dict[tuple[Arm, Arm], Ratios]
    """Of the first over the second, among the rows that the summary shows."""


def confirm(
    finalists: Finalists,
    baseline: Row,
    goal: Goal,
    rounds: Rounds[Arm],
    arm_of: Callable[[Row], Arm],
    progress: Callable[[float], None],
    patience_share: float = 1.0,
) -> Confirmation[Arm]:
    race = _Race(
        {arm_of(row): row for row in (*finalists.reported, *finalists.contenders)}, arm_of(baseline), goal, rounds
    )
    race.patience = _Patience(race.patience.race_s * patience_share, race.patience.verdict_s * patience_share)
    arms = race.entrants([arm_of(row) for row in finalists.reported])
    while arms:
        progress(min(1.0, rounds.spent_s / race.patience.verdict_s))
        rounds.measure(arms)
        arms = race.next_round()
    return race.result()


class _Race(Generic[Arm]):
    def __init__(self, screened: Mapping[Arm, Row], baseline: Arm, goal: Goal, rounds: Rounds[Arm]) -> None:
        self._screened, self._baseline, self._goal, self._rounds = screened, baseline, goal, rounds
        self._rows: dict[Arm, dict[str, Any]] = {}
        self.patience = _WITH_POWER if having(screened.values(), "energy") else _TIME_ONLY

    def entrants(self, reported: list[Arm]) -> list[Arm]:
        contenders = [arm for arm in self._screened if arm not in reported]
        certain = [*reported, *contenders[:_LEAST_CONTENDERS]]
        return certain + self._affordable(
            contenders[_LEAST_CONTENDERS:], self.patience.race_s / 4 - self._cost_s(certain)
        )

    def next_round(self) -> list[Arm]:
        """Empty when all is decided, or the time is up."""
        rounds = self._rounds
        self._rows = pool_rounds(self._screened, rounds.done, self._goal)
        winners = list(dict.fromkeys(self._winners().values()))
        if not winners:
            return []
        if rounds.is_balanced:
            others, turns = self._contenders(winners), 2
            pairs = [pair for pair in self._shown_pairs() if self._is_open(*pair)]
            if any(self._baseline in pair for pair in pairs) or len(rounds.done) < LEAST_ROUNDS:
                others.insert(0, self._baseline)
            elif not pairs and not others:
                return []
        else:
            others, turns = list(rounds.done[-1]), 1
        others = [arm for arm in dict.fromkeys(others) if arm not in winners and arm in self._rows]
        # Where windows are long, the winners' own rounds come first.
        left_s = DEADLINE_S - rounds.spent_s
        if left_s < self._cost_s(winners):
            return []
        spare_s = left_s - self._cost_s(winners) * max(turns, LEAST_ROUNDS - len(rounds.done))
        others.sort(key=lambda arm: arm != self._baseline)
        arms = winners + self._affordable(others, spare_s / turns)
        return arms if len(arms) > 1 or len(rounds.done) < LEAST_ROUNDS else []

    def result(self) -> Confirmation[Arm]:
        done, risk = self._rounds.done, self._risk()
        found = {pair: ratios(done, *pair, risk=risk, precision=PRECISION) for pair in self._shown_pairs()}
        winner = self._winners().get(self._goal)
        for arm, row in self._rows.items():
            del row[SPENT_KEY]
            apart = None if winner is None else gap(self._pairs(arm, winner), self._goal.objective, risk)
            if apart and arm != winner:
                row["paired_error"] = math.expm1(min(apart.half_width, 1.0))
        return Confirmation(self._rows, {pair: each for pair, each in found.items() if each})

    def _winners(self) -> dict[Goal, Arm]:
        rows = self._rows
        best = {
            goal: best_row(rows.values(), goal)
            for goal in (self._goal, LEANEST, FASTEST)
            if having(rows.values(), goal.objective)
        }
        return {goal: next(arm for arm in rows if rows[arm] is row) for goal, row in best.items()}

    def _shown_pairs(self) -> list[tuple[Arm, Arm]]:
        shown = [arm for arm in dict.fromkeys((*self._winners().values(), self._baseline)) if arm in self._rows]
        return [(arm, other) for index, arm in enumerate(shown) for other in shown[index + 1 :]]

    def _is_open(self, arm: Arm, other: Arm) -> bool:
        pairs, risk, spent_s = self._pairs(arm, other), self._risk(), self._rounds.spent_s
        apart = gap(pairs, "energy", risk) or gap(pairs, "time", risk)
        if apart is None:
            return (
                len(self._rounds.done) < LEAST_ROUNDS or spent_s < self.patience.verdict_s or self._is_new(arm, other)
            )
        if apart.is_settled(PRECISION) or spent_s + 2 * self._cost_s([arm, other]) > self.patience.verdict_s:
            return False
        return not (apart.is_overwhelming and (spent_s > self.patience.race_s or self._is_far(apart.mean)))

    def _is_new(self, arm: Arm, other: Arm) -> bool:
        """A late change of winner deserves an interval, though not at any price."""
        return self._rounds.spent_s + LEAST_ROUNDS * self._cost_s([arm, other]) < 2 * self.patience.verdict_s

    @staticmethod
    def _is_far(log_ratio: float) -> bool:
        """A factor of two is no news to the last percent."""
        return abs(log_ratio) > math.log(2)

    def _contenders(self, winners: Sequence[Arm]) -> list[Arm]:
        """Those that may yet win, or lie on either side of the band's edge, as far as the race has time for them."""
        goal, best = self._goal, self._winners()
        if goal not in best:
            return []
        behind, slower = self._behind(best[goal], goal), self._behind(best[FASTEST], FASTEST)
        edge = math.log1p(goal.top / 100) if goal.top_by == "value" else math.inf
        limit = math.inf if goal.max_slowdown is None else math.log1p(goal.max_slowdown / 100)
        running = [
            arm
            for arm, (mean, doubt) in sorted(behind.items(), key=lambda item: item[1][0])
            if arm not in winners and arm in slower and slower[arm][0] - slower[arm][1] <= limit
            if mean - doubt < -_INDIFFERENCE or (abs(mean - edge) < doubt and doubt > _INDIFFERENCE)
        ]
        return self._affordable(running, (self.patience.race_s - self._rounds.spent_s) / 2 - self._cost_s(winners))

    def _behind(self, winner: Arm, goal: Goal) -> dict[Arm, tuple[float, float]]:
        """How much worse each other arm is, and two standard errors. Few rounds need the noise of all arms together."""
        sign = -1 if goal.higher_is_better else 1
        each = {arm: differences(self._pairs(arm, winner), goal.objective) for arm in self._rows if arm != winner}
        variances = [variance(logs) for logs in each.values() if len(logs) > 1]
        noise = math.sqrt(fmean(variances)) if variances else 0.0
        return {arm: (sign * fmean(logs), 2 * noise / math.sqrt(len(logs))) for arm, logs in each.items() if logs}

    def _risk(self) -> float:
        """A winner was picked from all that came close, and the intervals must hold whichever of them was lucky."""
        rivals = [
            sum(abs(mean) < 1.5 * doubt for mean, doubt in self._behind(winner, goal).values())
            for goal, winner in self._winners().items()
        ]
        return SEQUENTIAL_RISK / (1 + max(rivals, default=0))

    def _pairs(self, arm: Arm, other: Arm) -> list[tuple[Row, Row]]:
        return pairs_of(self._rounds.done, arm, other)

    def _cost_s(self, arms: Iterable[Arm]) -> float:
        """Of one round."""
        return sum(self._rounds.cost_s(arm) or self._screened[arm].get("power_window", _USUAL_WINDOW_S) for arm in arms)

    def _affordable(self, arms: Sequence[Arm], round_s: float) -> list[Arm]:
        """In order, those that fit into a round of this length."""
        kept: list[Arm] = []
        for arm in arms:
            if self._cost_s([*kept, arm]) <= round_s:
                kept.append(arm)
        return kept
