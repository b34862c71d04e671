"""One search from start to stop: nominate, compile, choose, measure, learn."""

import math
from collections import deque
from collections.abc import Sequence

from tunedinia_power.bridge.search import StrategyCall
from tunedinia_power.predict.scout import Scout
from tunedinia_power.predict.search.criteria import Criteria
from tunedinia_power.predict.search.features import Features
from tunedinia_power.predict.search.planner import Planner
from tunedinia_power.predict.search.priors import Prior, opinions
from tunedinia_power.predict.search.report import Forecast, SearchReport, StopReason
from tunedinia_power.predict.search.space import EncodedSpace
from tunedinia_power.rows import Row, is_dropped, objective_value
from tunedinia_power.store.scopes import require_one_scope, scope_of

_COMPILING = 16
"""How many nominees the scout works on. Each has the time of about ten measurements before it is waited for."""
_COMPILED_PER_MEASUREMENT = 1.5
"""Above 1, so that the compiler's figures and the newest results have something to choose from."""


class SearchRun:
    """Keeps `report` up to date as it goes, so that it holds after an interruption too."""

    def __init__(
        self,
        tuning: StrategyCall,
        criteria: Criteria,
        priors: Sequence[Prior],
        scout: Scout | None,
        seed: int,
        patience: int | None,
        report: SearchReport,
    ) -> None:
        self._tuning = tuning
        self._criteria = criteria
        self._scout = scout
        self._compiled_per_measurement = 1.0 if getattr(scout, "is_slow", False) else _COMPILED_PER_MEASUREMENT
        self._report = report
        self._space = EncodedSpace(tuning.tune_params, tuning.configs)
        usable = list(opinions(priors, self._space, criteria)) if self._space.size > 1 else []
        features = Features(self._space, tuning.block_size_names)
        self._planner = Planner(self._space, features, criteria, [scores for _, scores in usable], seed, patience)
        self._compiling: deque[int] = deque()
        self._compiled: list[int] = []
        self._rows: list[Row] = []
        self._row_of_scope: dict[str, Row] = {}
        self._history: dict[str, list[float]] = {name: [] for name in (*criteria.objectives, "time", "power")}
        report.space_size = report.pruned = self._space.size
        report.priors = list(dict.fromkeys(label for label, _ in usable))

    def search(self) -> list[Row]:
        earlier = self._tuning.earlier_rows()
        for position, row in earlier.items():
            self._record(position, row)
        self._report.resumed = len(earlier)
        start = None if self._tuning.start is None else self._tuning.position(self._tuning.start)
        if start is not None and start not in earlier:
            self._measure(start)

        while (reason := self._reason_to_stop()) is None:
            chosen = self._planner.nominate() if self._scout is None else self._next_compiled(self._scout)
            if chosen is not None:
                self._measure(chosen)
        self._report.stop_reason = reason
        if self._planner.ready:
            self._report.expected_missed = self._planner.expected_left()
        return self._rows

    def _reason_to_stop(self) -> StopReason | None:
        if not self._planner.untried:
            return "exhausted"
        if self._tuning.out_of_budget():
            return "time_limit" if self._tuning.evaluations_left() else "max_fevals"
        return None if self._tuning.has_evaluation_budget else self._planner.reason_to_stop()

    def _next_compiled(self, scout: Scout) -> int | None:
        """Nominees are collected in the order of nomination, so the speed of the compiler changes nothing."""
        turn = len(self._rows)
        due = math.floor((turn + 1) * self._compiled_per_measurement) - math.floor(
            turn * self._compiled_per_measurement
        )
        for _ in range(due):
            self._fill_pipeline(scout)
            if self._compiling:
                self._collect(scout, self._compiling.popleft())
        if not self._compiled:
            return None
        chosen = self._planner.choose(self._compiled)
        self._compiled.remove(chosen)
        return chosen

    def _fill_pipeline(self, scout: Scout) -> None:
        wanted = min(_COMPILING, math.ceil(self._tuning.evaluations_left() * self._compiled_per_measurement))
        nominees = []
        while len(self._compiling) < wanted and (nominee := self._planner.nominate()) is not None:
            self._compiling.append(nominee)
            nominees.append(self._space.config(nominee))
        if nominees:
            scout.prepare(nominees)

    def _collect(self, scout: Scout, position: int) -> None:
        figures = scout.features(self._space.config(position))
        if figures is None:
            self._learn(position, {})
            self._report.ruled_out += 1
        else:
            self._planner.model.add_figures(position, figures)
            self._compiled.append(position)

    def _measure(self, position: int) -> None:
        predicted = self._predict(position)
        row = self._tuning.measure(position)
        if row is None:
            return
        # After a failure the backend may still hold the figures of the kernel before.
        if self._scout is None and "__error__" not in row:
            self._planner.model.add_figures(position, self._tuning.last_compiled())
        self._record(position, row)
        measured = {name: value for name in predicted if (value := objective_value(row, name)) is not None}
        # A dropped row's energy is only assumed.
        if measured and not is_dropped(row):
            predicted = {name: predicted[name] for name in measured}
            self._report.predictions.append(Forecast(self._space.config(position), predicted, measured))

    def _predict(self, position: int) -> dict[str, float]:
        if not self._planner.ready:
            return {}
        predicted = {name: self._planner.model.predict(position, values) for name, values in self._history.items()}
        return {name: value for name, value in predicted.items() if value is not None}

    def _record(self, position: int, row: Row) -> None:
        self._criteria.check(row)
        self._rows.append(row)
        if scope := scope_of(row):
            self._row_of_scope[scope] = row
            for name in self._criteria.objectives:
                require_one_scope(self._row_of_scope.values(), name)
        self._learn(position, row)
        self._report.measured = self._planner.model.successes
        self._report.failed = len(self._rows) - self._report.measured

    def _learn(self, position: int, row: Row) -> None:
        self._planner.observe(position, self._criteria.values(row))
        for name, values in self._history.items():
            value = objective_value(row, name)
            values.append(math.nan if value is None else value)
        self._report.pruned -= 1
