import gzip
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.apps.support import ON_CPU_AND_GPU, check_altered_kernels, executor_for, load_problem, solve
from tunedinia_power.apps.gaussian.app import APP
from tunedinia_power.apps.gaussian.problem import System, dominant_system
from tunedinia_power.errors import InputError, WrongAnswerError
from tunedinia_power.gpu.limits import H100
from tunedinia_power.gpu.plan import Launch, execute

PANELS = APP.baseline | dict(
    panel_width=64,
    strip_width=32,
    block_size_x=16,
    block_size_y=16,
    rows_per_thread=8,
    cols_per_thread=8,
    staged_pivots=16,
)
ONE_LAUNCH = PANELS | dict(one_launch=1, strip_width=1, rows_per_thread=4, cols_per_thread=4, handoffs=4, cell_order=1)
EACH_STRUCTURE = pytest.mark.parametrize(
    "config", [APP.baseline, PANELS, ONE_LAUNCH], ids=["plain", "panels", "one launch"]
)
SOLVERS = pytest.mark.parametrize(
    "solver",
    [
        APP.reference,
        lambda system: solve("cpu", APP, APP.baseline, system),
        lambda system: solve("cpu", APP, PANELS, system),
        lambda system: solve("cpu", APP, ONE_LAUNCH, system),
    ],
    ids=["reference", "plain", "panels", "one launch"],
)


@pytest.fixture
def rodinia(outside_data):
    return outside_data / "rodinia" / "gaussian"


def system_of(matrix, rhs=None):
    return System(np.array(matrix, np.float32), np.array(rhs or range(1, len(matrix) + 1), np.float32))


def random_system(n, seed):
    """Like Rodinia's files, on which elimination without pivoting is unstable."""
    generator = np.random.default_rng(seed)
    matrix, x = generator.integers(-10, 11, (n, n)) / 10, generator.integers(-10, 11, n) / 10
    return System(matrix.astype(np.float32), (matrix @ x).astype(np.float32), stated_solution=x.astype(np.float32))


@ON_CPU_AND_GPU
@pytest.mark.parametrize(
    ("name", "tolerance"), [("matrix4", 1e-5), ("matrix16", 1e-4), ("dominant100", 1e-5), ("generated_256", 1e-4)]
)
def test_matches_rodinia(where, rodinia, name, tolerance):
    system = load_problem(APP, n=256) if name == "generated_256" else load_problem(APP, rodinia / f"{name}.txt")
    stored = dict(np.load(rodinia / f"{name}.npz"))
    stored["U"] = np.triu(stored["U"])
    np.testing.assert_array_equal(system.matrix, stored["A"])
    for solution in (*(solve(where, APP, each, system) for each in (PANELS, ONE_LAUNCH)), APP.reference(system)):
        assert np.abs(solution["x"] - stored["x"]).max() <= tolerance
        for array in ("U", "c"):
            assert np.abs(solution[array] - stored[array]).max() <= tolerance * np.abs(stored[array]).max()
        # A multiplier times its pivot is an element of the working matrix, and as accurate as those of U.
        assert (
            np.abs((solution["M"] - stored["M"]) * stored["U"].diagonal()).max()
            <= tolerance * np.abs(stored["U"]).max()
        )


@ON_CPU_AND_GPU
def test_rodinia_s_unstable_matrix_is_solved_with_a_warning(where, rodinia):
    system = load_problem(APP, rodinia / "matrix208.txt")
    solution = solve(where, APP, PANELS, system)
    assert np.abs(solution["x"] - np.load(rodinia / "matrix208.npz")["x"]).max() <= 2e-2
    assert "few digits are right" in APP.describe(system, solution)


@EACH_STRUCTURE
@pytest.mark.parametrize("n", [1, 2, 31, 33, 64, 65, 128])
def test_any_size(config, n):
    system = dominant_system(n, seed=n)
    solution = solve("cpu", APP, config, system)
    np.testing.assert_allclose(solution["x"], np.linalg.solve(system.matrix.astype(float), system.rhs), rtol=1e-5)
    np.testing.assert_allclose((solution["M"] + np.eye(n)) @ solution["U"], system.matrix, rtol=1e-5)


@pytest.mark.parametrize(("where", "n"), [("cpu", 101), pytest.param("gpu", 1001, marks=pytest.mark.gpu)])
def test_configurations_agree_to_the_bit_on_an_unstable_matrix(where, n):
    system = random_system(n, seed=2)
    plain, panels, one_launch = (
        execute(executor_for(where, APP, config, system), APP.plan(config, system, H100))
        for config in (APP.baseline, PANELS, ONE_LAUNCH)
    )
    for name in plain:
        assert np.isfinite(plain[name]).all()
        np.testing.assert_array_equal(panels[name], plain[name])
        np.testing.assert_array_equal(one_launch[name], plain[name])


def test_the_stated_error_is_the_real_one():
    system = random_system(101, seed=2)
    solution = solve("cpu", APP, PANELS, system)
    error = np.abs(solution["x"] - np.linalg.solve(system.matrix.astype(float), system.rhs)).max()
    assert f"Estimated error: {error / np.abs(solution['x']).max():.1e}" in APP.describe(system, solution)


@SOLVERS
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0]], "row 1 of 1 is zero"),
        ([[0, 1], [1, 0]], "row 1 of 2 is zero"),
        ([[1, 2, 3], [2, 4, 5], [1, 1, 1]], "row 2 of 3 is zero"),
        ([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]], "row 3 of 3 (is zero|vanishes)"),
        ([[1e-20, 1], [1, 1]], "row 1 of 2 vanishes"),
        ([[1, 0], [0, 1e-40]], "row 2 of 2 vanishes"),
        ([[1e38, 3e38], [3e38, 1e38]], "overflows float32"),
    ],
    ids=["zero", "needs an exchange", "cancels", "singular", "tiny", "subnormal", "overflow"],
)
def test_a_failing_pivot_is_reported(solver, matrix, message):
    with pytest.raises(InputError, match=message):
        solver(system_of(matrix))


@ON_CPU_AND_GPU
def test_a_zero_pivot_in_a_later_panel_is_named(where):
    system = dominant_system(100, seed=0)
    system.matrix[70, :71] = 0
    with pytest.raises(InputError, match="row 71 of 100 is zero"):
        solve(where, APP, PANELS, system)


def test_a_weak_pivot_that_does_no_harm_is_accepted_with_a_warning(tmp_path, caplog):
    # The second pivot is what rounding leaves of 0.7 - 0.7.
    matrix = np.float32([[0.3, 0.1, 0.5], [2.1, 0.7, -0.4], [0.2, -0.9, 0.6]])
    system = System(matrix, matrix @ np.float32([1, 2, 3]), tmp_path / "system.txt")
    np.testing.assert_allclose(APP.reference(system)["x"], [1, 2, 3], rtol=1e-5)
    assert "system.txt needs a solver that pivots: in float32" in caplog.text


def test_a_stable_file_gets_no_warning_unless_its_x_is_another(tmp_path, caplog):
    (tmp_path / "system.txt").write_text("2\n2 1\n0 3\n4 6\n2 1\n")
    system = load_problem(APP, tmp_path / "system.txt")
    assert "the file's x is another" in APP.describe(system, APP.reference(system))
    assert not caplog.text


def test_a_solution_with_no_correct_digit_is_refused():
    hilbert = 1 / (1 + np.add.outer(np.arange(8), np.arange(8)))
    with pytest.raises(InputError, match=r"no correct digit.* row 8 of 8"):
        solve("cpu", APP, PANELS, system_of(hilbert))


@SOLVERS
def test_small_pivots_that_only_reflect_units_are_accepted(solver):
    system = dominant_system(5, seed=0)
    units = np.float32(2) ** np.array([-40, 0, 25, -10, 3], np.float32)
    rescaled = System(units[:, np.newaxis] * system.matrix * units, units * system.rhs)
    np.testing.assert_allclose(solver(rescaled)["x"] * units, solver(system)["x"], rtol=1e-6)


def test_a_zero_right_hand_side_gives_zero():
    system = system_of([[2, 1], [1, 2]], [0, 0])
    assert "x = [0 0]\nEstimated error: 0" in APP.describe(system, solve("cpu", APP, PANELS, system))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("int pivot = 0; pivot < staged_pivots", "int pivot = 1; pivot < staged_pivots"),
        ("await_copies();", ""),
        ("group > own_group;", "group > own_group + 1;"),
    ],
    ids=["a pivot left out", "no barrier", "unknowns left out"],
)
def test_a_wrong_kernel_fails_the_check(right, wrong):
    small = APP.small_problem(load_problem(APP, n=1))
    with pytest.raises(WrongAnswerError):
        check_altered_kernels(APP, PANELS, small, right, wrong)


def test_blocks_that_run_side_by_side_wait_for_each_other():
    system = random_system(200, seed=2)
    plan = APP.plan(ONE_LAUNCH, system, H100)
    # The emulator runs the blocks of any other launch one after another.
    steps = [replace(step, cooperative=True) if isinstance(step, Launch) else step for step in plan.steps]
    in_turn, together = (
        execute(executor_for("cpu", APP, ONE_LAUNCH, system), each)["x"]
        for each in (plan, replace(plan, steps=tuple(steps)))
    )
    assert np.isfinite(in_turn).all() and np.array_equal(in_turn, together)


def test_tuning_a_singular_file_names_the_pivot(tmp_path):
    (tmp_path / "system.txt").write_text("2\n1 1\n1 1\n1 2\n")
    with pytest.raises(InputError, match=r"system\.txt: the pivot in row 2 of 2 is zero"):
        APP.small_problem(load_problem(APP, tmp_path / "system.txt"))


def test_the_seed_decides_the_dominant_matrix():
    first, again, other = (load_problem(APP, n=9, matrix="dominant", seed=seed).matrix for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@given(
    rows=st.integers(1, 5).flatmap(
        lambda n: arrays(np.float32, (n + 2, n), elements=st.floats(width=32, allow_nan=False, allow_infinity=False))
    ),
    with_solution=st.booleans(),
    separator=st.sampled_from([" ", "\t", "\n", "\r\n\r\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_a_file_reads_back_exactly(tmp_path_factory, rows, with_solution, separator, pack):
    n, path = rows.shape[1], tmp_path_factory.getbasetemp() / "system.txt"
    numbers = [n, *rows[: n + 1 + with_solution].ravel().tolist()]
    path.write_bytes(pack(separator.join(map(str, numbers)).encode()))
    system = load_problem(APP, path)
    assert np.array_equal(system.matrix, rows[:n]) and np.array_equal(system.rhs, rows[n])
    assert np.array_equal(system.stated_solution, rows[-1]) if with_solution else system.stated_solution is None


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "holds no numbers"),
        ("0", {}, "must begin with the number of equations"),
        ("1.5 1 1", {}, "not with 1.5"),
        ("2\n1 0\n0 1\n", {}, "6 numbers must follow.* but 4 do"),
        ("1\n1 1 1 1\n", {}, "or 3 with the solution, but 4 do"),
        ("4000000000\n1 1\n", {}, "GiB of host memory"),
        ("2\n1 0\n0 nan\n1 1\n", {}, "line 3: 'nan'"),
        ("1\n2 3\n", {"n": 4}, "1 equations, not n=4"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, settings, message):
    (tmp_path / "system.txt").write_text(text)
    with pytest.raises(InputError, match=rf"system\.txt.*{message}"):
        load_problem(APP, tmp_path / "system.txt", **settings)


def test_writes_each_array_with_two_decimals(tmp_path):
    system = system_of([[2, 1], [1, 3]], [3, 4])
    APP.write(tmp_path / "out.txt", system, APP.reference(system))
    assert (tmp_path / "out.txt").read_text().split("\n\n") == [
        "Matrix m is: \n    0.00     0.00 \n    0.50     0.00 ",
        "Matrix a is: \n    2.00     1.00 \n    0.00     2.50 ",
        "Array b is: \n3.00 2.50 ",
        "The final solution is: \n1.00 1.00 ",
        "",
    ]
