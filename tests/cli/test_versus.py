import json
import shutil
from pathlib import Path

import pytest

from tests.engine.fake_cli import run_here
from tests.engine.toy import TOY, toy_machine
from tests.fakes import Load, fake_machine
from tunedinia_power.apps import registry
from tunedinia_power.cli.configurations import parse_configuration
from tunedinia_power.engine import preflight, supervisor
from tunedinia_power.engine.request import Job
from tunedinia_power.engine.session import run_session
from tunedinia_power.gpu import driver
from tunedinia_power.observers import command_window
from tunedinia_power.results import shipped_explanations
from tunedinia_power.results.explanation import read_explanation
from tunedinia_power.workloads.app_problem import ProblemSpec

ROOT = Path(__file__).parents[2]
LEAN = "per_thread=4, block_size_x = 64"


@pytest.fixture
def toy(monkeypatch):
    for module in (registry, preflight):
        monkeypatch.setattr(module, "load_app", lambda name: TOY)
    with toy_machine():
        yield


@pytest.mark.parametrize(("configs", "status"), [(("baseline", LEAN), 0), ((LEAN, "baseline"), 1), ((LEAN, LEAN), 0)])
def test_fail_over_passes_only_what_is_no_worse(toy, capsys, configs, status):
    assert run_here("versus", "toy", "--config", configs[0], "--config", configs[1], "--fail-over", 2) == status
    assert ("FAIL: baseline shows 2.4" if status else "PASS") in capsys.readouterr().out


def test_a_wrong_configuration_is_not_measured(toy, capsys):
    assert run_here("versus", "toy", "--config", "baseline", "--config", "per_thread=2 block_size_x=64 flaw=1") == 1
    assert "doubled is wrong" in capsys.readouterr().err


def test_commands_are_metered(monkeypatch, capsys):
    with fake_machine() as machine:

        def run(command):
            machine.clock.sleep(0.2)
            machine.gpu.run(Load(float(command), 400), machine.clock.time_s)
            machine.clock.sleep(float(command))

        machine.gpu.processes = 0
        monkeypatch.setattr(command_window, "_run", run)
        assert run_here("versus", "--command", "1.0", "--command", "0.9", "--json") == 0
    energy = json.loads(capsys.readouterr().out)["arms"]["0.9"]["energy"]
    assert energy["value"] == pytest.approx((26 + 360) / (26 + 400), rel=0.01) and energy["verdict"] == "less"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("--command", "true"), 2, "twice or more"),
        (("--command", "no-such-program", "--command", "true"), 2, "not found"),
        (("--command", "echo oh >&2; exit 3", "--command", "true"), 1, "exited with status 3: oh"),
        (("nw", "--config", "best", "--config", "baseline"), 2, "baseline, fastest, leanest or name=value"),
        (("nw", "--config", "block_size_x=7", "--config", "baseline"), 2, "takes 16, 32, 64, 96, 128, 256, not '7'"),
        (("nw", "--config", "size=7", "--config", "baseline"), 2, "no parameter 'size'"),
    ],
)
def test_bad_input_is_named(monkeypatch, capsys, arguments, status, message):
    monkeypatch.setattr(driver, "driver_installed", lambda: False)
    assert run_here("versus", *arguments) == status
    assert message in capsys.readouterr().err


def test_a_named_configuration_comes_from_the_results_and_pairs_change_it():
    path = ROOT / "results" / "nw.json"
    config = parse_configuration("fastest,handoff_rows=8", registry.load_app("nw"), ProblemSpec("nw"), path, "")
    assert config["wavefront"] == 2 and config["handoff_rows"] == 8


def test_explain_measures_the_configuration_that_it_is_given(toy, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(supervisor, "supervise", lambda request, listen, *_: run_session(Job(request, "a"), listen))
    assert run_here("explain", "toy", "--config", LEAN, "--out", tmp_path) == 0
    assert "per_thread 4 → 1" in capsys.readouterr().out
    explanation = read_explanation(tmp_path / "explain" / "toy.explain.json")
    assert not explanation.replayed and explanation.whole.ratios.time.value == pytest.approx(10 / 24, rel=0.001)


def test_explain_replays_a_recording_and_says_so(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(registry, "load_app", lambda name: TOY)
    monkeypatch.setattr(shipped_explanations, "shipped_folder", lambda app: tmp_path)
    assert run_here("explain", "toy", "--replay") == 1
    assert "no recorded explanation" in capsys.readouterr().err
    shutil.copy(ROOT / "tests" / "fixtures" / "explanation_v1.json", tmp_path / "toy.explain.json")
    assert run_here("explain", "toy", "--replay", "--out", tmp_path) == 0
    assert capsys.readouterr().out.count("REPLAY") == 3
    assert read_explanation(tmp_path / "explain" / "toy.explain.json").replayed
