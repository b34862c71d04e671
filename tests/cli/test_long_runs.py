"""Runs that are stopped, fail or overlap. benchmarks/kills.py kills many more, at random moments."""

import os
import shlex
import signal
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.engine import fake_cli
from tests.engine.fake_cli import run_here
from tests.engine.kills import Run, wait_until
from tests.engine.toy import LEANEST, TOY, toy_machine
from tests.fakes import FakeGpu
from tests.store.samples import FIXTURES
from tunedinia_power import best_config
from tunedinia_power.cli import app_batch
from tunedinia_power.engine import gpu_lock
from tunedinia_power.engine.events import Journaling, Note
from tunedinia_power.engine.request import Job, Request, Search
from tunedinia_power.engine.session import run_session
from tunedinia_power.errors import InputError, TunediniaError
from tunedinia_power.results.stored import load_cache, load_runs
from tunedinia_power.store.results import read_results
from tunedinia_power.workloads.app_problem import ProblemSpec


def test_a_run_survives_ctrl_c_a_kill_and_a_full_disk(tmp_path):
    run = Run(tmp_path)

    def strike_while_stuck(number, target):
        process = run.start(stuck="hotspot")
        run.wait_for_attempts(process, fake_cli.STUCK_AFTER + 1)
        run.strike(process, number, target)
        return run.settle(process), process.returncode

    output, status = strike_while_stuck(signal.SIGINT, "group")
    assert status == 130 and "Traceback" not in output
    advice = shlex.split(output.partition("To export what there is: tunedinia-power")[2])
    assert run_here(*advice, "--out", tmp_path / "partial") == 0
    assert best_config(tmp_path / "partial/hotspot.json").keys() == TOY.baseline.keys()

    # The worker sleeps for longer than the test would wait, so it ends only by noticing its supervisor's death.
    assert strike_while_stuck(signal.SIGKILL, "supervisor")[1] == -signal.SIGKILL

    process = run.start(disk=run.journals()[0].stat().st_size + 5000)
    assert "free some space" in run.settle(process) and process.returncode == 1

    process = run.start()
    assert "in earlier runs" in run.settle(process) and process.returncode == 0
    assert run.losses == [1, 1, 1, 0] and run.screened_twice() == 0
    assert best_config(tmp_path / "results/hotspot.json") == LEANEST


def test_two_runs_into_one_folder_keep_their_rows_and_take_turns_on_a_gpu(tmp_path):
    arguments = ("tune", "hotspot", "--strategy", "brute_force", "--budget", 2, "--out", tmp_path)
    processes = [fake_cli.start(tmp_path, *arguments, model=model) for model in ("GPU A", "GPU B")]
    outputs = [process.communicate(timeout=120)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert [each.device for each in read_results(tmp_path / "hotspot.json").tunings] == ["GPU A", "GPU B"]
    assert len(load_runs(tmp_path, print)) == 2
    workers = [attempt["pid"] for attempt in fake_cli.tried(tmp_path)]
    assert workers == sorted(workers, key=workers.index)


def test_the_next_apps_worker_starts_ahead_and_waits_for_its_turn(tmp_path):
    process = fake_cli.start(tmp_path, "tune", "bfs", "nw", "srad", "--budget", 3, "--out", tmp_path, broken="nw")
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 1 and "not tuned: nw" in output and "waiting" not in output, output
    attempts = [(attempt["app"], attempt["ahead"]) for attempt in fake_cli.tried(tmp_path)]
    assert attempts == sorted(attempts) and set(attempts) == {("bfs", False), ("srad", True)}
    assert {run.name: run.provenance["seconds"]["confirm"] > 0 for run in load_runs(tmp_path, print)} == {
        "bfs": True,
        "srad": True,
    }


def test_a_second_run_on_a_gpu_says_that_it_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_lock, "_LOCK_FOLDER", tmp_path)
    heard = []

    def use(uuid):
        with gpu_lock.exclusive_use(SimpleNamespace(uuid=uuid, ordinal=0), heard.append):
            heard.append(uuid)

    waiter = threading.Thread(target=use, args=("busy",), daemon=True)
    with gpu_lock.exclusive_use(SimpleNamespace(uuid="busy", ordinal=0), heard.append):
        use("free")
        waiter.start()
        wait_until(lambda: len(heard) > 1, "the second run speaks")
        assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o644]
        heard.append("released")
    waiter.join(60)
    assert heard == ["free", "another run is using device 0; waiting for it to end", "released", "busy"]
    assert not list(tmp_path.iterdir())


def test_another_board_or_power_limit_reuses_nothing(tmp_path):
    def tune(run_id, gpu):
        events = []
        with toy_machine(gpu, app=replace(TOY, fits=lambda config, *_: config == TOY.baseline)):
            request = Request(ProblemSpec("toy"), tmp_path, search=Search("brute_force"))
            outcome = run_session(Job(request, run_id), events.append)
        return outcome.reused, " ".join(event.text for event in events if isinstance(event, Note))

    assert [tune(run_id, FakeGpu())[0] for run_id in "ab"] == [0, 1]
    for gpu, difference in ((FakeGpu(limit_w=500.0), "power_limit_w 700"), (FakeGpu(fake_cli.uuid_of(7)), "uuid")):
        reused, notes = tune(difference, gpu)
        assert reused == 0 and difference in notes


@pytest.fixture
def tune_with(monkeypatch, tmp_path):
    """Runs `tune` here, with each app's part played by a function."""

    def tune(**parts):
        def tune_app(self, request, listen):
            listen(Journaling(tmp_path / f"{request.workload.app} 1.jsonl"))
            parts[request.workload.app]()
            return replace(load_cache(FIXTURES / "run_v1.json", print), name=request.workload.app)

        monkeypatch.setattr(app_batch.AppsInTurn, "tune", tune_app)
        monkeypatch.setattr(app_batch, "find_device", lambda ordinal: None)
        monkeypatch.setattr(app_batch, "report_on_folder", lambda folder: None)
        return run_here("tune", *parts, "--live", "--out", tmp_path)

    return tune


@pytest.mark.parametrize(("error", "status"), [(TunediniaError("bad"), 1), (InputError("bad"), 2), (KeyError(3), 1)])
def test_one_failed_app_does_not_stop_the_others(tune_with, tmp_path, capsys, error, status):
    def fail():
        raise error

    assert tune_with(bfs=list, nw=fail, srad=list) == status
    assert sorted(path.name for path in tmp_path.glob("*.h")) == ["bfs.h", "srad.h"]
    messages = capsys.readouterr().err
    assert "error: nw: " in messages and "not tuned: nw" in messages and "Traceback" not in messages


def test_sigterm_ends_a_run_as_ctrl_c_does(tune_with, tmp_path, capsys):
    assert tune_with(bfs=list, nw=lambda: os.kill(os.getpid(), signal.SIGTERM), srad=list) == 143
    assert [path.name for path in tmp_path.glob("*.h")] == ["bfs.h"]
    messages = capsys.readouterr().err
    assert f"tunedinia-power export '{tmp_path}/nw 1.jsonl'" in messages and "bfs" not in messages
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_pipe_is_refused_rather_than_read_twice(tmp_path, capsys):
    os.mkfifo(tmp_path / "pipe")
    assert run_here("tune", "bfs", "--input", tmp_path / "pipe") == 2
    assert "save it to a file" in capsys.readouterr().err
