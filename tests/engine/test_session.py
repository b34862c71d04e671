"""The worker's whole job, through the real Kernel Tuner and observer, on a fake GPU in virtual time."""

from dataclasses import replace

import pytest

from tests.engine.toy import FASTEST, LEANEST, TOY, toy_machine, true_load
from tests.fakes import FakeGpu
from tunedinia_power import best_config
from tunedinia_power.engine.events import Measured, Note, Ready, Trying
from tunedinia_power.engine.request import Job, Request, Search
from tunedinia_power.engine.session import run_session
from tunedinia_power.errors import InputError, TunediniaError
from tunedinia_power.gpu.limits import H100
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.outcome import export
from tunedinia_power.results.recordings import write_recording
from tunedinia_power.results.stored import load_runs, save_run
from tunedinia_power.store.caches import read_cache
from tunedinia_power.store.journal import read_journal
from tunedinia_power.store.results import read_results
from tunedinia_power.terminal.summary import print_summary
from tunedinia_power.workloads.app import AppWorkload
from tunedinia_power.workloads.app_problem import ProblemSpec

EVERYTHING = Search("brute_force")


def tune(folder, *, app=TOY, gpu=None, listen=lambda event: None, run_id="first", assignments=(), **options):
    with toy_machine(gpu or FakeGpu(), app=app):
        return run_session(Job(Request(ProblemSpec("toy", (), assignments), folder, **options), run_id), listen)


def config(row):
    return {name: row[name] for name in TOY.baseline}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    return tune(tmp_path_factory.mktemp("swept"), search=EVERYTHING)


def test_it_finds_the_leanest_and_the_fastest(swept):
    shown = swept.highlights()
    assert {title: config(row) for title, row in shown.items()} == {
        "baseline": TOY.baseline,
        "fastest": FASTEST,
        "leanest": LEANEST,
    }
    for row in shown.values():
        load = true_load(row)
        assert row["confirmed"] and row["windows"] >= 3
        assert row["steady_time"] == pytest.approx(1000 * load.seconds, rel=0.01)
        assert row["energy"] == pytest.approx(load.seconds * load.watts, rel=row["energy_error"])
        assert row["energy"] == pytest.approx(row["power"] * row["steady_time"] / 1000)


def test_a_variant_whose_time_depends_on_placement_is_flagged_through_confirmation(tmp_path, capsys):
    app = replace(TOY, depends_on_placement=lambda config: config["per_thread"] == 1)
    outcome = tune(tmp_path, app=app, search=EVERYTHING)
    for row in (row for row in outcome.rows if "energy" in row):
        assert row["power_flags"].split(",").count("placement") == (row["per_thread"] == 1)
    assert outcome.highlights()["baseline"]["confirmed"]
    print_summary(outcome)
    printed = capsys.readouterr().out
    assert "The baseline reading is flagged placement" in printed and "leanest reading is flagged" not in printed


def test_a_worker_that_is_ahead_has_the_opening_compiled_and_no_memory_on_the_device(tmp_path, monkeypatch):
    prepared, when_ready = [], []
    monkeypatch.setattr(AppWorkload, "prepare", lambda self, configs: prepared.extend(configs))

    def listen(event):
        if isinstance(event, Ready):
            assert not machine.gpu.busy_until_s
            when_ready.extend(prepared)

    with toy_machine() as machine:
        request = Request(ProblemSpec("toy"), tmp_path, search=Search(budget=4))
        outcome = run_session(Job(request, "run", is_ahead=True), listen)
    assert len(when_ready) <= 7 and all(config(row) in when_ready for row in outcome.rows[:3])
    assert sum(outcome.provenance["seconds"].values()) == pytest.approx(machine.clock.time_s - 10, abs=0.05)


def test_each_flaw_fails_one_configuration_with_its_reason(swept):
    reasons = {row["flaw"]: row["__error__"] for row in swept.failures}
    assert set(reasons) == {1, 2, 3}
    assert "doubled is wrong in 77 of 77 places" in reasons[1]
    assert "at full size, doubled differs from the baseline's in 3096 of 4096 places" in reasons[2]
    assert "does not compile" in reasons[3]
    assert (swept.space_size, len(swept.rows), swept.pruned) == (15, 15, 0)


def test_the_export_holds_the_winner_and_how_it_was_measured(swept, tmp_path):
    results, header = export(swept, tmp_path)
    assert best_config(results) == LEANEST
    assert "#define per_thread 4" in header.read_text()
    stored = read_results(results)
    assert not stored.replayed and stored.source_sha256 == TOY.source_sha256
    assert stored.tunings[0].provenance["baseline"]["tunable_parameters"] == TOY.baseline
    assert stored.tunings[0].provenance["power_limit_w"] == 700


def test_a_slowdown_limit_excludes_the_leanest(tmp_path):
    goal = Goal(max_slowdown=5)
    assert config(tune(tmp_path, search=EVERYTHING, goal=goal).highlights()["chosen"]) == FASTEST


@pytest.mark.parametrize("strategy", ["learned", "random_sample", "genetic_algorithm", "brute_force"])
def test_a_budget_is_kept(tmp_path, strategy):
    outcome = tune(tmp_path, search=Search(strategy, budget=4))
    assert 2 <= sum("energy" in row for row in outcome.rows) <= 5
    assert outcome.pruned == 15 - len(outcome.rows)


@pytest.mark.parametrize(("stop_at", "repeated"), [(5, 1), (19, 1), (21, 3)])
def test_an_interrupted_run_repeats_only_the_round_that_was_cut_short(tmp_path, stop_at, repeated):
    tried = []

    def listen(event):
        if isinstance(event, Trying) and event.config:
            tried.append(event.config)
            if len(tried) == stop_at:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(tmp_path / "cut", search=EVERYTHING, listen=listen)
    outcome = tune(tmp_path / "cut", search=EVERYTHING, listen=listen, run_id="second")
    assert outcome.reused == min(stop_at - 1, 15)
    assert config(outcome.highlights()["leanest"]) == LEANEST
    windows = sum(row.get("windows", 0) for row in outcome.rows)
    assert len(tried) == 15 + windows + repeated


def test_other_conditions_are_kept_apart(tmp_path):
    search, events = Search("brute_force", budget=2), []
    tune(tmp_path, search=search)
    assert tune(tmp_path, search=search, run_id="b").reused == 2
    assert tune(tmp_path, search=search, run_id="c", fresh=True).reused == 0
    outcome = tune(tmp_path, search=search, run_id="d", assignments=("start=5",), listen=events.append)
    assert outcome.reused == 0 and outcome.fingerprint
    assert any("settings.start 1 (now 5)" in event.text for event in events if isinstance(event, Note))
    assert tune(tmp_path, search=search, run_id="e", assignments=("count=2000",)).fingerprint is None


def test_stages_are_tuned_in_turn(tmp_path, capsys):
    stages = {"per_thread": "per", "block_size_x": "block", "flaw": "block"}
    staged = replace(
        TOY,
        parameters=tuple(replace(each, stage=stages[each.name]) for each in TOY.parameters),
        fits=lambda config, *_: config["flaw"] == 0,
    )
    outcome = tune(tmp_path, app=staged, search=EVERYTHING)
    assert [(stage.stage, stage.space_size) for stage in outcome.stages] == [("per", 4), ("block", 3)]
    assert outcome.space_size == 6
    assert read_journal(next(tmp_path.glob("journal/*.jsonl"))).records[0]["about"]["space_size"] == 6
    shown = outcome.highlights()
    # No stage met the fastest: it is a combination.
    assert (config(shown["leanest"]), config(shown["fastest"])) == (LEANEST, FASTEST)
    print_summary(outcome)
    assert f"{len(outcome.rows) - 6} of those tried are extra" in " ".join(capsys.readouterr().out.split())


def test_clocks_are_tuned_and_put_back(tmp_path):
    with toy_machine(FakeGpu(root=True), app=replace(TOY, fits=lambda config, *_: config == TOY.baseline)) as machine:
        request = Request(
            ProblemSpec("toy"), tmp_path, search=EVERYTHING, hardware_axes={"nvml_gr_clock": [1200, 1980]}
        )
        outcome = run_session(Job(request, "a"), lambda event: None)
        assert machine.gpu.core_lock_mhz is None
    assert sorted((row["nvml_gr_clock"], row["core_clock"]) for row in outcome.rows) == [(1200, 1200), (1980, 1980)]
    assert outcome.baseline["nvml_gr_clock"] == 1980


def test_a_recording_measures_the_best_again(tmp_path):
    events = []
    outcome = tune(tmp_path, search=EVERYTHING, recording=True, listen=events.append)
    (path,) = write_recording(TOY, outcome, tmp_path, H100)
    rows = read_cache(path).rows
    assert len(rows) == 15 == sum(isinstance(event, Measured) for event in events)
    confirmed = [config(row) for row in rows if row.get("confirmed")]
    assert len(confirmed) <= 9 and all(each in confirmed for each in (TOY.baseline, LEANEST, FASTEST))


def test_a_wrong_baseline_stops_the_run(tmp_path):
    with pytest.raises(TunediniaError, match="baseline fails verification"):
        tune(tmp_path, app=replace(TOY, expected=lambda numbers: {"doubled": numbers}))


def test_a_problem_too_big_for_the_gpu_is_bad_input(tmp_path):
    with toy_machine() as machine, pytest.raises(InputError, match=r"too big .* GiB are free"):
        machine.driver.free_bytes = 10_000
        run_session(Job(Request(ProblemSpec("toy"), tmp_path), "a"), lambda event: None)


def test_a_prior_leads_straight_to_the_best(swept, tmp_path):
    (prior,) = write_recording(TOY, swept, tmp_path, H100)
    assert config(tune(tmp_path, search=Search(budget=2, priors=(prior,))).highlights()["leanest"]) == LEANEST


def test_labels_and_meanings_are_stored_with_the_run(tmp_path, capsys):
    labelled = replace(TOY.parameters[0], meaning="numbers for a thread", labels=("one", "two", "four", "eight"))
    outcome = tune(tmp_path, app=replace(TOY, parameters=(labelled, *TOY.parameters[1:])), search=EVERYTHING)
    for path in (save_run(outcome, tmp_path), next(tmp_path.glob("journal/*.jsonl"))):
        (stored,) = load_runs(path, print)
        assert (stored.meaning("per_thread"), stored.label("per_thread", 4)) == ("numbers for a thread", "four")
    print_summary(stored)
    assert "leanest: per_thread=4 (four) block_size_x=64 flaw=0" in capsys.readouterr().out
