"""The real search over recorded rows: an app's shipped recording, or anyone's Kernel Tuner cache."""

from dataclasses import replace
from pathlib import Path

from tunedinia_power.apps.registry import load_app
from tunedinia_power.bridge.simulation import simulate
from tunedinia_power.bridge.strategies import Strategy
from tunedinia_power.engine.events import Listener, Measured, Searching
from tunedinia_power.engine.request import Request, Search
from tunedinia_power.engine.strategy import check_search, make_strategy, predictions, stage_budget
from tunedinia_power.errors import InputError, TunediniaError
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.outcome import GLOSSARY_KEY, RECORDED_PART_KEY, Outcome, StageRows
from tunedinia_power.results.ranking import FASTEST, best_row, identity, without_false_winners
from tunedinia_power.results.recordings import read_recording, recorded_part, recording_path, shipped_folder
from tunedinia_power.rows import Row, is_dropped, is_missed
from tunedinia_power.store.caches import Cache
from tunedinia_power.workloads.app_problem import ProblemSpec


def replay_app(request: Request[ProblemSpec], listen: Listener) -> Outcome:
    check_search(request.search)
    app = load_app(request.workload.app)
    recordings = [read_recording(app, stage) for stage in app.stages]
    first = recordings[0]
    provenance = first.extra["provenance"]
    if request.workload.inputs or request.workload.settings(app).values != provenance["settings"]:
        recorded = " ".join(f"{name}={value}" for name, value in provenance["settings"].items())
        raise InputError(f"only the generated problem of {app.name} was recorded ({recorded}); any other needs a GPU")
    if request.hardware_axes:
        raise InputError("clocks and power limits were not recorded; tuning them needs a GPU")

    names = list(app.tune_params)
    baseline = next((row for row in first.rows if identity(row, names) == identity(app.baseline, names)), None)
    if baseline is None:
        raise TunediniaError(
            f"the recording of {app.name} lacks today's baseline; make it on a GPU with "
            f"`tunedinia-power record {app.name}`"
        )
    if parts := [part for each in zip(app.stages, recordings, strict=True) for part in recorded_part(app, *each)]:
        provenance = provenance | {RECORDED_PART_KEY: " ".join(parts)}
    rows = {identity(baseline, names): baseline}
    strategies = [make_strategy(request.search, request.goal) for _ in recordings]
    for index, (stage, recording) in enumerate(zip(app.stages, recordings, strict=True)):
        _refuse_own_prior(recording_path(shipped_folder(app), app, stage), request.search)
        search = replace(request.search, budget=stage_budget(request.search.budget, index, len(recordings)))
        visited = _search(recording, stage, strategies[index], request.goal, search, listen)
        rows |= {identity(row, names): row for row in visited}
    return Outcome(
        name=app.name,
        goal=request.goal,
        source=app.source,
        tune_params=app.tune_params,
        device_name=first.device_name,
        problem_size=first.problem_size,
        stages=[
            StageRows(stage, len(recording.rows), [row for row in recording.rows if identity(row, names) in rows])
            for stage, recording in zip(app.stages, recordings, strict=True)
        ],
        rows=without_false_winners(list(rows.values()), request.goal),
        baseline=baseline,
        predictions=predictions(strategies, request.goal.objective),
        replayed=True,
        provenance=provenance
        | {"strategy": request.search.strategy_name, "seed": request.search.seed, GLOSSARY_KEY: app.glossary},
    )


def replay_space(path: Path, space: Outcome, goal: Goal, search: Search, listen: Listener) -> Outcome:
    """Search the rows of `space`, which was read from `path`."""
    check_search(search)
    _refuse_own_prior(path, search)
    space.require(goal.objective)
    strategy = make_strategy(search, goal)
    rows = _search(space, "", strategy, goal, search, listen)
    return replace(
        space,
        goal=goal,
        stages=[StageRows("", max(space.space_size, len(space.rows)), rows)],
        rows=without_false_winners(rows, goal),
        baseline=None,
        predictions=predictions([strategy], goal.objective),
        replayed=True,
        provenance={**space.provenance, "strategy": search.strategy_name, "seed": search.seed},
    )


def _search(
    cache: Cache | Outcome, stage: str, strategy: str | Strategy, goal: Goal, search: Search, listen: Listener
) -> list[Row]:
    if search.budget == 0:
        return []
    listen(Searching(stage, min(search.budget or len(cache.rows), len(cache.rows))))

    def visit(row: Row) -> bool:
        listen(Measured(row))
        return False

    steady = goal.objective == "time" and "steady_time" in best_row(cache.rows, FASTEST)
    objective = "steady_time" if steady else goal.objective
    # Kernel Tuner's strategies would chase a missed reading of 0.
    rows = [{**row, objective: None} if is_missed(row, objective) else row for row in cache.rows]
    # One that was dropped did not fail, but neither can it be looked up.
    rows = [row for row in rows if objective in row or not is_dropped(row)]
    return list(
        simulate(
            cache.tune_params,
            rows,
            strategy=strategy,
            objective=objective,
            higher_is_better=goal.higher_is_better,
            budget=search.budget,
            seed=search.seed,
            until=visit,
        )
    )


def _refuse_own_prior(path: Path, search: Search) -> None:
    if any(prior.samefile(path) for prior in search.priors):
        raise InputError(f"{path} is the space being searched, so as a prior it would give the answer away")
