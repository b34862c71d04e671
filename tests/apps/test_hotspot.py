import numpy as np
import pytest

from tests.apps.support import ON_CPU_AND_GPU, check_altered_kernels, load_problem, solve
from tunedinia_power.apps.hotspot.app import APP
from tunedinia_power.apps.hotspot.problem import from_fields
from tunedinia_power.apps.verify import check_outputs
from tunedinia_power.errors import InputError, WrongAnswerError

TILES = APP.baseline | dict(tiling=1, fused_steps=4, block_size_x=32, block_size_y=8, rows_per_thread=4)
STRIPS = APP.baseline | dict(
    tiling=2, fused_steps=8, block_size_x=64, block_size_y=1, cols_per_thread=4, rows_per_thread=48, prefetch_rows=2
)
HEATED_ONCE = STRIPS | dict(tiling=3, prefetch_rows=4, power_in_shared=1)
EACH_TILING = pytest.mark.parametrize(
    "config", [APP.baseline, TILES, STRIPS, HEATED_ONCE], ids=["plain", "tiles", "strips", "heated once"]
)


@pytest.fixture
def rodinia(outside_data):
    return outside_data / "rodinia" / "hotspot"


@ON_CPU_AND_GPU
@pytest.mark.parametrize(("steps", "tolerance_k"), [(2, 1e-4), (60, 2e-3), (1000, 2e-3)])
def test_matches_rodinia_on_its_own_files(where, rodinia, steps, tolerance_k):
    chip = load_problem(APP, rodinia / "temp_64", rodinia / "power_64", steps=steps)
    right = np.load(rodinia / "out_64.npz")[f"steps_{steps}"].reshape(64, 64)
    assert np.abs(solve(where, APP, STRIPS, chip)["out"] - right).max() <= tolerance_k
    assert np.abs(APP.reference(chip)["out"] - right).max() <= tolerance_k


@ON_CPU_AND_GPU
def test_heating_once_a_pass_matches_rodinia_on_square_cells(where, rodinia):
    chip = load_problem(APP, rodinia / "temp_64", rodinia / "power_64", steps=1000)
    right = np.load(rodinia / "out_64.npz")["steps_1000"].reshape(64, 64)
    assert np.abs(solve(where, APP, HEATED_ONCE, chip)["out"] - right).max() <= 2e-3


@ON_CPU_AND_GPU
@EACH_TILING
def test_matches_rodinia_on_a_rough_oblong_field(where, rodinia, config):
    stored = np.load(rodinia / "rough_192x320.npz")
    chip = from_fields(stored["temp"], stored["power"], int(stored["steps"]))
    assert np.abs(solve(where, APP, config, chip)["out"] - stored["out"]).max() <= 2e-3


@EACH_TILING
@pytest.mark.parametrize(("rows", "cols"), [(1, 1), (1, 7), (5, 1), (3, 2), (49, 113), (2, 1500)])
def test_any_grid_size(config, rows, cols):
    chip = load_problem(APP, rows=rows, cols=cols, steps=17)
    check_outputs(solve("cpu", APP, config, chip), APP.reference(chip), APP.tolerances(chip))


def test_large_grids_do_not_diverge():
    out = APP.reference(load_problem(APP, rows=4, cols=4096, steps=300))["out"]
    assert out.min() > 310 and out.max() < 345


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("row - 1 - step)", "row - step)"),
        ("fmaf(vertical, north + south", "fmaf(horizontal, north + south"),
        ("row += at_edge ? 0 : direction;", "row += at_edge ? -direction : direction;"),
    ],
    ids=["power of the wrong row", "axes confused", "wrong border"],
)
def test_a_wrong_kernel_fails_the_check(right, wrong):
    small = APP.small_problem(load_problem(APP, rows=2, cols=3))
    with pytest.raises(WrongAnswerError):
        check_altered_kernels(APP, STRIPS, small, right, wrong)


def test_writes_rodinia_s_format(rodinia, tmp_path):
    out = np.load(rodinia / "out_64.npz")["steps_60"].reshape(64, 64)
    APP.write(tmp_path / "out.txt", None, {"out": out})
    assert (tmp_path / "out.txt").read_text() == (rodinia / "output_64_60steps.txt").read_text()


def fields(tmp_path, temps, powers):
    for name, count in (("temp", temps), ("power", powers)):
        (tmp_path / name).write_text("".join(f"{index}\n" for index in range(count)))
    return tmp_path / "temp", tmp_path / "power"


@pytest.mark.parametrize("settings", [{"rows": 2}, {"cols": 3}, {"rows": 2, "cols": 3}])
def test_one_side_gives_the_other(tmp_path, settings):
    assert load_problem(APP, *fields(tmp_path, 6, 6), **settings).temp.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("counts", "settings", "message"),
    [
        ((6, 6), {}, "not a square"),
        ((6, 5), {}, "6 numbers but .* holds 5"),
        ((6, 6), {"rows": 4}, "rows=4"),
        ((6, 6), {"cols": 7}, "cols=7"),
        ((6, 6), {"rows": 2, "cols": 2}, "rows=2 and cols=2"),
    ],
)
def test_sizes_that_contradict_the_files_are_refused(tmp_path, counts, settings, message):
    with pytest.raises(InputError, match=message):
        load_problem(APP, *fields(tmp_path, *counts), **settings)


def test_a_grid_beyond_host_memory_is_refused():
    with pytest.raises(InputError, match="GiB of host memory"):
        load_problem(APP, rows=10**7, cols=10**7)
