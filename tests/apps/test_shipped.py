"""The recordings and results that ship are of today's apps. An app that has none yet is skipped."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from kernel_tuner.integration import TuneResults

from tests.apps.support import default_problem
from tunedinia_power.apps.registry import APP_NAMES, load_app
from tunedinia_power.config_space import ConfigSpace
from tunedinia_power.engine.sampling import SEARCHED, SPREAD
from tunedinia_power.errors import TunediniaError
from tunedinia_power.gpu.limits import H100
from tunedinia_power.gpu.plan import Plan
from tunedinia_power.results.ranking import LEANEST, best_row, having, is_draw, ranked
from tunedinia_power.results.recordings import is_recorded, read_recording
from tunedinia_power.store.results import best_config, read_results
from tunedinia_power.workloads.ablation import Ablation


@pytest.fixture(scope="module", params=APP_NAMES)
def app(request):
    if not is_recorded(load_app(request.param)):
        pytest.skip(f"{request.param} has not been recorded yet")
    return load_app(request.param)


@pytest.fixture(scope="module")
def problem(app):
    return default_problem(app.name)


def test_the_recording_is_of_these_kernels_and_plans(app, problem):
    for stage in app.stages:
        recording = read_recording(app, stage)
        assert "plan_sha256" in recording.extra and recording.problem_size == app.size(problem)
        recorded = [{name: row[name] for name in app.baseline} for row in recording.rows]
        space = app.configurations(problem, H100, stage, recorded[0])
        space = ConfigSpace.of(app.tune_params, space)
        assert all(config in space for config in recorded)
        size_then = sum(all(each[name] in recording.tune_params[name] for name in each) for each in space)
        # A restriction may have been lifted since, so the old values can make up more configurations than they did.
        stated_size = recording.extra.get("space_size", len(recorded))
        assert len(recorded) <= stated_size <= size_then
        assert len(recorded) == stated_size or len(recorded) >= SPREAD + sum(count for _, count in SEARCHED)
        assert len(having(recording.rows, "energy")) >= 0.97 * len(recorded)


def test_the_recording_measured_its_best_again(app):
    measured = [row for stage in app.stages for row in having(read_recording(app, stage).rows, "energy")]
    # On a plateau, there are too many lucky first readings to repeat them all.
    best = best_row(measured, LEANEST)
    assert best["confirmed"] and is_draw(best, ranked(measured, LEANEST)[0], "energy")


def recorded_ablation(app, problem):
    """Up to the recording's winner, through the whole space, of which a recording may hold only a part."""
    stages = {stage: [each.name for each in app.parameters if each.stage == stage] for stage in app.stages}
    rows = {stage: read_recording(app, stage).rows for stage in stages}

    def space(stage, anchor):
        return app.configurations(problem, H100, stage, anchor)

    winner = app.baseline
    for stage, names in stages.items():
        winner = winner | {name: best_row(rows[stage], LEANEST)[name] for name in names}
    return Ablation(
        SimpleNamespace(optimisations=app.optimisations, stages=stages), app.tune_params, app.baseline, winner, space
    )


def test_an_apps_named_optimisations_lead_to_its_winner(app, problem):
    ablation = recorded_ablation(app, problem)
    ladder = ablation.ladder(lambda config: True)
    assert {change.optimisation for change in ladder} <= {each.name for each in app.optimisations}
    assert [change.before for change in ladder] == [app.baseline, *(change.after for change in ladder[:-1])]
    assert ladder[-1].after == ablation.winner


def test_srads_block_shape_is_not_charged_with_its_structure():
    removals = recorded_ablation(load_app("srad"), default_problem("srad")).removals(lambda config: True)
    by_name = {change.optimisation: change for change in removals}
    assert by_name["block shape"].moved(own=False) == [] == by_name["fused iterations"].moved(own=False)
    assert by_name["one kernel"].takes_along == ("register strips",)


@pytest.mark.parametrize("name", APP_NAMES)
def test_the_committed_results_are_measurements_of_these_kernels(name):
    path = Path(__file__).parents[2] / "results" / f"{name}.json"
    if not path.is_file() and not is_recorded(load_app(name)):
        pytest.skip(f"{name} has not been tuned yet")
    app, problem = load_app(name), default_problem(name)
    results = read_results(path)
    assert results.source_sha256 == app.source_sha256 and not results.replayed
    header = path.with_suffix(".h").read_text()
    assert H100.name in {tuning.device for tuning in results.tunings}
    for device in {tuning.device for tuning in results.tunings}:
        config = best_config(path, device)
        assert app.fits(config, problem, H100)
        defines = "".join(f"#define {macro} {value}\n" for macro, value in config.items())
        assert f"TARGET_{device.replace(' ', '_')}\n{defines}" in header
    assert TuneResults(str(path)).data


def test_a_recording_follows_what_the_plan_does_and_not_the_code_that_makes_it():
    nw = load_app("nw")

    def reworded(config, problem, device):
        return Plan(tuple(nw.plan(config, problem, device).steps), nw.plan(config, problem, device).outputs)

    def with_a_step_repeated(config, problem, device):
        plan = nw.plan(config, problem, device)
        return replace(plan, steps=(*plan.steps, plan.steps[-1])) if config["store_lanes"] == 2 else plan

    assert read_recording(replace(nw, plan=reworded), "").rows == read_recording(nw, "").rows
    with pytest.raises(TunediniaError, match="the plan of nw has changed"):
        read_recording(replace(nw, plan=with_a_step_repeated), "")
