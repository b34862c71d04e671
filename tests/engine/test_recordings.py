"""Recording part of a space on a fake GPU, and replaying it."""

import shutil
from dataclasses import replace

import pytest

from tests.engine.test_session import EVERYTHING, config, tune
from tests.engine.toy import FASTEST, LEANEST, TOY
from tests.store.samples import FIXTURES
from tunedinia_power.engine import replay, sampling
from tunedinia_power.engine.request import Request, Search
from tunedinia_power.errors import TunediniaError
from tunedinia_power.gpu.limits import H100
from tunedinia_power.results import ranking
from tunedinia_power.results.outcome import RECORDED_PART_KEY
from tunedinia_power.results.recordings import read_recording, shipped_folder, write_recording
from tunedinia_power.results.stored import load_cache
from tunedinia_power.terminal.summary import print_summary
from tunedinia_power.workloads.app_problem import ProblemSpec


def with_values(app, name, values):
    parameters = (replace(each, values=values) if each.name == name else each for each in app.parameters)
    return replace(app, parameters=tuple(parameters))


def record(folder, **options):
    app = with_values(TOY, "block_size_x", (32, 64, 96, 128, 160, 192, 224, 256))
    app = replace(app, kernels=shutil.copy(TOY.kernels, folder / "toy.cu"), fits=lambda each, *_: not each["flaw"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "MOST_SWEPT", 31)
        patch.setattr(sampling, "SPREAD", 8)
        patch.setattr(sampling, "SEARCHED", ((ranking.LEANEST, 9), (ranking.FASTEST, 3)))
        return app, tune(folder, app=app, **{"search": EVERYTHING, "recording": True, **options})


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    app, outcome = record(tmp_path_factory.mktemp("sampled"))
    write_recording(app, outcome, shipped_folder(app), H100)
    return app


def test_what_tune_measured_counts_towards_a_recording(tmp_path):
    _, tuned = record(tmp_path, search=Search(budget=7), recording=False)
    _, recorded = record(tmp_path, run_id="second")
    assert recorded.reused == len(tuned.rows) == 8 and len(recorded.rows) in (20, 21)


def test_second_readings_go_on_until_the_leader_has_one():
    true_j = [1.5] * 8 + [1.2] + [2.0] * 9
    rows = [{"x": x, "energy": 1 + x / 100, "steady_time": 1 + x} for x in range(len(true_j))]

    def window(row):
        return {"energy": true_j[row["x"]], "steady_time": 1 + row["x"], "energy_error": 0.03, "time_error": 0.01}

    rows[9:] = [row | {"energy": 2.0} for row in rows[9:]]
    confirmed = sampling.read_again(rows, rows[-1], window, lambda share: None)
    assert [row["x"] for row in confirmed] == [17, *range(9)] and confirmed[-1]["energy"] == 1.2


def replayed(app, monkeypatch, folder):
    monkeypatch.setattr(replay, "load_app", lambda name: app)
    return replay.replay_app(Request(ProblemSpec("toy"), folder, search=EVERYTHING), lambda event: None)


def test_a_large_space_is_sampled_and_its_replay_says_so(sampled, monkeypatch, tmp_path, capsys):
    outcome = replayed(sampled, monkeypatch, tmp_path)
    assert len(outcome.rows) in (20, 21) and all("energy" in row for row in outcome.rows)
    assert [config(row) for row in outcome.highlights().values()] == [TOY.baseline, FASTEST, LEANEST]
    print_summary(outcome)
    assert f"holds {len(outcome.rows)} of 32 configurations" in " ".join(capsys.readouterr().out.split())


def test_a_recording_outlives_new_values_but_not_lost_ones(sampled, monkeypatch, tmp_path):
    wider = with_values(sampled, "per_thread", (1, 2, 3, 4, 8, 16))
    before, after = (replayed(app, monkeypatch, tmp_path) for app in (sampled, wider))
    assert after.rows == before.rows
    assert "is older than per_thread=3,16" in after.provenance[RECORDED_PART_KEY]
    with pytest.raises(TunediniaError, match="parameters of toy have changed"):
        read_recording(with_values(sampled, "per_thread", (1, 2, 4, 16)), "")
    with pytest.raises(TunediniaError, match="the plan of toy has changed"):
        read_recording(replace(wider, constants=lambda numbers: {"MOST_PER_THREAD": 16}), "")


def test_a_baseline_that_was_not_recorded_is_named(sampled, monkeypatch, tmp_path):
    first = replace(sampled.parameters[0], values=(1, 2, 4, 8, 16), baseline=16)
    with pytest.raises(TunediniaError, match="lacks today's baseline"):
        replayed(replace(sampled, parameters=(first, *sampled.parameters[1:])), monkeypatch, tmp_path)


def test_a_stored_recording_of_version_3_opens_whole():
    stored = load_cache(FIXTURES / "recording_v3.json.gz", print)
    assert stored.replayed and f"holds {len(stored.rows)} of 32" in stored.provenance[RECORDED_PART_KEY]
