"""nw's tunables, and the shared memory that follows from them."""

from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.apps.nw.blosum import ALPHABET
from tunedinia_power.apps.nw.problem import Pair
from tunedinia_power.gpu.limits import DeviceLimits

TILES, STRIPS = range(2)

PARAMETERS = (
    Parameter.choice(
        "wavefront", ("tiles", "register strips"), "a launch for each anti-diagonal of tiles, or one launch of strips"
    ),
    Parameter("block_size_x", (16, 32, 64, 128, 256), 16, "threads of a block: a tile's side, or 32 for each strip"),
    # A lane's columns must divide the 32 that rows are padded to.
    Parameter("cols_per_thread", (1, 2, 4, 8, 16), 1, "strips: columns that a lane owns"),
    # A step's letters are one word of at most 8 bytes.
    Parameter("rows_per_step", (1, 2, 4, 8), 1, "strips: rows that a lane computes between exchanges"),
    Parameter("store_lanes", (1, 2, 4, 8, 16, 32), 1, "strips: lanes that wait for each other to store a row together"),
    # Each of a warp's 32 lanes fetches one row.
    Parameter("handoff_rows", (2, 4, 8, 16, 32), 8, "strips: rows that a strip takes from its neighbour at a time"),
)

OPTIMISATIONS = (
    Optimisation("register strips", ("wavefront",)),
    Optimisation("columns per lane", ("cols_per_thread",), within=("wavefront",)),
    Optimisation("rows per step", ("rows_per_step",)),
    Optimisation("stores together", ("store_lanes",)),
    Optimisation("longer hand-offs", ("handoff_rows",)),
    Optimisation("block size", ("block_size_x",), within=("wavefront",)),
)

_MOST_PATCH_CELLS = 64  # A lane holds up to four patches in registers.
_MOST_HANDOFF_CELLS = 256  # A hand-off's steps are unrolled, and more are slow to compile.


def strip_shared_bytes(config: Config) -> int:
    delayed_rows = config["store_lanes"] * config["rows_per_step"] if config["store_lanes"] > 1 else 0
    return 4 * config["block_size_x"] * config["cols_per_thread"] * (len(ALPHABET) + 1 + delayed_rows)


def fits(config: Config, _: Pair, device: DeviceLimits) -> bool:
    if config["wavefront"] == TILES:
        return config["block_size_x"] <= 64 and all(config[each.name] == each.baseline for each in PARAMETERS[2:])
    rows, cols, lanes = config["rows_per_step"], config["cols_per_thread"], config["store_lanes"]
    if config["block_size_x"] < 32 or rows > config["handoff_rows"] or rows * cols > _MOST_PATCH_CELLS:
        return False
    if config["handoff_rows"] * cols > _MOST_HANDOFF_CELLS:
        return False
    # Single columns, and tall, narrow patches that are stored at once, scatter writes of 8 bytes or less.
    if (cols == 1 and lanes <= 2) or (rows, cols, lanes) == (8, 2, 1):
        return False
    return strip_shared_bytes(config) <= device.shared_bytes_per_block
