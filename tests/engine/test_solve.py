import pytest

from tests.engine.toy import LEANEST, TOY, UNCOMPILABLE, WRONG, toy_machine
from tunedinia_power import store_results
from tunedinia_power.engine.solve import solve
from tunedinia_power.gpu.device import find_device

FLAWED = {"per_thread": 2, "block_size_x": 64}


def solve_with(path, config=None, source=TOY.source):
    if config:
        rows, env = [config | {"energy": 1.0}], {"device_name": "NVIDIA H100 80GB HBM3"}
        tune_params = {name: TOY.tune_params[name] for name in config}
        store_results(path, "toy", source, tune_params, 77, rows, env, objective="energy")
    notes, numbers = [], TOY.small_problem(None)
    with toy_machine():
        solution = solve(TOY, numbers, None, path, find_device(), notes.append)
    assert solution.arrays["doubled"].tolist() == (2 * numbers).tolist()
    return solution.config, " ".join(notes)


def test_it_uses_the_tuned_configuration(tmp_path):
    assert solve_with(tmp_path / "toy.json", LEANEST) == (LEANEST, "")


def test_results_of_earlier_kernels_still_serve_with_a_note(tmp_path):
    used, notes = solve_with(tmp_path / "toy.json", {"per_thread": 4, "block_size_x": 64}, "void other() {}")
    assert used == LEANEST and "tuned for other kernels" in notes


def test_with_no_results_it_uses_the_baseline(tmp_path):
    assert solve_with(tmp_path / "toy.json") == (TOY.baseline, "")


@pytest.mark.parametrize(
    ("config", "source", "reason"),
    [
        (LEANEST | {"per_thread": 3}, TOY.source, "does not fit"),
        (FLAWED | {"flaw": WRONG}, TOY.source, "is wrong"),
        (FLAWED | {"flaw": UNCOMPILABLE}, TOY.source, "does not compile"),
    ],
    ids=["unknown value", "wrong", "uncompilable"],
)
def test_an_unusable_configuration_is_passed_over_with_its_reason(tmp_path, config, source, reason):
    used, notes = solve_with(tmp_path / "toy.json", config, source)
    assert used == TOY.baseline and reason in notes
