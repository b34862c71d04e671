"""pathfinder's tunables, and the launch shape that follows from them."""

from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.apps.pathfinder.problem import Wall
from tunedinia_power.apps.registers import register_budget
from tunedinia_power.apps.streaming import hint_fits, load_hint
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import ceil_div, round_up

SHARED_MEMORY, SHUFFLES_IN_A_BLOCK, LONE_WARPS = range(3)
_REGISTERS_FOR_INDICES = 24
_REGISTERS_PER_LOAD = 8

PARAMETERS = (
    Parameter.choice(
        "exchange", ("shared memory", "shuffles in a block", "lone warps"), "how threads get their neighbours' sums"
    ),
    Parameter("fused_rows", (8, 20, 32, 64, 128, 256), 20, "the most rows that one launch descends"),
    Parameter("block_size", (64, 128, 256, 512, 1024), 256, "threads in a block"),
    Parameter("cols_per_load", (1, 2, 4), 1, "neighbouring columns that a thread loads at once"),
    Parameter("loads_per_row", (1, 2, 4, 8, 12), 1, "such loads that a thread makes in each row"),
    Parameter("prefetch_rows", (1, 2, 3, 4, 6, 8), 1, "rows of weights that are on their way at once"),
    Parameter.switch("trim_halo", "skip the halo's weights once they can no longer reach a stored column"),
    load_hint("the weights"),
    Parameter.switch("overlap_launches", "start loading weights while the launch before ends (Hopper and later)"),
)

OPTIMISATIONS = (
    Optimisation("wide loads", ("cols_per_load",)),
    Optimisation("wider tiles", ("loads_per_row", "block_size")),
    Optimisation("trimmed halo", ("trim_halo",)),
    Optimisation("shuffles", ("exchange",), level=SHUFFLES_IN_A_BLOCK),
    Optimisation("no barriers", ("exchange",), level=LONE_WARPS),
    Optimisation("rows per launch", ("fused_rows",)),
    Optimisation("prefetched rows", ("prefetch_rows",)),
    Optimisation("streaming loads", ("load_hint",)),
    Optimisation("overlapped launches", ("overlap_launches",)),
)


def passes(config: Config, wall: Wall) -> list[range]:
    """The rows of each launch, shared out evenly. A wall of one row has one launch, which only copies."""
    count = max(1, ceil_div(wall.rows - 1, config["fused_rows"]))
    starts = [1 + (wall.rows - 1) * index // count for index in range(count + 1)]
    return list(map(range, starts, starts[1:]))


def halo_cols(config: Config, rows: int) -> int:
    """Wide loads start on the 32-byte sectors of memory."""
    return rows if config["cols_per_load"] == 1 else round_up(rows, 8)


def blocks(config: Config, cols: int, halo: int) -> int:
    tiles = ceil_div(cols, _tile_cols(config) - 2 * halo)
    return ceil_div(tiles, config["block_size"] // _tile_threads(config))


def shared_bytes(config: Config) -> int:
    """A first and a last sum for each pack or warp, twice over."""
    slots = (config["block_size"] * config["loads_per_row"], config["block_size"] // 32, 0)[config["exchange"]]
    return 16 * slots


def _tile_threads(config: Config) -> int:
    return 32 if config["exchange"] == LONE_WARPS else config["block_size"]


def _tile_cols(config: Config) -> int:
    return _tile_threads(config) * config["loads_per_row"] * config["cols_per_load"]


def fits(config: Config, wall: Wall, device: DeviceLimits) -> bool:
    if config["overlap_launches"] and (device.compute_capability < 90 or wall.rows - 1 <= config["fused_rows"]):
        return False
    # Halos that take over a quarter of a tile waste too much, and below a 64th, more rows would cost next to nothing.
    halos, tile = 2 * halo_cols(config, config["fused_rows"]), _tile_cols(config)
    if not 4 * halos <= tile <= 64 * halos:
        return False
    # The widest loads cost nothing, so these finer choices are made only once a thread has them.
    finer = config["loads_per_row"] > 1 or config["load_hint"] or config["overlap_launches"]
    if finer and config["cols_per_load"] < 4:
        return False
    # Lone warps share nothing, so larger blocks would only be harder to place.
    if config["exchange"] == LONE_WARPS and config["block_size"] > 256:
        return False
    # Neighbours find each other's halos in L2, which hints can undo; they are tried once halos are trimmed.
    if config["load_hint"] and not (config["trim_halo"] and hint_fits(config, 4 * config["cols_per_load"], device)):
        return False
    # The weights on their way, the sums, and each load's neighbours and bounds.
    per_load = config["cols_per_load"] * (config["prefetch_rows"] + 1) + _REGISTERS_PER_LOAD
    if config["loads_per_row"] * per_load + _REGISTERS_FOR_INDICES > register_budget(config["block_size"]):
        return False
    return shared_bytes(config) <= device.shared_bytes_per_block
