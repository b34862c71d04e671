from dataclasses import replace

import numpy as np
import pytest

from tests.apps.support import ON_CPU_AND_GPU, check_altered_kernels, load_problem, solve
from tunedinia_power.apps.hotspot3d.app import APP
from tunedinia_power.apps.hotspot3d.problem import small_problem
from tunedinia_power.apps.verify import check_outputs
from tunedinia_power.errors import InputError, WrongAnswerError
from tunedinia_power.gpu.limits import H100

MARCHING = APP.baseline | dict(cols_per_thread=4, block_size_x=16)
TILES = APP.baseline | dict(
    tiling=1, fused_steps=3, block_size_x=8, block_size_y=16, cols_per_thread=4, rows_per_thread=3, power_in_shared=1
)
RESIDENT = TILES | dict(tiling=2, one_barrier=1, local_waits=1)
EACH_TILING = pytest.mark.parametrize("config", [MARCHING, TILES, RESIDENT], ids=["marching", "tiles", "resident"])


@ON_CPU_AND_GPU
@pytest.mark.parametrize(("config", "steps", "tolerance_k"), [(TILES, 1, 3e-4), (MARCHING, 99, 1e-2)])
def test_matches_rodinia_on_its_own_files(where, outside_data, config, steps, tolerance_k):
    folder = outside_data / "rodinia" / "hotspot3D"
    stack = load_problem(APP, folder / "temp_64x8", folder / "power_64x8", steps=steps)
    right = np.load(folder / "out_64x8.npz")[f"steps_{steps}"]
    assert np.abs(solve(where, APP, config, stack)["out"] - right).max() <= tolerance_k
    assert np.abs(APP.reference(stack)["out"] - right).max() <= tolerance_k


@EACH_TILING
@pytest.mark.parametrize("size", [1, 2, 7, 32, 33, 48, 49])
def test_any_size(config, size):
    small = small_problem(load_problem(APP, size=1))
    corner = np.s_[:, :size, :size]
    stack = replace(small, temp=small.temp[corner], power=small.power[corner], steps=7)
    check_outputs(solve("cpu", APP, config, stack), APP.reference(stack), APP.tolerances(stack))


@pytest.mark.parametrize(("config", "layers"), [(TILES, 1), (APP.baseline, 101)])
def test_any_number_of_layers(config, layers):
    stack = load_problem(APP, size=9, layers=layers, steps=4)
    assert APP.fits(config, stack, H100)
    check_outputs(solve("cpu", APP, config, stack), APP.reference(stack), APP.tolerances(stack))


def test_the_finest_grid_with_the_most_layers_is_stable():
    finest, thickest = load_problem(APP, size=1100, layers=1), load_problem(APP, size=1, layers=2048)
    assert 8 * finest.lateral + 5 * thickest.vertical < 2


def test_the_check_notices_a_halo_that_is_not_passed_on():
    small = small_problem(load_problem(APP, size=1))
    with pytest.raises(WrongAnswerError):
        check_altered_kernels(APP, RESIDENT, small, "index < kept_to - halo", "index < kept_to - halo + 1")


def fields(tmp_path, count):
    for name, first in (("temp", 300), ("power", 0)):
        (tmp_path / name).write_text("".join(f"{first + index}\n" for index in range(count)))
    return tmp_path / "temp", tmp_path / "power"


@pytest.mark.parametrize("settings", [{"size": 2}, {"layers": 3}, {"size": 2, "layers": 3}])
def test_files_have_the_layer_fastest_both_ways(tmp_path, settings):
    stack = load_problem(APP, *fields(tmp_path, 12), **settings)
    assert stack.power[1].tolist() == [[1, 4], [7, 10]]
    APP.write(tmp_path / "out", stack, {"out": stack.temp})
    assert (tmp_path / "out").read_text() == "".join(f"{index}\t{300 + index}\n" for index in range(12))


def test_a_shape_that_was_assumed_is_stated(tmp_path, caplog):
    assert load_problem(APP, *fields(tmp_path, 32)).temp.shape == (8, 2, 2)
    assert "read as 2 × 2 × 8" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "layers=8"), ({"size": 5}, "size=5"), ({"size": 2, "layers": 2}, "size=2 and layers=2")],
)
def test_sizes_that_contradict_the_files_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=f"holds 12 numbers, .* {message}"):
        load_problem(APP, *fields(tmp_path, 12), **settings)


def test_a_text_file_needs_its_partner(tmp_path):
    with pytest.raises(InputError, match="temp comes alone"):
        load_problem(APP, fields(tmp_path, 8)[0])


def test_fields_as_one_archive(tmp_path):
    stack, path = load_problem(APP, size=3, layers=2), tmp_path / "fields.npz"
    np.savez(path, temp=stack.temp, power=stack.power)
    assert np.array_equal(APP.reference(load_problem(APP, path))["out"], APP.reference(stack)["out"])
    np.savez(path, temp=stack.temp.T, power=stack.power.T)
    with pytest.raises(InputError, match=r"\(layers, size, size\), not \(3, 3, 2\)"):
        load_problem(APP, path)
