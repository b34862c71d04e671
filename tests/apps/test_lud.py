from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tests.apps.support import ON_CPU_AND_GPU, executor_for, load_problem, solve
from tunedinia_power.apps.lud.app import APP
from tunedinia_power.apps.lud.problem import Matrix, residual
from tunedinia_power.errors import InputError
from tunedinia_power.gpu.limits import H100
from tunedinia_power.gpu.plan import Launch, execute

PANELS = APP.baseline | dict(
    structure=1, panel_width=32, strip_width=32, block_size_x=8, block_size_y=8, rows_per_thread=8, cols_per_thread=4
)
LOOK_AHEAD = PANELS | dict(structure=3, panels_per_pass=2)
ONE_LAUNCH = APP.baseline | dict(structure=4, panel_width=64, rows_per_thread=4, cols_per_thread=4, handoffs=2)
EACH_STRUCTURE = pytest.mark.parametrize(
    "config", [APP.baseline, LOOK_AHEAD, ONE_LAUNCH], ids=["small tiles", "look-ahead", "one launch"]
)


def random_matrix(n):
    """Elimination without pivoting is unstable on it, so any change in the order of operations shows."""
    return Matrix(np.random.default_rng(n).uniform(-1, 1, (n, n)).astype(np.float32))


def product(factors):
    return (np.tril(factors, -1) + np.eye(len(factors))) @ np.triu(factors)


@ON_CPU_AND_GPU
@EACH_STRUCTURE
def test_matches_rodinia(where, outside_data, config):
    folder = outside_data / "rodinia" / "lud"
    generated, stored = load_problem(APP, n=128), np.load(folder / "generated_128.npz")
    np.testing.assert_array_equal(generated.values, stored["A"])
    for solution in (solve(where, APP, config, generated), APP.reference(generated)):
        assert np.abs(solution["LU"] - stored["LU"]).max() <= 2e-3
    for name in ("64.dat", "64.npz"):
        matrix = load_problem(APP, folder / name)
        solution = solve(where, APP, config, matrix)
        assert np.abs(product(solution["LU"]) - np.load(folder / "64.npz")["A"]).max() <= 1e-4
        assert "within Rodinia's" in APP.describe(matrix, solution)


@EACH_STRUCTURE
@pytest.mark.parametrize("n", [1, 2, 17, 32, 65, 128, 129])
def test_any_size(config, n):
    matrix = load_problem(APP, n=n, matrix="dominant")
    np.testing.assert_allclose(product(solve("cpu", APP, config, matrix)["LU"]), matrix.values, rtol=1e-5)


@pytest.mark.parametrize(("where", "n"), [("cpu", 131), pytest.param("gpu", 3001, marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    "config", [PANELS | dict(panels_per_pass=2), LOOK_AHEAD, ONE_LAUNCH], ids=["delayed", "look-ahead", "one launch"]
)
def test_configurations_agree_to_the_bit(where, n, config):
    matrix = random_matrix(n)
    np.testing.assert_array_equal(*(solve(where, APP, each, matrix)["LU"] for each in (config, APP.baseline)))


def test_an_update_beside_a_panel_may_as_well_come_before_it():
    matrix = random_matrix(270)
    plan = APP.plan(LOOK_AHEAD, matrix, H100)
    steps = list(plan.steps)
    beside = [at for at, step in enumerate(steps) if getattr(step, "kernel", "") == "lud_update" and step.arguments[-1]]
    assert len(beside) > 3
    for at in beside:
        assert isinstance(steps[at - 1], Launch) and steps[at - 1].kernel == "gaussian_panel"
        steps[at - 1], steps[at] = steps[at], steps[at - 1]
    in_order, swapped = (
        execute(executor_for("cpu", APP, LOOK_AHEAD, matrix), each)["LU"]
        for each in (plan, replace(plan, steps=tuple(steps)))
    )
    assert np.isfinite(in_order).all() and np.array_equal(in_order, swapped)


@pytest.mark.parametrize(
    "solver",
    [APP.reference, partial(solve, "cpu", APP, LOOK_AHEAD), partial(solve, "cpu", APP, ONE_LAUNCH)],
    ids=["reference", "panels", "one launch"],
)
def test_failing_pivots_are_reported_but_the_last_may_be_zero(solver):
    for rows, message in [
        ([[0, 1], [1, 0]], "row 1 of 2 is zero"),
        ([[1, 2, 3], [2, 4, 5], [1, 1, 1]], "row 2 of 3 is zero"),
        ([[1e-40, 1], [1, 1]], "row 1 of 2 vanishes"),
        ([[1e38, 3e38], [3e38, 1e38]], "overflows float32"),
    ]:
        with pytest.raises(InputError, match=message):
            solver(Matrix(np.float32(rows)))
    assert solver(Matrix(np.float32([[1, 2], [2, 4]])))["LU"].tolist() == [[1, 2], [2, 0]]


def test_factors_that_miss_the_matrix_get_a_warning():
    matrix = Matrix(np.float32([[1e-20, 1], [1, 3]]))
    solution = solve("cpu", APP, APP.baseline, matrix)
    assert residual(matrix, solution) == 3
    assert "beyond Rodinia's" in (text := APP.describe(matrix, solution)) and "exchanges rows" in text


def test_tuning_a_file_names_its_zero_pivot(tmp_path):
    (tmp_path / "a.dat").write_text("2\n0 1\n1 0\n")
    with pytest.raises(InputError, match=r"a\.dat: the pivot in row 1"):
        APP.small_problem(load_problem(APP, tmp_path / "a.dat"))


def test_reads_and_writes_by_rows(tmp_path):
    (tmp_path / "a.dat").write_text("2\n2 1\n1 3\n")
    matrix = load_problem(APP, tmp_path / "a.dat")
    APP.write(tmp_path / "out", matrix, APP.reference(matrix))
    assert (tmp_path / "out").read_text() == "2.000000 1.000000 \n0.500000 2.500000 \n"


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("0.5 1\n1 2\n", {}, "must begin with the number of rows"),
        ("2\n1 0\n0\n", {}, "4 numbers must follow, but 3 do"),
        ("1\n2\n", {"n": 4}, "has n=1, not n=4"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, settings, message):
    (tmp_path / "a.dat").write_text(text)
    with pytest.raises(InputError, match=message):
        load_problem(APP, tmp_path / "a.dat", **settings)


def test_an_oblong_array_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", A=np.ones((2, 3)))
    with pytest.raises(InputError, match="must be square"):
        load_problem(APP, tmp_path / "a.npz")
