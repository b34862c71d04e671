"""LearnedSearch inside the real Kernel Tuner, over recorded rows."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.predict.support import PARAMS, ROWS, configs_of, least, measurements, search, sweep
from tunedinia_power import LearnedSearch
from tunedinia_power.errors import InputError
from tunedinia_power.predict.search import pool, surrogate


def top(rows, percent=3):
    limit = least(ROWS) * (1 + percent / 100)
    return set(configs_of(row for row in rows if row["energy"] <= limit))


@pytest.mark.parametrize("seed", range(3))
def test_stops_by_itself_with_the_whole_top(seed):
    visited, report = search(seed=seed)
    assert report.stop_reason == "converged"
    assert top(visited) == top(ROWS)
    assert len(visited) < len(ROWS) / 5


def test_a_wider_top_is_searched_for_longer():
    visited, _ = search(top=25)
    assert len(top(visited, 25)) >= 0.9 * len(top(ROWS, 25))
    assert len(visited) > len(search()[0])


def test_a_budget_is_spent_in_full():
    visited, report = search(budget=120)
    assert (len(visited), report.stop_reason) == (120, "max_fevals")


def test_the_report_accounts_for_the_space_and_is_plain_data():
    visited, report = search(budget=50)
    assert (report.space_size, report.measured, report.pruned) == (len(ROWS), 50, len(ROWS) - 50)
    last = report.predictions[-1]
    assert last.config == {name: visited[-1][name] for name in PARAMS}
    assert last.measured == measurements(last.config)
    assert all(0 < report.median_error(name) < 0.15 for name in ("energy", "time", "power"))
    assert json.loads(json.dumps(asdict(report)))["pruned"] == report.pruned


def test_a_prediction_is_made_before_the_measurement():
    visited, report = search(budget=20)
    changed = [row | {"energy": 99.0} if row == visited[-1] else row for row in ROWS]
    _, surprised = search(changed, budget=20)
    assert surprised.predictions[-1].measured["energy"] == 99.0
    assert surprised.predictions[-1].predicted == report.predictions[-1].predicted


def test_the_seed_decides_the_order_and_unvisited_rows_do_not():
    visited, _ = search(seed=1, budget=30)
    tempting = [row if row in visited else row | {"energy": 1e-9} for row in ROWS]
    assert search(tempting, seed=1, budget=30)[0] == visited
    assert search(seed=2, budget=30)[0] != visited


@pytest.mark.parametrize(("sign", "higher_is_better"), [(1, True), (-1, True), (-1, False)])
def test_any_objective_in_either_direction(sign, higher_is_better):
    # Each of these scores is best where the time is least.
    power = -1 if (sign > 0) == higher_is_better else 1
    rows = [row | {"score": sign * row["time"] ** power} for row in ROWS]
    visited, _ = search(rows, objective="score", higher_is_better=higher_is_better)
    assert least(visited, "time") == least(ROWS, "time")


def test_time_means_steady_time_where_rows_have_it():
    rows = [row | {"steady_time": row["time"], "time": 10 - row["time"]} for row in ROWS]
    assert least(search(rows, objective="time")[0], "steady_time") == least(ROWS, "time")


def test_least_energy_within_a_slowdown():
    allowed = [row for row in ROWS if row["time"] <= 1.07 * least(ROWS, "time")]
    visited, _ = search(max_slowdown=7)
    assert least(visited, "time") == least(ROWS, "time")
    assert least(row for row in visited if row in allowed) == least(allowed) > least(ROWS)


def test_the_pareto_front():
    costs = np.array([[row["time"], row["energy"]] for row in ROWS])
    front = [row for row, cost in zip(ROWS, costs, strict=True) if not ((costs < cost).all(axis=1)).any()]
    visited, _ = search(objective=["time", "energy"])
    assert len(front) >= 3
    assert all(row in visited for row in front)
    assert len(visited) < len(ROWS) / 4


def test_learns_to_avoid_what_fails():
    rows = sweep(measure=lambda c: measurements(c) if c["memory"] == "shared" else {"__error__": "no"})
    visited, report = search(rows, budget=60)
    assert report.failed == sum("__error__" in row for row in visited) < 20
    assert least(visited) == least(rows)


def test_goes_on_while_everything_fails():
    params = {"n": list(range(60))}
    rows = sweep(params, lambda config: {"energy": 1.0} if config["n"] == 41 else {"__error__": "no"})
    visited, report = search(rows, params)
    assert (least(visited), report.measured) == (1.0, 1)


def test_stops_in_a_space_where_most_fails():
    rows = sweep(measure=lambda c: measurements(c) if c["memory"] == "shared" and c["tile_size"] == 4 else {})
    visited, report = search(rows)
    assert report.stop_reason == "converged"
    assert least(visited) == least(ROWS)


def test_does_not_list_all_of_a_plateau():
    visited, report = search([row | {"energy": 1.0} for row in ROWS], patience=60)
    assert (len(visited), report.stop_reason) == (60, "plateau")


def test_with_patience_a_search_ends_when_the_best_has_long_stood_still():
    # Near-best configurations keep turning up, but too seldom to fill the top.
    scatter = np.random.default_rng(0).uniform(1, 1.3, len(ROWS))
    rows = [row | {"energy": float(energy)} for row, energy in zip(ROWS, scatter, strict=True)]
    for seed in range(3):
        energies = [row["energy"] for row in search(rows, patience=15, seed=seed)[0]]
        first_good = next(index for index, energy in enumerate(energies) if energy <= 1.01 * min(energies))
        assert len(energies) - 1 - first_good <= 30


def test_with_patience_a_narrow_dip_beside_the_leaders_is_found():
    params = {"rows": list(range(8, 208, 8)), "steps": list(range(1, 13)), "block": [32, 64, 128, 256]}

    def measure(config):
        bowl = 1 + 0.3 * np.log(config["rows"] / 96) ** 2 + 0.3 * np.log(config["steps"] / 6) ** 2
        return {"energy": float(bowl) * (0.9 if (config["rows"], config["steps"]) == (104, 7) else 1)}

    rows = sweep(params, measure=measure)
    found = [least(search(rows, params=params, patience=25, seed=seed)[0]) == least(rows) for seed in range(6)]
    assert all(found)


def test_less_patience_ends_a_search_sooner():
    (hasty, _), (patient, _) = search(ROWS, patience=8), search(ROWS)
    assert len(hasty) < len(patient)
    assert configs_of(hasty[:20]) == configs_of(patient[:20])
    with pytest.raises(InputError, match="patience must be a whole number"):
        LearnedSearch(patience=0)


def test_noise_costs_little():
    rng = np.random.default_rng(0)
    visited, _ = search([row | {"energy": row["energy"] * rng.normal(1, 0.02)} for row in ROWS])
    assert top([row | measurements(row) for row in visited]) == top(ROWS)


def test_a_space_and_a_history_too_large_for_the_model(monkeypatch):
    for name, value in {"_WHOLE_SPACE_UP_TO": 100, "_NEARBY": 60, "_AT_RANDOM": 60}.items():
        monkeypatch.setattr(pool, name, value)
    monkeypatch.setattr(surrogate, "_MOST_OBSERVATIONS", 30)
    monkeypatch.setattr(surrogate, "_MOST_TO_FIT_KERNEL", 20)
    visited, report = search(budget=90)
    assert len(visited) == report.measured == 90
    assert top(visited) == top(ROWS)


VALUES = st.one_of(
    st.lists(st.integers(-4, 300), min_size=1, max_size=4, unique=True),
    st.lists(st.sampled_from([0.5, 1e-9, 2.0, 1e300, "float", "", None, (1, 2)]), min_size=1, max_size=4, unique=True),
    st.just([True, False]),
)
RESULTS = st.sampled_from([0.0, -2.0, 1.0, 1.01, 7.0, 1e20, float("nan"), float("inf")])


@settings(max_examples=25)
@given(st.dictionaries(st.sampled_from(["block_size_x", "block_size_y", "tile_size"]), VALUES, min_size=1), st.data())
def test_any_small_space_is_covered_exactly(params, data):
    rows = sweep(params, lambda _: {"energy": data.draw(RESULTS), "time": 1.0})
    rows[0]["energy"] = 1.0
    visited, report = search(rows, params, budget=len(rows), max_slowdown=data.draw(st.sampled_from([None, 0])))
    assert sorted(map(str, configs_of(visited, params))) == sorted(map(str, configs_of(rows, params)))
    assert (report.measured + report.failed, report.pruned, report.stop_reason) == (len(rows), 0, "exhausted")


@pytest.mark.parametrize("options", [{"seed": -1}, {"seed": 1.5}, {"top": -3}, {"top": "3"}, {"max_slowdown": np.nan}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        LearnedSearch(**options)


def test_a_slowdown_needs_times():
    with pytest.raises(InputError, match="no 'time'"):
        search(sweep(measure=lambda _: {"energy": 1.0}), max_slowdown=5)
