import numpy as np
import pytest

from tests.apps.support import ON_CPU_AND_GPU, check_altered_kernels, load_problem, solve
from tunedinia_power.apps.pathfinder.app import APP
from tunedinia_power.errors import InputError, WrongAnswerError

WIDE = APP.baseline | dict(block_size=128, cols_per_load=4, loads_per_row=2, prefetch_rows=2, trim_halo=1)
IN_BLOCKS = WIDE | dict(exchange=1, fused_rows=32, overlap_launches=1)
LONE_WARPS = WIDE | dict(exchange=2, fused_rows=8, load_hint=1)
EACH_EXCHANGE = pytest.mark.parametrize(
    "config", [APP.baseline, IN_BLOCKS, LONE_WARPS], ids=["shared", "blocks", "lone"]
)


def stored(tmp_path, wall):
    np.savez(tmp_path / "wall.npz", wall=wall)
    return tmp_path / "wall.npz"


@ON_CPU_AND_GPU
@EACH_EXCHANGE
def test_matches_rodinia(where, config, outside_data):
    path = outside_data / "rodinia" / "pathfinder" / "100x1000.npz"
    wall, right = load_problem(APP, path), np.load(path)
    assert np.array_equal(load_problem(APP, rows=100, cols=1000).weights, right["wall"])
    assert np.array_equal(APP.reference(wall)["result"], right["result"])
    assert np.array_equal(solve(where, APP, config, wall)["result"], right["result"])


@EACH_EXCHANGE
@pytest.mark.parametrize(("rows", "cols"), [(1, 1), (1, 300), (70, 1), (2, 3), (33, 961), (34, 960), (9, 2050)])
def test_any_size(config, rows, cols):
    wall = load_problem(APP, rows=rows, cols=cols)
    assert np.array_equal(solve("cpu", APP, config, wall)["result"], APP.reference(wall)["result"])


def test_the_check_notices_a_halo_that_is_trimmed_a_row_early():
    with pytest.raises(WrongAnswerError):
        check_altered_kernels(
            APP, IN_BLOCKS, APP.small_problem(None), "rows - from_kept", "rows - from_kept - !!from_kept"
        )


def test_writes_rodinia_s_format(tmp_path):
    wall = load_problem(APP, stored(tmp_path, [[5.0, 1.0, 7.0, 9.0], [1.0, 2.0, -3.0, 4.0]]))
    APP.write(tmp_path / "out.txt", wall, APP.reference(wall))
    assert (tmp_path / "out.txt").read_text() == "2 3 -2 11 \n"


@pytest.mark.parametrize("extreme", [2**31 - 1, -(2**31)])
def test_sums_may_reach_the_ends_of_int32_but_not_pass_them(tmp_path, extreme):
    wall = load_problem(APP, stored(tmp_path, [[extreme] * 3, [0] * 3]))
    assert solve("cpu", APP, IN_BLOCKS, wall)["result"].tolist() == [extreme] * 3
    with pytest.raises(InputError, match=r"by row 1, .* int32"):
        load_problem(APP, stored(tmp_path, [[extreme] * 3, [np.sign(extreme)] * 3]))
