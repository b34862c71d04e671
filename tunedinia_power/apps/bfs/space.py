"""bfs's tunables."""

from tunedinia_power.apps.bfs.problem import Graph
from tunedinia_power.apps.contract import Config, Family, Optimisation, Parameter, in_family
from tunedinia_power.gpu.limits import DeviceLimits

MASKS, QUEUE_LAUNCHES, QUEUE_PERSISTENT = range(3)

PARAMETERS = (
    Parameter.choice(
        "traversal", ("byte masks", "queue, a launch per level", "queue, one launch"), "how the frontier is kept"
    ),
    # CUDA allows no more than 1024.
    Parameter("block_size_x", (256, 512, 768, 1024), 512, "threads in a block"),
    Parameter("blocks_per_sm", (1, 2, 3, 4, 6), 1, "queue: resident blocks, which also caps the registers"),
    Parameter("bottom_up_ratio", (0, 2, 4, 8, 16), 0, "queue: go bottom-up when frontier × this > unvisited nodes"),
    Parameter("edges_in_flight", (1, 2, 4, 8), 1, "queue: edges that a thread loads before it looks at any"),
    Parameter.switch("pool_edges", "queue: a warp deals its nodes' edges out evenly among its threads"),
    Parameter.switch("test_first", "queue: read a node's visited bit before trying to set it atomically"),
    # 352 fills the static shared memory of a block of 1024 threads.
    Parameter(
        "staged_nodes", (32, 128, 256, 352, 512), 32, "queue: new nodes that a warp can gather before it queues them"
    ),
    Parameter.switch("stream_graph", "queue: load the graph with an evict-first hint"),
    Parameter(
        "mark_ratio",
        (0, 16, 64, 256),
        0,
        "queue: mark neighbours and sweep for them when frontier × this > nodes",
    ),
    Parameter.switch("byte_levels", "queue: keep the levels as bytes until the end"),
)

OPTIMISATIONS = (
    Optimisation("frontier queue", ("traversal",), level=QUEUE_LAUNCHES),
    Optimisation("one launch", ("traversal",), level=QUEUE_PERSISTENT),
    Optimisation("bottom-up levels", ("bottom_up_ratio",)),
    Optimisation("marked levels", ("mark_ratio",)),
    Optimisation("levels in bytes", ("byte_levels",)),
    Optimisation("pooled edges", ("pool_edges",)),
    Optimisation("edges in flight", ("edges_in_flight",)),
    Optimisation("staged nodes", ("staged_nodes",)),
    Optimisation("test before the atomic", ("test_first",)),
    Optimisation("evict-first loads", ("stream_graph",)),
    Optimisation("block shape", ("block_size_x", "blocks_per_sm"), within=("traversal",)),
)

_QUEUES = {"traversal": (QUEUE_LAUNCHES, QUEUE_PERSISTENT)}
FAMILIES: tuple[Family, ...] = (
    {each.name: (each.baseline,) for each in PARAMETERS if each.name != "block_size_x"},
    _QUEUES | {"test_first": (0,), "mark_ratio": (0,)},
    # Marking is bound by its atomics, so it is tried only with every lane kept busy.
    _QUEUES | {"test_first": (0,), "pool_edges": (1,)},
    # Testing first costs a load and saves an atomic, so it is tried only where top-down has to take the dense levels.
    _QUEUES | {"bottom_up_ratio": (0,), "mark_ratio": (0,)},
)

_LEAST_RESIDENT_THREADS = 512
_MOST_RESIDENT_THREADS = 1536
_MOST_STATIC_SHARED_BYTES = 48 * 1024


def fits(config: Config, _: Graph, device: DeviceLimits) -> bool:
    if not any(in_family(config, family) for family in FAMILIES):
        return False
    if config["traversal"] == MASKS:
        return True
    threads, blocks = config["block_size_x"], config["blocks_per_sm"]
    # Fewer threads cannot hide the scattered loads. More would have 32 registers each, and spill.
    if not _LEAST_RESIDENT_THREADS <= threads * blocks <= min(_MOST_RESIDENT_THREADS, device.threads_per_sm):
        return False
    # Each warp has its staged nodes and 32 words of the bitmap.
    shared_bytes = 4 * (threads // 32) * (config["staged_nodes"] + 32)
    reserved_bytes = device.shared_bytes_per_sm - device.shared_bytes_per_block
    return (
        shared_bytes <= _MOST_STATIC_SHARED_BYTES
        and blocks * (shared_bytes + reserved_bytes) <= device.shared_bytes_per_sm
    )
