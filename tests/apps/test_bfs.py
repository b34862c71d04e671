from dataclasses import replace

import numpy as np
import pytest

from tests.apps.support import ON_CPU_AND_GPU, executor_for, load_problem, solve
from tests.emulator.executor import CpuExecutor
from tunedinia_power.apps.bfs.app import APP
from tunedinia_power.apps.bfs.problem import PIECE_EDGES, from_links
from tunedinia_power.apps.verify import check_outputs
from tunedinia_power.errors import DeviceFaultError, WrongAnswerError
from tunedinia_power.gpu.plan import execute

LAUNCHES = APP.baseline | dict(traversal=1, bottom_up_ratio=16, test_first=1)
PERSISTENT = APP.baseline | dict(traversal=2, bottom_up_ratio=4, edges_in_flight=2, pool_edges=1, staged_nodes=256)
MARKING = PERSISTENT | dict(bottom_up_ratio=2, mark_ratio=256, byte_levels=1)
EACH_TRAVERSAL = pytest.mark.parametrize(
    "config", [APP.baseline, LAUNCHES, PERSISTENT, MARKING], ids=["masks", "launches", "persistent", "marking"]
)


def directed(nodes, tails, heads, source=0):
    return from_links(nodes, np.array(tails, int), np.array(heads, int), source, undirected=False)


def levels_by_hand(graph):
    levels, queue = {graph.source: 0}, [graph.source]
    for node in queue:
        for neighbour in graph.neighbours[graph.offsets[node] : graph.offsets[node + 1]].tolist():
            if neighbour not in levels:
                levels[neighbour] = levels[node] + 1
                queue.append(neighbour)
    return [levels.get(node, -1) for node in range(graph.nodes)]


@ON_CPU_AND_GPU
@EACH_TRAVERSAL
@pytest.mark.parametrize("name", ["graph4096", "directed1500"])
def test_matches_rodinia_on_its_files(where, config, name, outside_data, tmp_path):
    folder = outside_data / "rodinia" / "bfs"
    graph = load_problem(APP, folder / f"{name}.txt")
    for solution in (solve(where, APP, config, graph), APP.reference(graph)):
        APP.write(tmp_path / "result.txt", graph, solution)
        assert (tmp_path / "result.txt").read_bytes() == (folder / f"{name}.result.txt").read_bytes()


@EACH_TRAVERSAL
@pytest.mark.parametrize("shape", ["random", "skewed", "deep"])
@pytest.mark.parametrize("direction", ["directed", "undirected"])
def test_generated_graphs(config, shape, direction):
    graph = load_problem(APP, graph=shape, direction=direction, nodes=7001, depth=20, source=5)
    right = levels_by_hand(graph)
    assert APP.reference(graph)["cost"].tolist() == right
    assert solve("cpu", APP, config, graph)["cost"].tolist() == right


@pytest.mark.gpu
@pytest.mark.parametrize("shape", ["random", "skewed", "deep"])
@pytest.mark.parametrize("direction", ["directed", "undirected"])
def test_generated_graphs_that_fill_the_gpu(shape, direction):
    graph = load_problem(APP, graph=shape, direction=direction, nodes=300_007, source=5)
    right = APP.reference(graph)
    for config in (LAUNCHES, PERSISTENT, MARKING):
        executor = executor_for("gpu", APP, config, graph)
        for _ in range(3):
            check_outputs(APP.solve(executor, config, graph), right, APP.tolerances(graph))


@EACH_TRAVERSAL
@pytest.mark.parametrize(
    "graph",
    [
        directed(1, [], []),
        directed(1, [0, 0], [0, 0]),
        directed(64, [], [], source=63),
        directed(33, range(32), range(1, 33)),
        directed(33, range(32), range(1, 33), source=32),
        directed(3, [0] * 1000, [1] * 1000),
        directed(40, np.repeat(range(40), PIECE_EDGES + 1), np.repeat(range(1, 41), PIECE_EDGES + 1) % 40),
        directed(2048, [7] * 2048, range(2048), source=7),
    ],
    ids=["one node", "loops", "no edges", "path", "against a path", "repeats", "only hubs", "star"],
)
def test_odd_graphs(config, graph):
    right = levels_by_hand(graph)
    assert APP.reference(graph)["cost"].tolist() == right
    assert solve("cpu", APP, config, graph)["cost"].tolist() == right


def test_levels_beyond_a_byte_are_kept():
    graph = directed(300, range(290), range(1, 291))
    assert solve("cpu", APP, MARKING, graph)["cost"].tolist() == [*range(291), *[-1] * 9]


def test_generators_are_seeded_and_have_their_shapes():
    even, again, other = (load_problem(APP, nodes=20_000, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(even.neighbours, again.neighbours) and not np.array_equal(even.neighbours, other.neighbours)
    assert even.edges == 120_000 and (even.matrix() != even.matrix().T).nnz == 0
    assert np.diff(even.offsets).max() < 25
    assert np.diff(load_problem(APP, nodes=20_000, graph="skewed").offsets).max() > 1000
    levels = APP.reference(load_problem(APP, nodes=20_000, graph="deep", depth=500))["cost"]
    assert levels.min() == 0 and 500 <= levels.max() < 1000


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("has_parent(search.incoming,", "has_parent(search.outgoing,"),
        ("bitmap ^= phase != CLAIM;", ""),
        ("found |= hit && lane == lane_index();", ""),
        ("min(begin + PIECE_EDGES, edges.end)}", "min(begin + PIECE_EDGES - 1, edges.end)}"),
    ],
    ids=["direction ignored", "stale bitmap", "long lists cut short", "a hub's edge lost"],
)
def test_a_wrong_kernel_fails_the_check(right, wrong):
    small = APP.small_problem(None)
    assert right in APP.source
    executor = CpuExecutor(APP.source.replace(right, wrong), APP.defines(LAUNCHES, small))
    executor.upload(APP.inputs(small))
    plan = APP.plan(LAUNCHES, small, executor.device)
    # A wrong search can meet nodes again and again, until it overruns the queue or its turns.
    reset, search = plan.steps
    with pytest.raises((WrongAnswerError, DeviceFaultError)):
        outputs = execute(executor, replace(plan, steps=(reset, replace(search, at_most=50))))
        check_outputs(outputs, APP.expected(small), APP.tolerances(small))
