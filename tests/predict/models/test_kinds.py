"""Each kind of model recovers a made-up truth, and all behave alike."""

import functools
import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from tests.predict.models import worlds
from tunedinia_power.errors import InputError
from tunedinia_power.predict.models import Table, advise, evaluate, fit, load_model
from tunedinia_power.predict.models.advice import narrow_clocks
from tunedinia_power.predict.models.evaluation import CONSTANT, LEFT_OUT, RANDOM_FOLDS, SAMPLED
from tunedinia_power.predict.models.kinds import curves
from tunedinia_power.predict.models.regressors.forest import Forest
from tunedinia_power.predict.models.regressors.linear import fit_few_costs

FIXTURES = Path(__file__).parents[2] / "fixtures"
ROWS = {
    "counters": worlds.counter_rows(),
    "dvfs": worlds.dvfs_rows(),
    "static": worlds.static_rows(),
    "space": worlds.space_rows(),
}


@functools.cache
def fitted(kind, method="default"):
    return fit(Table.of(ROWS[kind]), kind, method=method)


@pytest.mark.parametrize(("kind", "method"), [*((kind, "default") for kind in ROWS), ("dvfs", "svr")])
def test_a_saved_model_predicts_the_same_in_any_order_and_without_the_target(kind, method, tmp_path):
    model, table = fitted(kind, method), Table.of(ROWS[kind])
    first = model.predict(table)
    assert first.values == pytest.approx(table.numbers(model.target), rel=0.06)
    assert (first.low <= first.values).all() and (first.values <= first.high).all() and not any(first.warnings)
    model.save(tmp_path / "model.json.gz")
    loaded = load_model(tmp_path / "model.json.gz")
    assert loaded.predict(worlds.without(ROWS[kind][::-1], model.target)).values[::-1] == pytest.approx(first.values)
    assert loaded.findings() == model.findings()


@pytest.mark.parametrize(("kind", "version"), [*((kind, 1) for kind in ROWS), ("dvfs", 4), ("space", 4)])
def test_a_stored_model_file_opens(kind, version):
    model, table = load_model(FIXTURES / f"model_{kind}_v{version}.json.gz"), Table.of(ROWS[kind])
    assert model.predict(table).values == pytest.approx(table.numbers(model.target), rel=0.06)


@pytest.mark.parametrize(
    ("name", "rows", "released"),
    [
        ("counters_v1", ROWS["counters"], [397.38052, 291.89236, 291.99735]),
        ("dvfs_v1", worlds.sweep_rows("new", 0.5), [137.44664, 290.91524, 300.83571]),
        ("static_v1", ROWS["static"], [180.53517, 527.4241, 527.4241]),
        ("static_v2", worlds.warp_rows(), [178.4322, 529.92049, 530.85171]),
        ("space_v1", ROWS["space"], [4.2000585, 3.639494, 3.6405955]),
    ],
)
def test_a_released_model_file_predicts_what_the_release_did(name, rows, released):
    prediction = load_model(FIXTURES / f"model_{name}.json.gz").predict(Table.of(rows))
    assert [prediction.values[0], prediction.values[-1], prediction.high[-1]] == pytest.approx(released, rel=1e-6)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace('"tunedinia_power_model":5', '"tunedinia_power_model":6'), "format version 6"),
        (lambda text: text.replace('"training_rows":24', '"training_rows":25'), "checksum"),
        (lambda text: text[:100], "cut short"),
        (lambda text: json.dumps({"cache": {}}), "not a model file"),
    ],
)
def test_a_spoilt_model_file_is_refused(spoil, message, tmp_path):
    path = tmp_path / "model.json"
    fitted("counters").save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=message):
        load_model(path)


def test_stored_trees_answer_as_scikit_learns_do():
    from sklearn.tree import ExtraTreeRegressor

    inputs, targets, questions = np.random.default_rng(0).random((3, 50, 4))
    forest = Forest.fit(inputs, targets, [np.arange(50)], column_share=0.5, leaf_rows=2, seed=3)
    theirs = ExtraTreeRegressor(max_features=0.5, min_samples_leaf=2, random_state=3).fit(inputs, targets)
    assert forest.votes(questions)[:, 0] == pytest.approx(theirs.predict(questions))


def test_counters_give_the_watts_of_each_unit_from_ncus_own_table():
    profile = {"gpu__time_duration.sum": 2e6, worlds.FMA: 1e6, worlds.TEXTURE: 1.6e6, worlds.DRAM: 0.5e6}
    prediction = fitted("counters").predict(
        Table.of([profile, profile | {worlds.DRAM: 9e6}, profile | {worlds.FMA: None}])
    )
    watts = {name: values[0] for name, values in prediction.details.items()}
    assert watts == pytest.approx(dict(watts_base=120, watts_fp32=150, watts_texture=80, watts_dram=50), rel=0.03)
    assert prediction.details["watts_dram"][1] <= 2 * 200
    assert sum(watts.values()) == pytest.approx(prediction.values[0]) and np.isnan(prediction.values[2])
    missing = f"a counter or the time is missing: {worlds.FMA}"
    assert prediction.warnings == ["", f"outside the training range: {worlds.DRAM}", missing]


def test_leaving_kernels_out_exposes_what_random_folds_hide():
    powers = (100, 400, 150, 350, 200, 450)
    rows = [
        dict(kernel=f"k{k}", regs=k, grid=n, Time=power, Avg=power) for k, power in enumerate(powers) for n in range(8)
    ]
    scores = evaluate(Table.of(rows), "static").scores
    assert scores[RANDOM_FOLDS].mean_error < 0.1 and scores[LEFT_OUT].mean_error > 0.4
    guesses = [(sum(powers) - power) / 5 for power in powers]
    assert scores[CONSTANT].mean_error == pytest.approx(np.mean(np.abs(np.divide(guesses, powers) - 1)))


def test_a_static_model_of_warps_extends_to_unseen_grids_and_opens_in_version_2():
    rows = worlds.warp_rows()
    fresh = fit(Table.of([row for row in rows if row["blocks"] != 66]), "static")
    for model in (fresh, load_model(FIXTURES / "model_static_v2.json.gz")):
        assert model.predict(Table.of(rows)).values == pytest.approx([row["power"] for row in rows], rel=0.08)
    with pytest.raises(InputError, match="ptx_warp_instructions"):
        fresh.predict(Table.of(ROWS["static"]))


def test_a_static_model_of_demand_extends_to_unseen_grids_and_opens_in_version_5():
    rows = worlds.demand_rows()
    fresh = fit([row for row in rows if row["blocks"] != 66], "static")
    for model in (fresh, load_model(FIXTURES / "model_static_v5.json.gz")):
        assert model.predict(rows).values == pytest.approx([row["power"] for row in rows], rel=0.08)
        assert model.predict(worlds.warp_rows()).values == pytest.approx([row["power"] for row in rows], rel=0.08)


def test_rows_at_the_power_cap_set_no_costs_and_bound_the_prediction():
    rows = worlds.capped_rows()
    for model in (fit(rows, "counters"), load_model(FIXTURES / "model_counters_v5.json.gz")):
        prediction = model.predict(rows)
        assert prediction.values == pytest.approx([row["power"] for row in rows], rel=0.01)
        assert sum(prediction.details.values()) == pytest.approx(prediction.values)
        assert prediction.high.max() == pytest.approx(500)


def test_a_static_model_warns_of_another_device():
    (warning,) = fitted("static").predict(Table.of([ROWS["static"][0] | {"device": "Tesla T4"}])).warnings
    assert warning == "the model is of NVIDIA H100 80GB HBM3"


def test_a_sample_predicts_a_space_and_names_what_matters():
    assert evaluate(Table.of(ROWS["space"]), "space", sample_percent=40).scores[SAMPLED].mean_error < 0.05
    space = fitted("space").regressor
    assert list(space.importance) == ["block", "tile", "layout", "unused"] and space.importance["unused"] < 0.001
    assert next(iter(space.interactions)) == "block × tile"
    strange = Table.of([dict(block=1024, tile=2, layout="tiled", unused=0)])
    assert fitted("space").predict(strange).warnings == ["outside the training range: block, layout"]


def test_a_space_model_finds_a_cliff_that_a_quotient_of_three_parameters_decides():
    sizes = itertools.product((1, 2, 3, 4, 6, 8), repeat=4)
    rows = [dict(x=x, y=y, z=z, other=other, time=1 + 3 * (x * y / z > 8) + 0.1 * other) for x, y, z, other in sizes]
    surfaces = fit(Table.of(rows[::11]), "space").regressor.surfaces
    assert all([1, 1, -1, 0] in [term.powers.tolist() for term in surface.terms] for surface in surfaces)


def test_the_idle_gap_between_short_launches_is_recovered():
    loads, times_ms = np.random.default_rng(0).random((40, 2)), np.geomspace(0.005, 5, 40)
    costs, gap_ms = fit_few_costs(loads, times_ms, 60 + loads @ [100, 150] * times_ms / (times_ms + 0.05))
    assert [*costs, gap_ms] == pytest.approx([60, 100, 150, 0.05], rel=0.1)


def test_only_parameters_describe_a_space():
    rows = [
        dict(time_steps=steps, power_in_shared=shared, time=steps / (1 + shared), compile_time=9, score=1 / steps)
        for steps in range(1, 7)
        for shared in (0, 1)
    ]
    rows[0]["time"] = "RuntimeFailedConfig"
    assert list(fit(Table.of(rows), "space").regressor.importance) == ["time_steps", "power_in_shared"]


@pytest.mark.parametrize("share", [0.15, 1.0])
@pytest.mark.parametrize("profile_row", [-1, -3])
@pytest.mark.parametrize("anchored", [False, True])
def test_one_profile_gives_a_new_kernel_at_every_clock(share, profile_row, anchored):
    truth = worlds.sweep_rows("new", share, cores=(900, 1350, 1500, 1800), size=20)
    asked = [{name: row[name] for name in ("appName", "coreF", "memF")} for row in truth]
    asked[profile_row] = truth[profile_row]
    details = fitted("dvfs").predict(Table.of(asked), anchored=anchored).details
    assert details["predicted_time"] == pytest.approx([row["time/ms"] for row in truth], rel=0.05)
    assert details["predicted_power"] == pytest.approx([row["power/W"] for row in truth], rel=0.05)


def test_a_known_name_on_another_problem_is_a_new_kernel():
    larger = worlds.sweep_rows("app0", 0.0, size=50)
    assert fitted("dvfs").predict(Table.of(larger)).details["predicted_time"][-1] == pytest.approx(50)


def test_any_column_can_name_the_kernels():
    rows = [{"job" if name == "appName" else name: value for name, value in row.items()} for row in ROWS["dvfs"][:24]]
    assert [each.kernel for each in advise(fit(Table.of(rows), "dvfs", group="Job"), Table.of(rows))] == [
        "app0",
        "app1",
        "app2",
    ]
    with pytest.raises(InputError, match="row 1 and row 9: 'kernel' has two very different times"):
        fit(Table.of(rows), "dvfs")


def test_settings_missing_from_a_sweep_are_filled_in():
    rows = ROWS["dvfs"]
    model = fit(Table.of([row for number, row in enumerate(rows) if number % 7]), "dvfs")
    assert model.predict(worlds.without(rows[::7], "power/W")).values == pytest.approx(
        [r["power/W"] for r in rows[::7]], rel=0.04
    )


def test_advice_slows_the_clock_that_a_kernel_does_not_need():
    profiles = Table.of([worlds.sweep_rows("compute", 0.15)[-1], worlds.sweep_rows("memory", 1.0)[-1]])
    compute, memory = advise(fitted("dvfs"), profiles, 10)
    assert (compute.core_mhz, memory.core_mhz, memory.memory_mhz) == (1800, 900, 2600)
    assert memory.saving == pytest.approx(35 / 220, abs=0.02) and memory.slowdown == pytest.approx(0, abs=0.01)
    with pytest.raises(InputError, match="--kind dvfs"):
        advise(fitted("space"), profiles)


def test_narrowing_keeps_the_top_clock_and_what_the_model_never_saw(tmp_path):
    path = tmp_path / "model.json"
    fit(Table.of(worlds.dvfs_rows(shares=(0.0, 0.1, 0.2, 0.3))), "dvfs").save(path)
    clocks = [600, 900, 1200, 1500, 1800]
    assert narrow_clocks(path, clocks, max_slowdown_percent=5) == ([600, 1800], [])
    assert narrow_clocks(path, clocks, [2000, 2600]) == ([600, 1200, 1800], [2000, 2600])


@pytest.mark.parametrize(
    ("kind", "rows", "message"),
    [
        ("linear", ROWS["counters"], "--kind must be"),
        ("counters", ROWS["counters"][:5], "5 complete row"),
        ("counters", ROWS["counters"][:8], "2 kernel"),
        ("counters", [row | {"power": 0} for row in ROWS["counters"]], "0 complete row"),
        ("counters", ROWS["static"], "no columns of counters"),
        ("dvfs", ROWS["counters"], "core clock"),
        ("dvfs", ROWS["dvfs"][::8], "several of the same clock settings"),
        ("static", [*ROWS["static"], ROWS["static"][0] | {"device": "T4"}], "mixes the devices"),
        ("space", [dict(block=1, time=number + 1) for number in range(9)], "more than one value"),
    ],
)
def test_data_that_cannot_give_a_model_is_refused(kind, rows, message):
    with pytest.raises(InputError, match=message):
        fit(Table.of(rows), kind)


def test_gaussian_processes_learn_from_a_sample_of_many_launches(monkeypatch):
    monkeypatch.setattr(curves, "MOST_LAUNCHES", 40)
    loads = np.random.default_rng(0).random((400, 2))
    blend = curves.Blend.fit(loads, [True, False], loads @ [[2.0], [1.0]])
    assert len(blend.inputs) == 40
    np.testing.assert_allclose(blend.predict(loads), loads @ [[2.0], [1.0]], atol=0.05)
