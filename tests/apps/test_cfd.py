import numpy as np
import pytest

from tests.apps.support import ON_CPU_AND_GPU, check_altered_kernels, executor_for, load_problem, solve
from tunedinia_power.apps.cfd.app import APP
from tunedinia_power.apps.cfd.mesh import FAR_FIELD, WALL, generate
from tunedinia_power.apps.cfd.problem import rough_flow
from tunedinia_power.errors import InputError, WrongAnswerError
from tunedinia_power.gpu.plan import Plan, View, execute

FUSED = APP.baseline | dict(renumbered=1, fused_stages=1, layout=1, threads_per_cell=2, fast_roots=1, zigzag=1)
EACH_STRUCTURE = pytest.mark.parametrize("config", [APP.baseline, FUSED], ids=["separate", "fused"])
TWO_CELLS = """2
0.2  2 .5 .5 .5   0 0 0 -.5  -1 0 -.5 0  -7 -.5 0 0
0.3  1 -.5 -.5 -.5  -1 0 0 .5  -1 0 .5 0  0 .5 0 0
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mesh").write_text(TWO_CELLS)
    return tmp_path / "mesh"


@ON_CPU_AND_GPU
@EACH_STRUCTURE
@pytest.mark.parametrize("steps", [1, 20])
def test_matches_rodinia(where, outside_data, config, steps):
    folder = outside_data / "rodinia" / "cfd"
    flow, right = load_problem(APP, folder / "box480.domn", steps=steps), np.load(folder / "box480.npz")
    for solution in (solve(where, APP, config, flow), APP.reference(flow)):
        assert np.abs(solution["out"] - right[f"steps_{steps}"]).max() <= 2e-5


@EACH_STRUCTURE
@pytest.mark.parametrize("cells", [1, 2, 31, 96, 192, 193])
def test_any_size(config, cells):
    flow = rough_flow(cells, steps=2)
    np.testing.assert_allclose(solve("cpu", APP, config, flow)["out"], APP.reference(flow)["out"], atol=2e-5)


@pytest.mark.parametrize("cells", [7, 1000, 6 * 5**3])
def test_the_generated_cells_are_closed_and_share_their_faces(cells):
    mesh = generate(cells, seed=3, shuffled=True)
    assert mesh.volumes.min() > 0.02 and np.abs(mesh.normals.sum(axis=1)).max() < 1e-6
    cell, face = np.nonzero(mesh.neighbours >= 0)
    other = mesh.neighbours[cell, face]
    back = mesh.neighbours[other] == cell[:, np.newaxis]
    assert (back.sum(axis=1) == 1).all()
    np.testing.assert_allclose(mesh.normals[other][back], -mesh.normals[cell, face], atol=1e-6)
    assert (mesh.normals[mesh.neighbours == WALL][:, 2] > 0).all() and mesh.neighbours.min() == FAR_FIELD


def test_renumbering_brings_neighbours_together():
    flow = rough_flow(5000, steps=1)
    executor = executor_for("cpu", APP, FUSED, flow)
    plan = APP.plan(FUSED, flow, executor.device)
    places = execute(executor, Plan(plan.steps, {"places": View(plan.buffers()["places"], (flow.cells,))}))["places"]
    cell, face = np.nonzero(flow.mesh.neighbours >= 0)
    other = flow.mesh.neighbours[cell, face]
    assert np.array_equal(np.sort(places), np.arange(flow.cells))
    assert np.median(np.abs(places[cell] - places[other])) < np.median(np.abs(cell - other)) / 4


def test_renumbering_leaves_out_no_cell_of_a_mesh_in_pieces():
    flow = rough_flow(1100, steps=1)
    flow.mesh.neighbours[flow.mesh.neighbours % 3 > 0] = WALL
    assert np.array_equal(*(solve("cpu", APP, FUSED | dict(renumbered=each), flow)["out"] for each in (0, 1)))


def test_a_mesh_with_one_sided_and_repeated_links_is_renumbered_too():
    flow = rough_flow(200, steps=1)
    flow.mesh.neighbours[::3, :2] = 5
    np.testing.assert_allclose(solve("cpu", APP, FUSED, flow)["out"], APP.reference(flow)["out"], atol=2e-5)


def test_the_check_notices_a_time_step_that_is_not_kept():
    right, wrong = "time_step(began,", "time_step(load_cell(field, turn.index, pitch),"
    with pytest.raises(WrongAnswerError):
        check_altered_kernels(APP, FUSED, APP.small_problem(rough_flow(1, 1)), right, wrong)


def test_text_and_arrays_give_the_same_mesh(path, tmp_path):
    table = np.loadtxt(path, skiprows=1)
    faces = table[:, 1:].reshape(2, 4, 4)
    np.savez(tmp_path / "mesh.npz", volumes=table[:, 0], neighbours=faces[..., 0], normals=faces[..., 1:])
    for mesh in (load_problem(APP, each).mesh for each in (path, tmp_path / "mesh.npz")):
        assert mesh.neighbours.tolist() == [[1, WALL, FAR_FIELD, FAR_FIELD], [0, FAR_FIELD, FAR_FIELD, WALL]]
        assert mesh.normals[0, 1].tolist() == [0, 0, 0.5] and mesh.volumes == pytest.approx([0.2, 0.3])
    np.savez(tmp_path / "mesh.npz", volumes=table[:, 0], neighbours=faces[..., 0].T, normals=faces[..., 1:])
    with pytest.raises(InputError, match=r"neighbours must be of shape \(2, 4\)"):
        load_problem(APP, tmp_path / "mesh.npz")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("2\n", "2.5\n", "must begin with the number of cells"),
        ("2\n", "3\n", "51 numbers must follow, but 34 do"),
        ("0.3 ", "0 ", "cell 2 has the volume 0,"),
        ("0.2  2", "0.2  3", "cell 1 has the neighbour 3, which is not a whole number up to 2"),
        ("-7", "1.5", "cell 1 has the neighbour 1.5"),
        ("-7 -.5", "-7 1e40", "cell 1 has the normal component 1e"),
    ],
)
def test_a_bad_file_is_refused(path, right, wrong, message):
    path.write_text(TWO_CELLS.replace(right, wrong))
    with pytest.raises(InputError, match=message):
        load_problem(APP, path)


def test_numbers_after_the_mesh_get_a_note(path, caplog):
    path.write_text(TWO_CELLS + "1 2 3\n")
    assert load_problem(APP, path).mesh.cells == 2 and "3 numbers after its 2 cells" in caplog.text


@pytest.mark.parametrize("use", [APP.reference, APP.small_problem, lambda flow: solve("cpu", APP, FUSED, flow)])
def test_a_flow_that_breaks_down_is_reported(path, use):
    path.write_text(TWO_CELLS.replace(".5", "50"))
    with pytest.raises(InputError, match=r"mesh: within \d+ steps the flow breaks down"):
        use(load_problem(APP, path))


def test_writes_rodinia_s_three_files(path, tmp_path):
    APP.write(tmp_path / "out", load_problem(APP, path), {"out": np.arange(10).reshape(5, 2) / 2})
    assert {file.name: file.read_text() for file in (tmp_path / "out").iterdir()} == {
        "density": "2 192\n0\n0.5\n",
        "momentum": "2 192\n1 2 3 \n1.5 2.5 3.5 \n",
        "density_energy": "2 192\n4\n4.5\n",
    }
