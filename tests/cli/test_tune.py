"""`tune` without a GPU, over the shipped recordings."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from kernel_tuner.integration import TuneResults

from tests.engine.fake_cli import ROOT, run_here
from tunedinia_power import best_config
from tunedinia_power.apps.hotspot.app import APP
from tunedinia_power.apps.registry import load_app
from tunedinia_power.errors import TunediniaError
from tunedinia_power.gpu import driver
from tunedinia_power.results.recordings import read_recording, recording_path, shipped_folder

RECORDING = recording_path(shipped_folder(APP), APP, "")


@pytest.fixture(autouse=True)
def without_a_driver(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(driver, "driver_installed", lambda: False)


@pytest.fixture(scope="module")
def recorded():
    return read_recording(APP, "").rows


def stored(name="hotspot.json"):
    return json.loads(Path("results/replay", name).read_text())["data"]


def config_of(row):
    return {name: row[name] for name in APP.baseline}


def test_a_replay_says_so_first_and_last_and_in_every_file(capsys):
    assert run_here("tune", "hotspot") == 0
    lines = capsys.readouterr().out.strip().splitlines()
    assert lines[0].startswith("REPLAY") and "no NVIDIA driver" in lines[0] and lines[-1].startswith("REPLAY")
    assert [line.split()[0] for line in lines if "±" in line] == ["baseline", "fastest", "leanest"]
    assert any("looked up" in line and "pruned" in line for line in lines)
    assert not any("\x1b" in line for line in lines)
    assert [path.name for path in Path("results").iterdir()] == ["replay"]
    for name in ("hotspot.json", "hotspot.h", "report.html"):
        assert "REPLAYED" in Path("results/replay", name).read_text().upper()
    assert TuneResults("results/replay/hotspot.json").data == stored()


def test_a_full_search_exports_the_top_of_the_recording(recorded):
    assert run_here("tune", "hotspot", "--strategy", "brute_force") == 0
    least_j = min(row["energy"] for row in recorded)
    within = [row for row in recorded if row["energy"] <= 1.03 * least_j]
    within.sort(key=lambda row: (not row.get("confirmed"), row["energy"]))
    assert [row["energy"] for row in stored()] == [row["energy"] for row in within]
    assert best_config("results/replay/hotspot.json") == config_of(min(recorded, key=lambda row: row["energy"]))


def test_other_goals(recorded):
    everything = ("tune", "hotspot", "--strategy", "brute_force")
    fastest = min(recorded, key=lambda row: row["steady_time"])
    assert run_here(*everything, "--objective", "time") == 0
    assert best_config("results/replay/hotspot.time.json") == config_of(fastest)
    assert run_here(*everything, "--max-slowdown", "5") == 0
    assert all(row["steady_time"] <= 1.05 * fastest["steady_time"] for row in stored())
    assert run_here(*everything, "--top-by", "rank") == 0
    assert len(stored()) == 7  # 3% of 221


def test_a_small_budget_does_not_crown_the_baseline():
    assert run_here("tune", "hotspot", "--strategy", "random_sample", "--budget", 3) == 0
    assert best_config("results/replay/hotspot.json") != APP.baseline
    assert not any(row["confirmed"] for row in stored())


def test_a_seed_repeats_the_search():
    results = []
    for seed in (1, 1, 2):
        assert run_here("tune", "hotspot", "--budget", 8, "--seed", seed, "--top", 1000) == 0
        results.append(stored())
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], "there is no app 'nothing'"),
        (["hotspot", "--set", "rows=64"], "any other needs a GPU"),
        (["hotspot", "--input", "a", "--input", "b"], "cannot read a"),
        (["hotspot", "--set", "rows=many"], "rows must be a whole number"),
        (["hotspot", "--set", "colour=red"], "there is no setting 'colour'"),
        (["hotspot", "--gr-clocks", "1200"], "needs a GPU"),
        (["hotspot", "--gr-clocks", "fast"], "--gr-clocks takes"),
        (["hotspot", "--strategy", "luck"], "there is no strategy 'luck'"),
        (["hotspot", "--objective", "beauty"], "--objective must be"),
        (["hotspot", "--top", "nan"], "--top must be"),
        (["hotspot", "--live", "--replay"], "--live cannot go with"),
        (["hotspot", "--prior", RECORDING], "give the answer away"),
        (["hotspot", "--prior", "absent.json"], "is not a file"),
        (["--space", "absent.json"], "absent.json"),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(arguments, message, capsys):
    assert run_here("tune", *arguments) == 2
    errors = capsys.readouterr().err
    assert message in errors and "Traceback" not in errors
    assert not Path("results").exists()


@pytest.mark.skipif(driver.driver_installed(), reason="needs a machine without an NVIDIA driver")
@pytest.mark.parametrize("debug", [[], ["--debug"]])
def test_live_never_falls_back_to_replay(debug, capsys):
    assert run_here("tune", "hotspot", "--live", *debug) == 1
    errors = capsys.readouterr().err
    assert "no NVIDIA driver" in errors and ("Traceback" in errors) == bool(debug)
    assert not Path("results").exists()


def test_a_recording_of_other_kernels_is_refused():
    changed = replace(APP, parameters=(replace(APP.parameters[0], values=(0, 1)), *APP.parameters[1:]))
    with pytest.raises(TunediniaError, match="changed since it was recorded"):
        read_recording(changed, "")


def test_every_public_space_can_be_searched(outside_data):
    spaces = sorted((outside_data / "spaces").glob("*.json.gz"))
    for space in spaces:
        assert run_here("tune", "--space", space, "--budget", 5, "--out", space.name) == 0
    assert len(list(Path().glob("*/*.h"))) == len(spaces) > 0


def test_the_script_works_from_its_own_folder(tmp_path):
    command = ["./run_tuner.sh", "hotspot", "--replay", "--budget", "5", "--out", tmp_path / "with space"]
    done = subprocess.run(command, cwd=ROOT / "tuning/scripts", env=with_this_python(), capture_output=True, text=True)
    assert done.returncode == 0 and "Installing" not in done.stderr, done.stderr
    assert (tmp_path / "with space/hotspot.h").is_file()


def with_this_python():
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def test_an_early_stage_s_recording_does_not_export_its_baseline():
    app = load_app("leukocyte")
    path = recording_path(shipped_folder(app), app, app.stages[0])
    assert run_here("export", path, "--out", "exported") == 0
    best = min(read_recording(app, app.stages[0]).rows, key=lambda row: row["energy"])
    assert best_config("exported/leukocyte_imgvf.json").items() <= best.items()


def test_an_ascii_terminal_is_no_obstacle():
    command = [sys.executable, "-m", "tunedinia_power.tune", "hotspot", "--replay", "--budget", "3"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True)
    assert done.returncode == 0 and b"leanest" in done.stdout, done.stderr


def test_the_counts_of_a_staged_app_add_up(capsys):
    assert run_here("tune", "leukocyte", "--budget", 30) == 0
    summary = re.search(r"Of (\d+) configurations, (\d+) were looked up, 0 failed and (\d+)", capsys.readouterr().out)
    space, tried, pruned = map(int, summary.groups())
    # The three stages of the recording share one configuration.
    assert space == 221 + 221 + 72 - 2 == tried + pruned
