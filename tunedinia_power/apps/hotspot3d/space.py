"""hotspot3D's tunables, and the launch shape that follows from them."""

import math

from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.apps.hotspot3d.problem import SMALL_SIZE, Stack
from tunedinia_power.apps.registers import register_budget
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import ceil_div, round_up

MARCHING, TILES, RESIDENT_TILES = range(3)
_REGISTERS_FOR_INDICES = 24

PARAMETERS = (
    Parameter.choice(
        "tiling", ("marching through layers", "register tiles", "resident tiles"), "where cells stay between steps"
    ),
    Parameter("fused_steps", (1, 2, 3, 4, 5, 6, 8), 1, "the most time steps per pass over memory"),
    Parameter("block_size_x", (8, 16, 32, 64), 64, "threads across a block"),
    Parameter("block_size_y", (4, 8, 12, 16, 24, 32, 48, 64), 4, "threads down a block"),
    Parameter("cols_per_thread", (1, 2, 4), 1, "columns a thread owns: the width of its loads and stores"),
    Parameter("rows_per_thread", (1, 2, 3, 4, 6, 8), 1, "tiles: rows a thread owns"),
    Parameter.switch("power_in_shared", "tiles: keep the power in shared memory, not registers"),
    Parameter.switch("one_barrier", "tiles: pass rows on through two buffers in turn, while the step goes on"),
    Parameter.switch("local_waits", "resident tiles: wait only for the eight tiles around, not for all"),
    Parameter.switch("overlap_launches", "set up each launch while the one before it runs (Hopper and later)"),
)

OPTIMISATIONS = (
    Optimisation("wide loads", ("cols_per_thread",), within=("tiling",)),
    Optimisation("register tiles", ("tiling",), level=TILES),
    Optimisation("power in shared memory", ("power_in_shared",)),
    Optimisation("tile shape", ("block_size_x", "block_size_y", "rows_per_thread"), within=("tiling",)),
    Optimisation("fused steps", ("fused_steps",), within=("tiling",)),
    Optimisation("one barrier a step", ("one_barrier",)),
    Optimisation("resident tiles", ("tiling",), level=RESIDENT_TILES),
    Optimisation("local waits", ("local_waits",)),
    Optimisation("overlapped launches", ("overlap_launches",)),
)


def halo(config: Config, steps: int) -> tuple[int, int]:
    """Rows and columns, for a pass of this many steps. Packs are kept or dropped whole."""
    return steps, round_up(steps, config["cols_per_thread"])


def tile_grid(config: Config, size: int, steps: int) -> tuple[int, int]:
    """Tiles across and down. Those at the grid's edges need no halo there."""
    down, across = (
        max(1, ceil_div(size - 2 * margin, side - 2 * margin))
        for side, margin in zip(_tile(config), halo(config, steps), strict=True)
    )
    return across, down


def most_tiles(config: Config, size: int) -> int:
    """A pass of fewer steps has narrower halos, and so no more tiles."""
    return math.prod(tile_grid(config, size, config["fused_steps"]))


def shared_bytes(config: Config, layers: int) -> int:
    """Each thread's first and last row, perhaps twice over, and perhaps its power."""
    own_rows = config["rows_per_thread"]
    rows = min(2, own_rows) * (1 + config["one_barrier"]) + own_rows * config["power_in_shared"]
    return 4 * layers * rows * config["cols_per_thread"] * config["block_size_x"] * config["block_size_y"]


def _tile(config: Config) -> tuple[int, int]:
    return config["block_size_y"] * config["rows_per_thread"], config["block_size_x"] * config["cols_per_thread"]


def fits(config: Config, stack: Stack, device: DeviceLimits) -> bool:
    threads, tiling = config["block_size_x"] * config["block_size_y"], config["tiling"]
    if not 64 <= threads <= 1024 or (config["local_waits"] and tiling != RESIDENT_TILES):
        return False
    if config["overlap_launches"] and (device.compute_capability < 90 or tiling == RESIDENT_TILES):
        return False
    if tiling == MARCHING:
        tile_choices = config["power_in_shared"] or config["one_barrier"]
        return config["fused_steps"] == config["rows_per_thread"] == 1 and not tile_choices
    # Shuffles reach across one warp. A tile may be alone on its SM, whose four schedulers should have equal shares.
    if config["block_size_x"] > 32 or threads % 128 or not 2 <= config["fused_steps"] <= stack.steps:
        return False
    # The temperature, perhaps the power, and a layer's worth of sums in the making.
    planes = stack.layers * (2 - config["power_in_shared"]) + 2
    registers = planes * config["rows_per_thread"] * config["cols_per_thread"] + _REGISTERS_FOR_INDICES
    if registers > register_budget(threads) or shared_bytes(config, stack.layers) > device.shared_bytes_per_block:
        return False
    # Where over half of a tile is halo, fusing saves less than it repeats.
    (rows, cols), (halo_rows, halo_cols) = _tile(config), halo(config, config["fused_steps"])
    if 2 * max(0, rows - 2 * halo_rows) * max(0, cols - 2 * halo_cols) < rows * cols:
        return False
    # Resident tiles wait for each other, in the small problem too. An SM is sure to hold one.
    return tiling == TILES or most_tiles(config, max(stack.size, SMALL_SIZE)) <= device.sm_count
