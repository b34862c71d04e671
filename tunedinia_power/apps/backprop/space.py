"""backprop's tunables, and the launch shape that follows from them."""

from tunedinia_power.apps.backprop.problem import HIDDEN, Network
from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import ceil_div

SEPARATE_KERNELS, UPDATE_WITH_FORWARD, WHOLE_STEP = range(3)

PARAMETERS = (
    Parameter.choice(
        "fusion",
        ("three kernels", "update sums the next step", "one kernel"),
        "how much of a training step one kernel does",
    ),
    # A row has 16 weights.
    Parameter("vector_width", (1, 2, 4, 8, 16), 1, "neighbouring weights that a thread loads and stores at once"),
    Parameter("rows_per_thread", (1, 2, 3, 4, 6, 8, 16, 24), 1, "rows of weights that a thread has in flight"),
    Parameter("block_size", (32, 64, 128, 256, 512, 1024), 256, "threads in a block"),
    Parameter(
        "blocks_per_sm",
        (0, 1, 2, 3, 4, 6, 8, 16),
        0,
        "blocks that share the tiles between them; 0: a block for each tile",
    ),
    Parameter.switch("zigzag", "passes alternate in direction, so each starts on what the last left in L2"),
)

OPTIMISATIONS = (
    Optimisation("update sums the next step", ("fusion",), level=UPDATE_WITH_FORWARD),
    Optimisation("one kernel", ("fusion",), level=WHOLE_STEP),
    Optimisation("vector loads", ("vector_width",)),
    Optimisation("rows in flight", ("rows_per_thread",)),
    Optimisation("zigzag passes", ("zigzag",)),
    Optimisation("resident blocks", ("blocks_per_sm",)),
    Optimisation("block size", ("block_size",)),
)

_LEAST_TILE_FLOATS = 128
_LEAST_FLOATS_IN_FLIGHT = 1024
_MOST_THREAD_FLOATS = 96
_MOST_BLOCK_FLOATS = 16384


def blocks(config: Config, network: Network, device: DeviceLimits) -> int:
    tile_rows = config["block_size"] * config["vector_width"] // HIDDEN * config["rows_per_thread"]
    tiles = ceil_div(network.rows, tile_rows)
    return min(tiles, config["blocks_per_sm"] * device.sm_count or tiles)


def fits(config: Config, _: Network, device: DeviceLimits) -> bool:
    threads, resident_blocks = config["block_size"], config["blocks_per_sm"]
    thread_floats = config["vector_width"] * config["rows_per_thread"]
    # A weight in flight takes two registers, and its column's sum and pull three more. These bounds avoid spills.
    held = thread_floats + config["vector_width"]
    if thread_floats > _MOST_THREAD_FLOATS or threads * held > _MOST_BLOCK_FLOATS:
        return False
    if not resident_blocks:
        return threads * thread_floats >= _LEAST_TILE_FLOATS  # Every block ends with an atomic for each hidden unit.
    if resident_blocks > device.blocks_per_sm or resident_blocks * threads > device.threads_per_sm:
        return False
    # Blocks that stay need enough loads in flight to keep memory busy.
    return resident_blocks * threads * thread_floats >= _LEAST_FLOATS_IN_FLIGHT
