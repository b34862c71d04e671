"""kmeans's tunables, and the launch shape that follows from them."""

from tunedinia_power.apps.contract import Config, Family, Optimisation, Parameter, in_family
from tunedinia_power.apps.kmeans import layout
from tunedinia_power.apps.kmeans.problem import Clustering
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import ceil_div, round_up

DIRECT, ASYNC_COPY, BULK_COPY = range(3)
OWN_KERNEL, ALL_POINTS, MOVED_POINTS = range(3)
GLOBAL_MEMORY, SHARED_MEMORY, REGISTERS = range(3)

PARAMETERS = (
    Parameter.choice(
        "staging",
        ("direct loads", "asynchronous copies", "bulk copies"),
        "how points reach a warp; copies go through shared memory",
    ),
    Parameter.choice(
        "accumulation",
        ("second pass", "all points", "moved points"),
        "when clusters are summed: in a second pass, or while points are assigned",
    ),
    Parameter.choice("centres_in", ("global memory", "shared memory", "registers"), "where the centres are kept"),
    Parameter.switch("shared_bins", "each warp sums in shared memory, rather than by global atomics"),
    # From k on, one pass does all clusters.
    Parameter("clusters_at_once", (1, 2, 4, 8), 1, "the most distances that one pass over a point's features works on"),
    # A warp's tile must divide what the points are padded to.
    Parameter("points_per_thread", (1, 2, 4, 8), 1, "points that share each load of a centre"),
    Parameter("members_at_once", (1, 2, 4), 1, "points of a cluster that are loaded together to be summed"),
    Parameter("stages", (1, 2, 3), 1, "staging: tiles that each warp holds in shared memory"),
    Parameter("block_size", (32, 64, 128, 256, 512, 1024), 256, "threads in a block"),
    Parameter("warps_per_sm", (0, 4, 6, 8, 12, 16, 20, 32), 0, "warps that share the tiles; 0: a warp for each tile"),
)

OPTIMISATIONS = (
    Optimisation("clusters at once", ("clusters_at_once",), within=("accumulation",)),
    Optimisation("sums while assigning", ("accumulation",), level=ALL_POINTS),
    Optimisation("only moved points summed", ("accumulation",), level=MOVED_POINTS),
    Optimisation("centres in shared memory", ("centres_in",), level=SHARED_MEMORY),
    Optimisation("centres in registers", ("centres_in",), level=REGISTERS),
    Optimisation("shared bins", ("shared_bins",)),
    Optimisation("asynchronous copies", ("staging",), level=ASYNC_COPY),
    Optimisation("bulk copies", ("staging",), level=BULK_COPY),
    Optimisation("several stages", ("stages",)),
    Optimisation("points per thread", ("points_per_thread",)),
    Optimisation("members at once", ("members_at_once",)),
    Optimisation("launch shape", ("block_size", "warps_per_sm"), within=("staging", "accumulation", "centres_in")),
)

_MOST_CENTRE_REGISTERS = 180
_MOST_UNROLLED_MEMBERS = 16  # More are slow to compile.

_FUSED: Family = {"accumulation": (ALL_POINTS, MOVED_POINTS), "clusters_at_once": (4, 8)}
_STAGED: Family = {**_FUSED, "staging": (ASYNC_COPY, BULK_COPY)}
# Direct loads stay within a panel of 128 points.
_UNSTAGED: Family = {"staging": (DIRECT,), "stages": (1,), "points_per_thread": (1, 2, 4)}
_ALL_IN_GLOBAL_MEMORY: Family = {"centres_in": (GLOBAL_MEMORY,), "shared_bins": (0,), "warps_per_sm": (0,)}
FAMILIES: tuple[Family, ...] = (
    {**_UNSTAGED, **_ALL_IN_GLOBAL_MEMORY, "accumulation": (OWN_KERNEL,)},
    {**_UNSTAGED, **_ALL_IN_GLOBAL_MEMORY, **_FUSED},
    # Without staging, only other warps hide a warp's loads.
    {**_UNSTAGED, **_FUSED, "centres_in": (SHARED_MEMORY,), "warps_per_sm": (0, 12, 16, 20, 32)},
    {**_STAGED, "centres_in": (SHARED_MEMORY,), "warps_per_sm": (4, 6, 8, 12, 16, 20, 32)},
    # Up to 8 warps have 255 registers a thread, of which the centres leave few for points.
    {
        **_STAGED,
        "centres_in": (REGISTERS,),
        "warps_per_sm": (4, 6, 8),
        "shared_bins": (1,),
        "points_per_thread": (1, 2, 4),
    },
)


def blocks(config: Config, problem: Clustering, device: DeviceLimits) -> int:
    covering = ceil_div(problem.n, config["block_size"] * config["points_per_thread"])
    return min(covering, _blocks_per_sm(config) * device.sm_count or covering)


def _blocks_per_sm(config: Config) -> int:
    return 32 * config["warps_per_sm"] // config["block_size"]


def shared_bytes(config: Config, problem: Clustering) -> int:
    """The parts that shape.cuh lays out."""
    warps = config["block_size"] // 32
    tile_bytes = 4 * 32 * config["points_per_thread"] * layout.row_pitch(problem.d)
    tiles = warps * config["stages"] * tile_bytes if config["staging"] != DIRECT else 0
    centres = 4 * problem.k * layout.centre_pitch(problem.d) if config["centres_in"] == SHARED_MEMORY else 0
    bins = 8 * warps * layout.bin_values(problem) if config["shared_bins"] else 0
    barriers = 8 * warps * config["stages"] if config["staging"] == BULK_COPY else 0
    return tiles + centres + bins + barriers + 4 * warps


def _repeats_a_grouping(clusters_at_once: int, k: int) -> bool:
    """Whether the next larger value makes the same groups of clusters. The two ends of the range always stay."""
    return clusters_at_once in (2, 4) and ceil_div(k, clusters_at_once) == ceil_div(k, 2 * clusters_at_once)


def fits(config: Config, problem: Clustering, device: DeviceLimits) -> bool:
    resident_threads = 32 * config["warps_per_sm"]
    if resident_threads > device.threads_per_sm or resident_threads % config["block_size"]:
        return False
    if config["points_per_thread"] * config["members_at_once"] > _MOST_UNROLLED_MEMBERS:
        return False
    if _repeats_a_grouping(config["clusters_at_once"], problem.k):
        return False
    if config["staging"] == BULK_COPY and device.compute_capability < 90:
        return False
    if config["centres_in"] == REGISTERS and (
        problem.k > config["clusters_at_once"] or problem.k * problem.d > _MOST_CENTRE_REGISTERS
    ):
        return False
    reserved_bytes = device.shared_bytes_per_sm - device.shared_bytes_per_block
    block_bytes = round_up(shared_bytes(config, problem), 128) + reserved_bytes
    if block_bytes * max(1, _blocks_per_sm(config)) > device.shared_bytes_per_sm:
        return False
    if config["accumulation"] == MOVED_POINTS and problem.has_extreme_values:
        return False
    return any(in_family(config, family) for family in FAMILIES)
