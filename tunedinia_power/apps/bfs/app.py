"""bfs as an App."""

from pathlib import Path

import numpy as np

from tunedinia_power.apps.bfs import files, space
from tunedinia_power.apps.bfs.problem import MOST_ITEMS, PIECE_EDGES, Graph, small_problem
from tunedinia_power.apps.bfs.reference import search
from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import (
    Argument,
    Buffer,
    Input,
    Launch,
    Plan,
    Repeat,
    Step,
    View,
    ceil_div,
    round_up,
)
from tunedinia_power.gpu.tolerance import EXACT

_CONTROL_WORDS = 16
_HELPER_THREADS = 256
_PACK_BYTES = 16
_MOST_PHASES_PER_LEVEL = 4
_LEAST_NODES_PER_THREAD = 4  # A small graph gets a small grid, whose barriers are cheaper.


def inputs(graph: Graph) -> Arrays:
    arrays: Arrays = {}
    for way, edges in ({"out": graph} if graph.undirected else {"out": graph, "in": graph.transposed}).items():
        arrays[f"{way}_offsets"] = edges.offsets
        arrays[f"{way}_neighbours"] = edges.neighbours if edges.edges else np.zeros(1, np.int32)
    return arrays


def _adjacency(way: str) -> tuple[Input, Input]:
    return Input(f"{way}_offsets"), Input(f"{way}_neighbours")


def _mask_steps(config: Config, graph: Graph, levels: Buffer) -> tuple[Step, ...]:
    masks = tuple(Buffer(name, "uint8", graph.nodes) for name in ("frontier", "found", "seen"))
    running = Buffer("running", "int32", 1)
    grid, block = (ceil_div(graph.nodes, config["block_size_x"]),), (config["block_size_x"],)
    label = Launch("bfs_label", grid, block, (levels, *masks, graph.nodes, running, *_adjacency("out")))
    promote = Launch("bfs_promote", grid, block, (*masks, graph.nodes, running))
    reset = Launch("bfs_reset_masks", grid, block, (levels, *masks, graph.nodes, graph.source))
    return reset, Repeat((label, promote), running, at_most=graph.nodes)


def _queue_steps(config: Config, graph: Graph, levels: Buffer, device: DeviceLimits) -> tuple[Step, ...]:
    control = Buffer("control", "int32", _CONTROL_WORDS)
    visited = Buffer("visited", "uint32", 2 * ceil_div(graph.nodes, 32))
    narrow = config["byte_levels"]
    level_bytes = Buffer("level_bytes", "uint8", round_up(graph.nodes if narrow else 1, _PACK_BYTES))
    state = (levels, level_bytes, visited, Buffer("queue", "uint32", graph.nodes), control, graph.nodes)
    # A hub's last piece may be short, but never outnumbers its full ones. A piece is two words.
    most_pieces = 2 * (graph.edges // PIECE_EDGES) + 1
    pieces = Buffer("pieces", "uint32", 2 * most_pieces)
    adjacencies = (*_adjacency("out"), *_adjacency("out" if graph.undirected else "in"))

    threads = config["block_size_x"]
    blocks = min(config["blocks_per_sm"] * device.sm_count, ceil_div(graph.nodes, _LEAST_NODES_PER_THREAD * threads))
    persistent = config["traversal"] == space.QUEUE_PERSISTENT
    arguments = (*state, pieces, *adjacencies, config["bottom_up_ratio"], config["mark_ratio"])
    phases = Launch("bfs_search", (blocks,), (threads,), arguments, cooperative=persistent)
    most_phases = min(_MOST_PHASES_PER_LEVEL * graph.nodes, MOST_ITEMS)
    steps = (
        _in_packs("bfs_reset", graph.nodes * (1 if narrow else 4), *state, graph.source),
        phases if persistent else Repeat((phases,), control, at_most=most_phases),
    )
    return (*steps, _in_packs("bfs_widen", 4 * graph.nodes, levels, level_bytes, graph.nodes)) if narrow else steps


def _in_packs(kernel: str, written_bytes: int, *arguments: Argument) -> Launch:
    return Launch(kernel, (ceil_div(written_bytes, _PACK_BYTES * _HELPER_THREADS),), (_HELPER_THREADS,), arguments)


def plan(config: Config, graph: Graph, device: DeviceLimits) -> Plan:
    levels = Buffer("levels", "int32", round_up(graph.nodes, 4))
    masks = config["traversal"] == space.MASKS
    steps = _mask_steps(config, graph, levels) if masks else _queue_steps(config, graph, levels, device)
    return Plan(steps, {"cost": View(levels, (graph.nodes,))})


def cost(config: Config, graph: Graph) -> Cost:
    # Top-down reads every edge. Bottom-up can get by with the one that leads to each node.
    edges_read = min(graph.edges, graph.nodes) if config["bottom_up_ratio"] else graph.edges
    return Cost(memory_bytes=4 * edges_read + 8 * graph.nodes, flop=0)


def describe(graph: Graph, solution: Arrays) -> str:
    levels = solution["cost"]
    return (
        f"{graph.nodes:,} nodes and {graph.edges:,} edges: node {graph.source} reaches "
        f"{np.count_nonzero(levels >= 0):,} nodes, the farthest at level {levels.max():,}."
    )


APP = App(
    name="bfs",
    summary="Breadth-first search: every node's distance from a source",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    families=space.FAMILIES,
    settings=(
        Setting("source", -1, "the node to start from, counted from 0; -1: a Rodinia file's, else 0", minimum=-1),
        Setting(
            "nodes", 8_000_000, "nodes to generate, or in an edge list whose last nodes have no edges", sizing=True
        ),
        Setting("graph", "random", "the shape to generate", choices=("random", "skewed", "deep")),
        Setting("links", 3, "generated links from each node", minimum=0, sizing=True),
        Setting("depth", 1000, "the least depth of a deep graph"),
        seed_setting("the generated links"),
        Setting(
            "direction",
            "auto",
            "undirected adds the reverse of every link; auto does so for generated graphs only",
            choices=("auto", "directed", "undirected"),
        ),
        Setting("format", "auto", "the input file's format", choices=("auto", *files.READERS)),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda graph: (graph.nodes, graph.edges),
    constants=lambda _: {"PIECE_EDGES": PIECE_EDGES, "CONTROL_WORDS": _CONTROL_WORDS},
    inputs=inputs,
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=search,
    tolerances=lambda _: {"cost": EXACT},
    reference=search,
    write=files.write,
    describe=describe,
)
