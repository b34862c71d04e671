"""nw's tunables, and the shared memory that follows from them."""

from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.apps.nw.blosum import ALPHABET
from tunedinia_power.apps.nw.problem import Pair
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import round_up

TILES, STRIPS, STRIPS_WITH_STORERS = range(3)

PARAMETERS = (
    Parameter.choice(
        "wavefront",
        ("tiles", "register strips", "strips with storing warps"),
        "a launch for each anti-diagonal of tiles, or one launch of strips",
    ),
    Parameter(
        "block_size_x",
        (16, 32, 64, 96, 128, 256),
        16,
        "threads of a block: a tile's side, or 32 for each warp of strips",
    ),
    # A lane's columns must divide the 32 that rows are padded to.
    Parameter("cols_per_thread", (1, 2, 4, 8, 16), 1, "strips: columns that a lane owns"),
    # A step's letters are one word of at most 8 bytes.
    Parameter("rows_per_step", (1, 2, 4, 8), 1, "strips: rows that a lane computes between exchanges"),
    Parameter("store_lanes", (1, 2, 4, 8, 16, 32), 1, "strips: lanes that wait for each other to store a row together"),
    # Each of a warp's 32 lanes fetches one row.
    Parameter("handoff_rows", (2, 4, 8, 16, 32), 8, "strips: rows that a strip takes from its neighbour at a time"),
    Parameter.switch("three_way_max", "strips: add on the multiplier, so that one instruction takes both maxima"),
)

OPTIMISATIONS = (
    Optimisation("register strips", ("wavefront",), level=STRIPS),
    Optimisation("storing warps", ("wavefront",), level=STRIPS_WITH_STORERS),
    Optimisation("columns per lane", ("cols_per_thread",), within=("wavefront",)),
    Optimisation("rows per step", ("rows_per_step",)),
    Optimisation("stores together", ("store_lanes",)),
    Optimisation("longer hand-offs", ("handoff_rows",)),
    Optimisation("three-way maximum", ("three_way_max",)),
    Optimisation("block size", ("block_size_x",), within=("wavefront",)),
)

_MOST_PATCH_CELLS = 64  # A lane holds up to four patches in registers.
_MOST_HANDOFF_CELLS = 256  # A hand-off's steps are unrolled, and more are slow to compile.
_TICKET_BYTES = 4


def strips_per_block(config: Config) -> int:
    return 1 if config["wavefront"] == STRIPS_WITH_STORERS else config["block_size_x"] // 32


def strip_shared_bytes(config: Config) -> int:
    """Of a block: each of its strips has a row for every letter, and the rows that it holds back."""
    rows, lanes, handoff_rows = config["rows_per_step"], config["store_lanes"], config["handoff_rows"]
    row_bytes = 4 * 32 * config["cols_per_thread"]
    profile_bytes = (len(ALPHABET) + 1) * row_bytes
    if config["wavefront"] == STRIPS:
        return strips_per_block(config) * (profile_bytes + (lanes * rows if lanes > 1 else 0) * row_bytes)
    held_rows = 2 * handoff_rows + round_up((lanes - 1) * rows, handoff_rows)
    padding_bytes = 128 if config["cols_per_thread"] > 4 else 0
    return profile_bytes + held_rows * (row_bytes + padding_bytes) + _TICKET_BYTES


def fits(config: Config, _: Pair, device: DeviceLimits) -> bool:
    if config["wavefront"] == TILES:
        return config["block_size_x"] <= 64 and all(config[each.name] == each.baseline for each in PARAMETERS[2:])
    rows, cols, lanes = config["rows_per_step"], config["cols_per_thread"], config["store_lanes"]
    least_threads = 64 if config["wavefront"] == STRIPS_WITH_STORERS else 32
    if config["block_size_x"] < least_threads or rows > config["handoff_rows"] or rows * cols > _MOST_PATCH_CELLS:
        return False
    if config["handoff_rows"] * cols > _MOST_HANDOFF_CELLS:
        return False
    # Single columns, and tall, narrow patches that are stored at once, scatter writes of 8 bytes or less.
    if (cols == 1 and lanes <= 2) or (rows, cols, lanes) == (8, 2, 1):
        return False
    return strip_shared_bytes(config) <= device.shared_bytes_per_block
