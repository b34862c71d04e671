"""One run in one process: search each stage of a workload, then confirm the finalists."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

from tunedinia_power.bridge.live_search import Screener, search_live
from tunedinia_power.config_space import ConfigSpace
from tunedinia_power.engine import confirm, sampling
from tunedinia_power.engine.costs import Costs
from tunedinia_power.engine.dropping import BriefScreener, DroppingScreener, can_drop
from tunedinia_power.engine.evaluator import Evaluator
from tunedinia_power.engine.events import Confirming, Journaling, Listener, Measured, Note, Ready, Searching
from tunedinia_power.engine.explain import explain
from tunedinia_power.engine.gpu_lock import exclusive_use
from tunedinia_power.engine.head_start import get_ready
from tunedinia_power.engine.neighbours import CONFIRMATION_SHARE, beats_the_winner, load_neighbours, measure_guests
from tunedinia_power.engine.request import LEARNED, Job, Search
from tunedinia_power.engine.run_key import device_name_of, journal_key, stated_conditions
from tunedinia_power.engine.strategy import (
    check_search,
    is_learned,
    make_strategy,
    predictions,
    shipped_priors,
    stage_budget,
)
from tunedinia_power.errors import InputError, TunediniaError
from tunedinia_power.gpu.clocks import check_settings
from tunedinia_power.gpu.roofline import nominal_roofline
from tunedinia_power.observers.meter import Meter
from tunedinia_power.results.boards import BOARD_KEY, board_hash
from tunedinia_power.results.explanation import EXPLANATION_KEY
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.history import JOURNAL_FOLDER, History
from tunedinia_power.results.outcome import GLOSSARY_KEY, SECONDS_KEY, Outcome, StageRows, staged_size
from tunedinia_power.results.ranking import FASTEST, LEANEST, best_row, identity, ranked
from tunedinia_power.results.savings import SAVINGS_KEY, Saving
from tunedinia_power.results.stored import load_cache
from tunedinia_power.rows import Config, Row, failed, failure_reason, finite_number, is_dropped
from tunedinia_power.store.coverage import GUESTS_KEY, SIZES_KEY
from tunedinia_power.store.journal import Journal
from tunedinia_power.store.launches import LAUNCH_KEY
from tunedinia_power.store.selection import Objective
from tunedinia_power.store.sizes import AXES_KEY
from tunedinia_power.workloads.ablation import Ablation
from tunedinia_power.workloads.protocol import Workload

_COMBINED_PER_STAGE = 2
_NEED_POWER = ("energy", "power", "edp")
_MOST_FAILED_BASELINES = 24


def run_session(job: Job, listen: Listener) -> Outcome:
    request = job.request
    check_search(request.search)
    costs = Costs()
    workload = request.workload.build(request.device)
    # Nothing is closed after an error: after a fault the device refuses even to free things.
    with ExitStack() as on_error:
        on_error.callback(workload.abandon)
        if workload.device:
            check_settings(workload.device, request.hardware_axes)
        if job.is_ahead:
            get_ready(workload, request)
            listen(Ready())
            costs = Costs()
        with exclusive_use(workload.device, lambda text: listen(Note(text))):
            needs_power = request.goal.objective in _NEED_POWER
            meter = Meter.for_device(
                workload.device, sensor=request.sensor, foreign=workload.description.foreign, require_power=needs_power
            )
            meter.idle_processes = request.idle_processes
            workload.start()
            outcome = _Session(job, workload, meter, listen, costs).run()
            meter.close()
            workload.close()
        on_error.pop_all()
    return outcome


class _Session:
    def __init__(self, job: Job, workload: Workload, meter: Meter, listen: Listener, costs: Costs) -> None:
        self._request = request = job.request
        self._workload, self._listen, self._costs = workload, listen, costs
        self._described = described = workload.description
        axes = request.hardware_axes
        self._tune_params = {**described.tune_params, **{name: sorted(set(axis)) for name, axis in axes.items()}}
        self._top_settings = {name: max(axis) for name, axis in axes.items()}
        self._baseline = {**described.baseline, **self._top_settings}
        self._strategies: list[object] = []
        self._losers: list[Row] = []

        self._neighbours = load_neighbours(
            request.neighbours or (), described, device_name_of(workload), list(self._tune_params), request.goal
        )

        stated = stated_conditions(workload, meter)
        journal = Journal(
            request.out.absolute() / JOURNAL_FOLDER,
            described.journal_name or described.name,
            journal_key(workload, stated, axes),
        )
        # That another size has its own journal is no news.
        if not journal.path.exists() and not self._neighbours.is_further_size:
            for message in journal.others():
                listen(Note(message))
        records = [record for record in journal.records() if not request.fresh or record["run"] == job.run_id]
        self._history = History(records, list(self._tune_params), job.run_id, journal.append)
        self._evaluator = Evaluator(
            workload, meter, self._history, self._baseline, request.goal.objective, listen, costs
        )
        self._about: dict[str, Any] = {
            "name": described.name,
            "source": described.source,
            "tune_params": self._tune_params,
            "device_name": device_name_of(workload),
            "problem_size": described.problem_size,
            "fingerprint": described.fingerprint,
            "provenance": stated
            | {
                "date": f"{datetime.now(UTC):%Y-%m-%d}",
                **({BOARD_KEY: board_hash(workload.device.uuid)} if workload.device else {}),
                "strategy": request.search.strategy_name,
                "seed": request.search.seed,
                **({"roofline": asdict(nominal_roofline(workload.device))} if workload.device else {}),
                **({GLOSSARY_KEY: described.glossary} if described.glossary else {}),
                **({AXES_KEY: list(described.size_axes)} if described.size_axes else {}),
            },
        }
        shorter_budget = self._neighbours.shorter_budget(request.search, self._size())
        self._shorter_budget = 0 if request.revisited else shorter_budget
        if request.neighbours is not None:
            in_full = self._shorter_budget is None
            self._about["provenance"][SIZES_KEY] = {"budget": request.search.budget, "in_full": in_full}
        self._start_history()
        listen(Journaling(journal.path))
        for config, reason in job.casualties[-1:]:
            listen(Measured(self._history.add_failure(config, reason)))

    def run(self) -> Outcome:
        self._choose_baseline()
        self._costs.turn_to("search")
        if self._request.winner:
            return self._explain_only(self._request.winner)
        known = [self._baseline, *self._screened_guests()]
        if self._request.revisited:
            stored = load_cache(self._request.revisited, lambda text: None)
            if settled := self._revisit(stored):
                return settled
            known += filter(self._history.row, stored.rows)
        spaces: dict[str, ConfigSpace] = {}
        anchor = (
            self._evaluator.config_of(best_row(map(self._history.known_row, known), self._request.goal))
            if known[1:]
            else self._baseline
        )
        for index, stage in enumerate(self._described.stages):
            spaces[stage] = self._space(stage, anchor)
            if self._request.recording and len(spaces[stage]) > sampling.MOST_SWEPT:
                self._sample(stage, spaces[stage], anchor)
            else:
                self._search(index, stage, spaces[stage], anchor)
            anchor = self._evaluator.config_of(best_row(self._history.rows(spaces[stage]), self._request.goal))
        combinations = ConfigSpace.of(self._tune_params, [] if self._request.recording else self._combinations(spaces))
        if combinations:
            self._tune(combinations, anchor, "brute_force", None)

        tried = {
            self._key(row): row
            for configs in (*spaces.values(), combinations)
            for row in self._history.tried()
            if row in configs and (row in self._losers or not is_dropped(row))
        }
        tried |= {self._key(config): self._history.known_row(config) for config in known}
        reused = sum(not self._history.is_from_this_run(row) for row in tried.values())
        self._costs.turn_to("confirm")
        confirmed_rows, found = self._confirm(list(tried.values()))
        self._costs.turn_to("compare")
        confirmed = {self._key(row): row for row in confirmed_rows}
        if self._request.explain:
            found |= self._explain(best_row(confirmed_rows or tried.values(), self._request.goal))
        found |= self._for_other_sizes(confirmed_rows or list(tried.values()))
        found |= {**self._workload.findings(), SECONDS_KEY: self._costs.seconds()}
        self._history.finish(confirmed_rows, found)
        # The history is asked again, since a finalist may have failed.
        rows = {
            key: confirmed.get(key) or {**(self._history.row(row) or row), "confirmed": False}
            for key, row in tried.items()
        }
        self._about["provenance"] |= found
        return Outcome(
            **self._about,
            environment=self._workload.environment(),
            goal=self._request.goal,
            stages=[
                StageRows(
                    stage,
                    len(configs),
                    sorted(
                        (row for row in rows.values() if row in configs), key=lambda row: configs.position(row) or 0
                    ),
                )
                for stage, configs in spaces.items()
            ],
            rows=list(rows.values()),
            baseline=rows[self._key(self._baseline)],
            reused=reused,
            predictions=predictions(self._strategies, self._request.goal.objective),
            replayed=False,
        )

    def _size(self) -> int:
        return staged_size([len(self._space(stage, self._baseline)) for stage in self._described.stages])

    def _start_history(self) -> None:
        goal = asdict(self._request.goal)
        self._history.start(self._about | {"goal": goal, "baseline": self._baseline, "space_size": self._size()})

    def _choose_baseline(self) -> None:
        first, tried = self._baseline, 0
        for candidate in itertools.islice(self._workload.baselines(), _MOST_FAILED_BASELINES):
            self._baseline, tried = {**candidate, **self._top_settings}, tried + 1
            if self._evaluator.adopts(self._baseline):
                self._check_objective(self._history.known_row(self._baseline))
                if self._baseline != first:
                    self._start_history()
                return
        reason = failure_reason(self._history.known_row(first))
        subject = "the baseline failed" if tried == 1 else f"none of {tried} configurations works. {first} failed"
        raise TunediniaError(f"{subject}: {reason}. --fresh, or fresh=True, tries again")

    def _check_objective(self, row: Row) -> None:
        for objective in (self._request.goal.objective, *self._request.search.further_objectives):
            if objective not in row:
                columns = (
                    name for name in row if name not in self._tune_params and finite_number(row[name]) is not None
                )
                raise InputError(
                    f"no row has the objective {objective!r}: add a metric, or choose from {', '.join(columns)}"
                )

    def _space(self, stage: str, anchor: Config) -> ConfigSpace:
        configs: Iterable[Config] = self._workload.configurations(stage, anchor)
        if axes := {name: self._tune_params[name] for name in self._request.hardware_axes}:
            settings = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
            configs = [{**config, **setting} for config in configs for setting in settings]
        return ConfigSpace.of(self._tune_params, configs)

    def _search(self, index: int, stage: str, configs: ConfigSpace, anchor: Config) -> None:
        search = self._request.search
        whole_budget = search.budget if self._shorter_budget is None else self._shorter_budget
        budget = stage_budget(whole_budget, index, len(self._described.stages))
        self._listen(Searching(stage, min(len(configs), budget or len(configs))))
        earlier = [*self._history.rows(configs), *(self._history.dropped(configs) if self._drops_losers() else ())]
        for row in earlier:
            self._listen(Measured(row))
        if budget and search.strategy == LEARNED:
            # After a fault the budget is not granted anew. Kernel Tuner's own strategies charge for known rows.
            tried = (row for row in earlier if self._key(row) != self._key(anchor))
            spent = sum(map(self._history.is_from_this_run, tried))
            budget = max(0, budget - spent)
        priors = shipped_priors(search, self._described, stage)
        priors += self._neighbours.priors if budget != 0 else []
        goal, patience = self._request.goal, self._described.patience
        self._strategies.append(
            make_strategy(search, goal, more_priors=priors, scout=self._evaluator, patience=patience)
        )
        if not self._drops_losers():
            self._tune(configs, anchor, self._strategies[-1], budget)
            return
        self._evaluator.works(anchor)
        screener = DroppingScreener(self._evaluator, self._history, configs, goal)
        self._run_search(screener, configs, screener.known(), self._strategies[-1], budget, goal)
        screener.reconsider()
        self._losers += screener.losers()

    def _drops_losers(self) -> bool:
        """Other strategies are asked for to compare them, or to have every configuration's energy."""
        request = self._request
        is_plain_search = request.search.strategy == LEARNED or is_learned(request.search.strategy)
        wants_every_row = request.recording or bool(request.search.further_objectives)
        return is_plain_search and not wants_every_row and can_drop(request.goal, self._tune_params)

    def _sample(self, stage: str, configs: ConfigSpace, anchor: Config) -> None:
        """A spread of the space, and then what the learned search takes for the best of the rest."""
        spread = ConfigSpace.of(self._tune_params, [anchor, *configs.spread(sampling.SPREAD)])
        self._listen(Searching(stage, len(spread) + sum(count for _, count in sampling.SEARCHED)))
        for row in self._history.rows(configs):
            self._listen(Measured(row))
        self._tune(spread, anchor, "brute_force", None)
        searched = (row for row in self._history.rows(configs) if row not in spread)
        earlier = sum(not self._history.is_from_this_run(row) for row in searched)
        granted = -min(earlier, sampling.SEARCHED[0][1])
        for goal, count in sampling.SEARCHED:
            granted += count
            # After a fault the budget is not granted anew.
            spent = sum(self._history.is_from_this_run(row) for row in self._history.rows(configs) if row not in spread)
            strategy = make_strategy(Search(seed=self._request.search.seed), goal, scout=self._evaluator)
            self._tune(configs, anchor, strategy, max(0, granted - spent), goal)

    def _tune(
        self, space: ConfigSpace, first: Config, strategy: Any, budget: int | None, goal: Goal | None = None
    ) -> None:
        """`first` is measured in any case, and is free."""
        self._evaluator.works(first)
        known = self._history.rows(space)
        screener = BriefScreener(self._evaluator, known, LEANEST) if self._request.recording else self._evaluator
        self._run_search(screener, space, known, strategy, budget, goal or self._request.goal)

    def _run_search(
        self, screener: Screener, space: ConfigSpace, known: list[Row], strategy: Any, budget: int | None, goal: Goal
    ) -> None:
        if budget == 0:
            return
        search = self._request.search
        further = [Objective.named(*each) for each in search.further_objectives.items()]
        search_live(
            screener,
            space,
            known=known,
            strategy=strategy,
            objectives={order.name: order.higher_is_better for order in (goal.order, *further)},
            budget=budget,
            seed=search.seed,
            options=search.options,
            listed=not is_learned(strategy),
        )

    def _combinations(self, spaces: Mapping[str, ConfigSpace]) -> list[dict[str, Any]]:
        """The best few of each stage put together, for the goal and for speed, where the stages never met them."""
        combined: list[dict[str, Any]] = []
        if len(spaces) == 1:
            return combined
        for goal, count in ((self._request.goal, _COMBINED_PER_STAGE), (FASTEST, 1)):
            choices = []
            for stage, configs in spaces.items():
                best = ranked(self._history.rows(configs), goal)[:count]
                own = (*self._described.stages[stage], *self._request.hardware_axes)
                choices.append([{name: row[name] for name in own} for row in best])
            for parts in itertools.product(*choices):
                combined.append(self._baseline | {name: setting for part in parts for name, setting in part.items()})
        new = (config for config in combined if not any(config in configs for configs in spaces.values()))
        return list(filter(self._workload.admits, new))

    def _confirm(self, rows: list[Row]) -> tuple[list[Row], dict[str, Any]]:
        """The confirmed rows, and what the provenance gains."""
        goal, baseline = self._request.goal, self._history.known_row(self._baseline)

        def progress(share_done: float) -> None:
            self._listen(Confirming(share_done))

        if self._request.recording:
            return sampling.read_again(rows, baseline, self._second_window, progress), {}
        finalists = confirm.pick_finalists(rows, baseline, goal, goal.top)
        rounds = self._evaluator.rounds("confirmation", self._request.search.seed)
        found = confirm.confirm(
            finalists,
            baseline,
            goal,
            rounds,
            self._key,
            progress,
            1.0 if self._shorter_budget is None else CONFIRMATION_SHARE,
        )
        configs = {arm: self._evaluator.config_of(row) for arm, row in found.rows.items()}
        savings = [
            Saving(configs[arm], configs[other], ratios).as_json() for (arm, other), ratios in found.ratios.items()
        ]
        return list(found.rows.values()), {
            SAVINGS_KEY: savings,
            "confirmation": {"rounds": len(rounds.done), "seconds": rounds.spent_s},
        }

    def _why_unfit(self, config: Config) -> str | None:
        """Of another size's winner, which is screened here if it has not been."""
        listed = all(config[name] in values for name, values in self._tune_params.items())
        if not (listed and self._workload.admits(config)):
            return "it is no valid configuration here"
        return None if self._evaluator.works(config) else failure_reason(self._history.known_row(config))

    def _screened_guests(self) -> list[Config]:
        guests = self._neighbours.winners
        self._workload.prepare([each for each in guests if self._workload.admits(each)])
        return [each for each in guests if not self._why_unfit(each)]

    def _for_other_sizes(self, rows: Sequence[Row], series: str = "sizes") -> dict[str, Any]:
        """What the provenance gains: how other sizes' winners do against the best of these, and how to launch any."""
        found: dict[str, Any] = {}
        if guests := self._neighbours.winners:
            rounds = self._evaluator.rounds(series, self._request.search.seed)
            found[GUESTS_KEY] = measure_guests(
                guests, rows, self._request.goal, rounds, self._why_unfit, self._history.known_row
            )
        working = [row for row in self._history.all_rows() if not failed(row) and self._workload.admits(row)]
        if launches := self._workload.launches(working):
            found[LAUNCH_KEY] = launches
        return found

    def _revisit(self, stored: Outcome) -> Outcome | None:
        """None if another size's winner beats this one's, which calls for a new confirmation."""
        if stored.source != self._described.source or not self._history.row(best_row(stored.rows, stored.goal)):
            raise TunediniaError("the kernel or the conditions have changed since that size was tuned")
        found = self._for_other_sizes(stored.rows, "revisit")
        self._about["provenance"][SIZES_KEY] = stored.provenance.get(SIZES_KEY)
        if any(map(beats_the_winner, found.get(GUESTS_KEY, ()))):
            return None
        provenance = {**stored.provenance, **found}
        self._history.finish([row for row in stored.rows if row.get("confirmed")], provenance)
        return replace(stored, provenance=provenance)

    def _explain(self, winner: Row) -> dict[str, Any]:
        """What the provenance gains."""
        config = self._evaluator.config_of(winner)
        ablation = Ablation(self._described, self._tune_params, self._baseline, config, self._space)
        explanation = explain(ablation, self._evaluator, self._about, self._request.search.seed, self._listen)
        return {EXPLANATION_KEY: explanation.as_json()}

    def _explain_only(self, winner: Config) -> Outcome:
        if not self._workload.admits(winner):
            raise InputError(f"{dict(winner)} is no valid configuration for this problem and device")
        if not self._evaluator.works(winner):
            raise TunediniaError(f"{dict(winner)} fails: {failure_reason(self._history.known_row(winner))}")
        found = self._explain(winner)
        self._history.finish((), found)
        self._about["provenance"] |= found
        rows, baseline = self._history.all_rows(), self._history.known_row(self._baseline)
        stages = [StageRows("", len(rows), rows)]
        return Outcome(
            **self._about, goal=self._request.goal, stages=stages, rows=rows, baseline=baseline, replayed=False
        )

    def _second_window(self, row: Row) -> Row | None:
        window = self._history.take_window(row)
        if window is None and (window := self._evaluator.window(row, sampling.SECOND_WINDOW_S)):
            self._history.add_window(window)
        return window

    def _key(self, config: Mapping[str, Any]) -> tuple[Any, ...]:
        return identity(config, self._tune_params)
