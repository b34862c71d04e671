"""Several sizes in one go, on a fake GPU where the best configuration depends on the size."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.engine import toy
from tests.engine.fake_cli import run_here
from tests.fakes import Load
from tests.workloads.cases import kernel_machine
from tunedinia_power import autotune, best_config
from tunedinia_power.api import names, run, sizes
from tunedinia_power.apps import registry
from tunedinia_power.apps.contract import Parameter
from tunedinia_power.cli import app_batch
from tunedinia_power.cli.launcher import command as write_launcher
from tunedinia_power.engine import preflight, supervisor
from tunedinia_power.engine.request import Job
from tunedinia_power.engine.session import run_session
from tunedinia_power.store.results import read_results

BLOCKS = [32, 64, 128, 256, 512, 1024]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module, name in ((names, "_claims"), (sizes, "_calls")):
        monkeypatch.setattr(module, name, {})
    for module in (run, app_batch):
        monkeypatch.setattr(module, "report_on_folder", lambda *_, **__: None)


def seconds(block, count, per_thread=4):
    """Least with 4 per thread, and a block of count / 16."""
    return 0.01 * (1 + 0.1 * abs(math.log2(16 * block / count)) + 0.1 * abs(math.log2(per_thread / 4)))


def losses(path):
    return {
        (int(tuning.problem_size), guest["config"]["block_size_x"]): guest.get("loss", guest.get("unfit"))
        for tuning in read_results(path).tunings
        for guest in tuning.provenance.get("other_winners", ())
    }


@pytest.fixture
def sized_toy(monkeypatch):
    parameters = [("per_thread", (1, 2, 4, 8, 16), 1), ("block_size_x", tuple(BLOCKS), 32), ("flaw", (0,), 0)]
    app = replace(
        toy.TOY,
        parameters=tuple(Parameter(*each) for each in parameters),
        fits=lambda config, numbers, device: 4 * config["block_size_x"] < numbers.size,
        size_axes=(0,),
    )
    twice = toy.PlanDriver._twice

    def timed(driver, config, numbers, doubled, count):
        twice(driver, config | {"per_thread": 1}, numbers, doubled, count)
        return Load(seconds(config["block_size_x"], count, config["per_thread"]), 300.0, stateful=True)

    monkeypatch.setattr(toy.PlanDriver, "_twice", timed)
    for module in (registry, app_batch, preflight):
        monkeypatch.setattr(module, "load_app", lambda name: app)
    monkeypatch.setattr(supervisor, "supervise", lambda request, listen, *_: run_session(Job(request, "run"), listen))
    with toy.toy_machine(app=app):
        yield


def test_a_list_of_sizes_gives_each_its_winner_and_a_table(sized_toy, capsys):
    assert run_here("tune", "toy", "--live", "--budget", 29, "--set", "count=4096, 2048,1024") == 0
    results = read_results("results/toy.json")
    tried = {int(each.problem_size): each.provenance["configurations"]["tried"] for each in results.tunings}
    assert max(tried[1024], tried[2048]) <= tried[4096] / 2
    for count in tried:
        assert best_config("results/toy.json", problem_size=count) == dict(
            per_thread=4, block_size_x=count // 16, flaw=0
        )
    found = losses("results/toy.json")
    assert found.pop((1024, 256)) == "it is no valid configuration here" and len(found) == 5
    assert found == pytest.approx(
        {(count, block): seconds(block, count) / 0.01 - 1 for count, block in found}, abs=0.015
    )
    assert "#define block_size_x 128" in Path("results/toy.h").read_text()
    assert all(tuning.provenance["size_axes"] == [0] for tuning in results.tunings)
    printed = capsys.readouterr().out
    assert "3 of them keep every size within the band" in printed and "With #2 alone, the worst size loses" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--live", "--set", "count=4,096"), "commas separate sizes"),
        (("--live", "--set", "count=512,"), "must be a whole number"),
        (("--live", "--set", "count=512,1024", "--set", "start=1,2,3"), "go in step"),
        (("--replay", "--set", "count=512,1024"), "only the recorded size"),
        (("--live", "--device", "all", "--set", "count=512,1024"), "one board"),
    ],
)
def test_a_bad_list_is_refused_before_any_work(sized_toy, capsys, arguments, message):
    assert run_here("tune", "toy", *arguments) == 2
    assert message in capsys.readouterr().err and not Path("results").exists()


def tune_kernel_at(count, **options):
    source = 'extern "C" __global__ void k(float* x, int n) {}'
    Path("k.cu").write_text(source)
    arguments = [np.zeros(count, np.float32), np.int32(count)]
    parameters = {"block_size_x": BLOCKS, "tile": [4]}
    options = {"lang": "NVCUDA", "isolate": False, "quiet": True, "grid_div_x": ["block_size_x", "tile"], **options}
    return autotune("k", "k.cu", count, arguments, parameters, **options)[1]["best_config"]["block_size_x"]


@pytest.fixture
def sized_kernel():
    with kernel_machine() as machine:
        machine.driver.kernels["k"] = lambda launch: Load(seconds(launch.block[0], launch.array(0).size), 300.0)
        yield


def test_calls_at_several_sizes_measure_each_other_s_winners_and_can_be_launched(sized_kernel):
    for count in (1024, 4096):
        assert tune_kernel_at(count, smem_args={"size": lambda p: 8 * p["block_size_x"]}) == count // 16
    assert losses("results/k.json") == pytest.approx({(1024, 256): 0.2, (4096, 64): 0.2}, abs=0.015)
    assert best_config("results/k.json", problem_size=900) == {"block_size_x": 64, "tile": 4}
    assert "#define block_size_x 256" in Path("results/k.h").read_text()
    assert [len(each.provenance["launch"]["shapes"]) for each in read_results("results/k.json").tunings] == [2, 2]
    write_launcher(Path("k.cu"), Path("results/k.json"), Path("out"))
    header = Path("out/tuned/k.hpp").read_text()
    assert "{64, 1, 1}, {256, 1, 1}, 512}" in header and "{256, 1, 1}, {1024, 1, 1}, 2048}" in header


def test_a_later_winner_that_is_better_at_an_earlier_size_takes_its_place(sized_kernel):
    assert tune_kernel_at(4096, strategy="brute_force", budget=1) < 128
    assert tune_kernel_at(2048, strategy="brute_force") == 128
    assert best_config("results/k.json", problem_size=4096)["block_size_x"] == 128


@pytest.mark.parametrize(("count", "true_loss", "is_paired"), [(1024, 0.1, True), (16384, 0.5, False)])
def test_only_a_plain_loser_is_spared_the_paired_rounds(sized_kernel, count, true_loss, is_paired):
    tune_kernel_at(512)
    tune_kernel_at(count)
    for tuning in read_results("results/k.json").tunings:
        (guest,) = tuning.provenance["other_winners"]
        assert guest["low"] < true_loss < guest["high"]
        assert (guest["high"] - guest["low"] < 0.04) == is_paired
