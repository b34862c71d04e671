import numpy as np
import pytest

from tests.apps.support import ON_CPU_AND_GPU, load_problem, solve
from tunedinia_power.apps.lavamd.app import APP
from tunedinia_power.apps.lavamd.problem import Particles
from tunedinia_power.apps.verify import check_outputs
from tunedinia_power.errors import InputError

TABLE = APP.baseline | dict(summation=1, exp_table=512, particles_per_thread=4, staged_boxes=3)
TENSOR = APP.baseline | dict(summation=2, exp_table=512, block_size=96)


@pytest.mark.parametrize(
    ("where", "config"),
    [
        ("cpu", APP.baseline),
        ("cpu", TABLE),
        *(pytest.param("gpu", config, marks=pytest.mark.gpu) for config in (APP.baseline, TABLE, TENSOR)),
    ],
)
def test_matches_rodinia(where, outside_data, config):
    path = outside_data / "rodinia" / "lavaMD" / "boxes3.npz"
    particles, generated = load_problem(APP, path), load_problem(APP, boxes=3)
    assert np.array_equal(generated.r, particles.r) and np.array_equal(generated.q, particles.q)
    right = np.load(path)["f"]
    assert APP.tolerances(particles)["f"].floor(right.max()) <= 1e-9
    for solution in (solve(where, APP, config, particles), APP.reference(particles)):
        assert np.abs(solution["f"] - right).max() <= 1e-9


@pytest.mark.parametrize(("config", "boxes"), [(TABLE, 1), (TABLE, 2), (TABLE, 4), (TENSOR, 1), (TENSOR, 2)])
def test_any_size(config, boxes):
    particles = load_problem(APP, boxes=boxes, seed=1)
    check_outputs(solve("cpu", APP, config, particles), APP.reference(particles), APP.tolerances(particles))


@ON_CPU_AND_GPU
@pytest.mark.parametrize("entries", [16, 32, 128, 512])
def test_the_table_is_accurate_over_the_whole_range(where, entries):
    r, q = np.zeros((100, 4)), np.eye(100)[0]
    r[1:, 0] = np.random.default_rng(0).uniform(-1, 1, 99) * np.geomspace(1, 1200, 99)
    potentials = solve(where, APP, TABLE | dict(exp_table=entries), Particles(r, q))["f"][:, 0]
    assert (np.abs(potentials / np.exp(-r[:, 0] / 2) - 1) <= 4e-15 + 2e-16 * np.abs(r[:, 0])).all()


@pytest.mark.parametrize("config", [APP.baseline, TABLE, TENSOR], ids=["direct", "table", "tensor cores"])
def test_distant_particles_underflow_harmlessly(config):
    places = np.random.default_rng(0).uniform(-800, 800, (100, 3))
    places[:2] = [[816] * 3, [-816] * 3]  # Their exponent is the lowest that a file may hold.
    particles = Particles(np.column_stack([np.square(places).sum(axis=1) / 2, places]), np.ones(100))
    np.testing.assert_allclose(solve("cpu", APP, config, particles)["f"], [[1, 0, 0, 0]] * 100, atol=1e-8)


def test_writes_four_numbers_a_line(tmp_path):
    APP.write(tmp_path / "out", None, {"f": np.arange(8).reshape(2, 4) / 2})
    assert (tmp_path / "out").read_text().splitlines()[1] == "2.000000, 2.500000, 3.000000, 3.500000"


@pytest.mark.parametrize(
    ("r", "q", "settings", "message"),
    [
        (np.ones((100, 3)), np.ones(100), {}, r"shape \(100, 4\), not \(100, 3\)"),
        (np.ones((200, 4)), np.ones(200), {}, "200 particles, which do not fill a cube"),
        (np.ones((3, 4)), np.ones(3), {}, "3 particles, which do not fill a cube"),
        (np.ones((100, 4)), np.ones(100), {"boxes": 2}, "has boxes=1, not boxes=2"),
        (np.full((100, 4), 1e200), np.ones(100), {}, "particle 0 is out of range"),
        (np.full((100, 4), 30), np.ones(100), {}, "= 1320, and above 600 the sums can overflow"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, r, q, settings, message):
    np.savez(tmp_path / "in.npz", r=r, q=q)
    with pytest.raises(InputError, match=message):
        load_problem(APP, tmp_path / "in.npz", **settings)
