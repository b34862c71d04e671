"""Dropping clear losers, through the real meter on a fake GPU in virtual time."""

import csv
import gzip
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
from kernel_tuner import util

from tests.engine import toy
from tests.engine.fake_cli import run_here
from tests.engine.test_recordings import with_values
from tests.engine.test_session import EVERYTHING, config, tune
from tests.fakes import Load
from tests.store.samples import FIXTURES
from tunedinia_power import autotune_function
from tunedinia_power.api import run
from tunedinia_power.config_space import ConfigSpace
from tunedinia_power.engine.dropping import LEAST_READINGS, DroppingScreener, LoserRule, can_drop
from tunedinia_power.engine.replay import replay_space
from tunedinia_power.engine.request import Search
from tunedinia_power.predict.search.priors import load_priors
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.history import History
from tunedinia_power.results.outcome import export
from tunedinia_power.results.stored import load_cache, load_runs, save_run
from tunedinia_power.rows import DROPPED_KEY, finite_number
from tunedinia_power.sensors import timebase
from tunedinia_power.sensors.function import FunctionSensor
from tunedinia_power.store.coverage import GUESTS_KEY
from tunedinia_power.store.results import read_results
from tunedinia_power.terminal.summary import print_summary

WIDE = replace(
    with_values(toy.TOY, "block_size_x", (32, 64, 96, 128, 160, 192)), fits=lambda each, *_: not each["flaw"]
)
ALL_LEARNED = Search(budget=23)
LEANEST = {"per_thread": 4, "block_size_x": 64, "flaw": 0}


def steep_load(config):
    seconds = {1: 0.012, 2: 0.009, 4: 0.003, 8: 0.0028}[config["per_thread"]]
    seconds *= 1 + abs(config["block_size_x"] - 64) / 500
    return Load(seconds, 420.0 if config["per_thread"] == 8 else 300.0, stateful=True)


def tune_wide(folder, load=steep_load, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(toy, "true_load", load)
        return tune(folder, app=WIDE, **{"search": ALL_LEARNED, **options})


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dropped")
    return folder, tune_wide(folder)


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "copy")


def test_losers_get_a_time_and_no_energy(first, capsys):
    _, outcome = first
    assert len(outcome.dropped) >= 6 and len(outcome.rows) == 24 and not outcome.failures and not outcome.pruned
    for row in outcome.dropped:
        assert row["time"] == pytest.approx(1000 * steep_load(row).seconds, rel=0.01)
        assert row.keys().isdisjoint(("energy", "power", "edp"))
        assert row["per_thread"] <= 2
    shown = outcome.highlights()
    assert (config(shown["leanest"]), config(shown["fastest"])) == (LEANEST, LEANEST | {"per_thread": 8})
    assert len(outcome.predictions) <= len(outcome.rows)
    print_summary(outcome)
    printed = " ".join(capsys.readouterr().out.split())
    assert f"{len(outcome.dropped)} dropped as too slow after a short timing, 0 failed and 0 were pruned" in printed


def test_files_keep_them_and_a_prior_learns_from_them(first, folder):
    _, outcome = first
    stored, journal = save_run(outcome, folder), next(folder.glob("journal/*.jsonl"))
    assert run_here("export", stored, "--format", "t4", "--format", "csv", "--out", folder / "exported") == 0
    for path in (stored, journal, *folder.glob("exported/*.t4.json")):
        (loaded,) = load_runs(path, print)
        assert (loaded.dropped, len(loaded.rows), loaded.failures) == (outcome.dropped, 24, [])
    with next(folder.glob("exported/*.csv")).open() as table:
        unread = [row for row in csv.DictReader(table) if row["time"] and not row["energy"] and not row["failure"]]
    assert len(unread) == len(outcome.dropped)
    counts = read_results(export(outcome, folder)[0]).tunings[0].provenance["configurations"]
    assert (counts["tried"], counts["dropped"]) == (24, len(outcome.dropped))
    assert run_here("report", folder) == 0
    (prior,) = load_priors(stored)
    assert len(prior.rows) == 24 and all(row["energy"] > 0 for row in prior.rows)


def test_kernel_tuner_passes_over_them_in_a_stored_run_and_a_replay_fails_none(first, folder):
    stored = save_run(first[1], folder)
    (folder / "plain.json").write_bytes(gzip.decompress(stored.read_bytes()))
    records = util.read_cache(str(folder / "plain.json"), open_cache=False)["cache"].values()
    assert all(record["time"] > 0 for record in records)
    assert config(util.get_best_config(records, "energy")) == LEANEST
    for objective, count in (("energy", 24 - len(first[1].dropped)), ("time", 24)):
        replayed = replay_space(stored, load_cache(stored, print), Goal(objective), EVERYTHING, lambda event: None)
        assert (len(replayed.rows), replayed.failures) == (count, [])


def test_a_stored_journal_keeps_its_dropped_rows():
    (loaded,) = load_runs(FIXTURES / "run_journal_dropped_v1.jsonl", print)
    assert loaded.dropped and len(loaded.rows) == 24


def test_a_second_run_does_not_time_them_again(first, folder):
    again = tune_wide(folder, run_id="second")
    assert again.dropped == first[1].dropped
    assert next(folder.glob("journal/*.jsonl")).read_text().count('"__dropped__"') == len(again.dropped)


@pytest.mark.parametrize(
    "options", [{"search": EVERYTHING}, {"recording": True}, {"goal": Goal("time")}, {"goal": Goal(top=400)}]
)
def test_a_run_that_needs_them_measures_them(folder, options):
    outcome = tune_wide(folder, run_id="second", **options)
    assert not outcome.dropped and len(outcome.rows) == 24 and all("energy" in row for row in outcome.rows)


def test_explaining_measures_a_dropped_configuration(first, folder):
    winner = config(first[1].dropped[0])
    outcome = tune_wide(folder, run_id="second", winner=winner)
    assert next(row for row in outcome.rows if config(row) == winner)["energy"] > 0


def test_a_further_size_may_win_with_what_the_first_dropped(folder):
    def reversed_load(each):
        return steep_load(each | {"per_thread": 8 // each["per_thread"]})

    stored = save_run(tune_wide(folder, run_id="b", neighbours=()), folder)
    other = tune_wide(folder, reversed_load, run_id="c", assignments=("count=2000",), neighbours=(stored,))
    assert other.highlights()["leanest"]["per_thread"] <= 2
    revisited = tune_wide(folder, run_id="d", revisited=stored, neighbours=(stored, save_run(other, folder)))
    (guest,) = revisited.provenance[GUESTS_KEY]
    assert guest["loss"] > 1 and revisited.dropped


def reading(time_ms, power_w, **others):
    energy_j = power_w * time_ms / 1000
    return {"time": time_ms, "power": power_w, "energy": energy_j, "edp": energy_j * time_ms / 1000, **others}


def limit_ms(goal, *rows):
    rule = LoserRule(goal)
    for row in (*rows, *[reading(4.0, 200.0)] * (LEAST_READINGS - 1)):
        rule.learn(row)
    return rule.limit_s() and 1000 * rule.limit_s()


def test_the_limit_follows_from_the_band_and_the_lowest_power():
    best = reading(1.0, 400.0, energy_error=0.02)
    assert limit_ms(Goal()) is None
    assert limit_ms(Goal(), best) == pytest.approx(1.05 * 1.03 * 1.02 * 400 / (0.7 * 200))
    assert limit_ms(Goal("edp"), best) == limit_ms(Goal(), best)
    assert limit_ms(Goal(max_slowdown=400), best) == pytest.approx(1.05 * 5)
    assert limit_ms(Goal(), best | {"energy": 400.0}) is None
    assert limit_ms(Goal(), best | {"power_flags": "drifted"}) is None


def test_what_could_be_in_the_band_or_the_fastest_is_not_beaten():
    rule = LoserRule(Goal())
    assert not rule.is_beaten(1.0, 700.0)
    rule.learn(reading(1.0, 400.0, energy_error=0.02))
    assert rule.is_beaten(0.00101, 420.0) and rule.is_beaten(0.002, 215.0)
    assert not rule.is_beaten(0.002, 205.0) and not rule.is_beaten(0.00099, 700.0)


def test_only_the_least_energy_at_fixed_clocks_allows_it():
    assert can_drop(Goal(), {"x": [1]}) and can_drop(Goal("edp"), {"x": [1]})
    assert not can_drop(Goal(), {"nvml_gr_clock": [1]})
    assert not any(can_drop(goal, {}) for goal in (Goal("power"), Goal(top_by="rank"), Goal(higher_is_better=True)))


def test_a_low_power_found_late_brings_back_what_it_puts_in_doubt():
    rows = [*[reading(1.0, 400.0)] * LEAST_READINGS, reading(2.0, 150.0), reading(9.0, 150.0), reading(1.5, 250.0)]
    history = History([], ["x"], "run", lambda record: None)

    def screen(config, haste=None):
        row = config | rows[config["x"]]
        if haste and haste.limit_s and row["time"] > 1000 * haste.limit_s:
            history.add_dropped(row := config | {"time": row["time"], DROPPED_KEY: True})
        else:
            history.add(row)
        return row

    space = ConfigSpace.restricted({"x": range(len(rows))}, [])
    screener = DroppingScreener(SimpleNamespace(screen=screen), history, space, Goal())
    learned = [screener.screen(each) for each in space]
    assert [row["energy"] for row in learned if DROPPED_KEY in row] == pytest.approx([0.8, 3.6])
    screener.reconsider()
    assert [row["time"] for row in history.dropped(space)] == [9.0]
    assert min(row["energy"] for row in history.all_rows()) == pytest.approx(0.3)


@pytest.mark.filterwarnings("ignore::tunedinia_power.observers.reading.MeasurementWarning")
def test_a_function_that_is_dropped_keeps_the_metrics_that_need_no_energy(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "report_on_folder", lambda *_, **__: None)
    with toy.toy_machine():
        rows, env = autotune_function(
            lambda steps: timebase.sleep(0.001 * steps),
            {"steps": range(1, 17)},
            metrics={"calls/J": lambda row: 1 / row["energy"], "calls/s": lambda row: 1000 / row["time"]},
            sensor=FunctionSensor(power_w=lambda: 100.0),
            budget=15,
            out=tmp_path,
            name="sleeper",
            quiet=True,
        )
    dropped = [row for row in rows if DROPPED_KEY in row]
    assert len(rows) == 16 and dropped and env["best_config"]["steps"] == 1
    for row in dropped:
        assert row["calls/s"] == pytest.approx(1000 / row["steps"], rel=0.1) and not finite_number(row.get("calls/J"))
