"""hotspot's tunables, and the launch shape that follows from them."""

from tunedinia_power.apps.contract import Config, Family, Optimisation, Parameter, in_family
from tunedinia_power.apps.hotspot.problem import Chip
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import ceil_div

PLAIN, SHARED_TILES, REGISTER_STRIPS, HEATED_ONCE = range(4)

_STRIP_ROWS = (32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 256, 320, 384)

PARAMETERS = (
    Parameter.choice(
        "tiling",
        ("a cell a thread", "shared tiles", "register strips", "strips heated once a pass"),
        "where cells stay between fused steps",
    ),
    Parameter("fused_steps", (1, 2, 4, 6, 8, 10, 12, 15, 17, 20, 24), 1, "time steps per pass over memory"),
    Parameter("block_size_x", (16, 32, 64, 128, 256), 16, "threads across a block"),
    Parameter("block_size_y", (1, 4, 8, 16), 16, "threads down a block"),
    Parameter("cols_per_thread", (1, 2, 4), 1, "columns a thread owns; in strips, the width of its loads and stores"),
    Parameter("rows_per_thread", (1, 4, 8, *_STRIP_ROWS), 1, "rows a thread owns in a tile, or slides along"),
    Parameter("prefetch_rows", (1, 2, 4, 6, 8), 1, "strips: rows that are loaded ahead of the arithmetic"),
    Parameter.switch("power_in_shared", "strips: keep recent rows of power in shared memory, not registers"),
)

OPTIMISATIONS = (
    Optimisation("shared tiles", ("tiling",), level=SHARED_TILES),
    Optimisation("register strips", ("tiling",), level=REGISTER_STRIPS),
    Optimisation("heat added once a pass", ("tiling",), level=HEATED_ONCE),
    Optimisation("wide loads", ("cols_per_thread",), within=("tiling",)),
    Optimisation("fused steps", ("fused_steps",), within=("tiling",)),
    Optimisation("rows per thread", ("rows_per_thread",), within=("tiling",)),
    Optimisation("prefetched rows", ("prefetch_rows",), within=("tiling",)),
    Optimisation("power in shared memory", ("power_in_shared",), within=("tiling",)),
    Optimisation("block shape", ("block_size_x", "block_size_y"), within=("tiling",)),
)

# The values that each tiling can use. One that it ignores has a single value, so no variant appears twice.
_WITHOUT_STRIPS = {"prefetch_rows": (1,), "power_in_shared": (0,)}
_STRIPS = {
    # A larger block would leave a thread too few registers for its strip.
    "block_size_x": (32, 64, 128, 256),
    "block_size_y": (1,),
    "cols_per_thread": (2, 4),
    "rows_per_thread": _STRIP_ROWS,
}
FAMILIES: tuple[Family, ...] = (
    {
        "tiling": (PLAIN,),
        "fused_steps": (1,),
        "block_size_y": (4, 8, 16),
        "cols_per_thread": (1,),
        "rows_per_thread": (1,),
        **_WITHOUT_STRIPS,
    },
    {
        "tiling": (SHARED_TILES,),
        "fused_steps": (2, 4, 6),
        "block_size_x": (32, 64),
        "block_size_y": (4, 8),
        "cols_per_thread": (1, 2),
        "rows_per_thread": (4, 8),
        **_WITHOUT_STRIPS,
    },
    # With more steps, their rows and the heating no longer fit a thread's registers.
    {"tiling": (REGISTER_STRIPS,), "fused_steps": (4, 6, 8, 10, 12), "prefetch_rows": (1, 2, 4), **_STRIPS},
    {
        "tiling": (HEATED_ONCE,),
        "fused_steps": (8, 10, 12, 15, 17, 20, 24),
        "prefetch_rows": (2, 4, 6, 8),
        "power_in_shared": (1,),
        **_STRIPS,
    },
)


def fused_passes(config: Config, steps: int) -> int:
    """The steps that these leave over run one at a time."""
    passes = 0 if config["tiling"] == PLAIN else steps // config["fused_steps"]
    # The first pass that is heated once gives only a change, which takes another to become temperatures.
    return 0 if config["tiling"] == HEATED_ONCE and passes == 1 else passes


def fused_blocks(config: Config, rows: int, cols: int) -> int:
    fused, width = config["fused_steps"], config["cols_per_thread"]
    if config["tiling"] == SHARED_TILES:
        tile_rows, tile_cols = config["block_size_y"] * config["rows_per_thread"], config["block_size_x"] * width
        return ceil_div(rows, tile_rows - 2 * fused) * ceil_div(cols, tile_cols - 2 * fused)
    kept_cols = (32 - 2 * ceil_div(fused, width)) * width
    warps = ceil_div(cols, kept_cols) * ceil_div(rows, config["rows_per_thread"])
    return ceil_div(warps, config["block_size_x"] // 32)


def shared_bytes(config: Config, *, spreading: bool = False) -> int:
    """Of hotspot_fused or hotspot_gain, or else of hotspot_spread."""
    fused, ahead = config["fused_steps"], config["prefetch_rows"]
    if config["tiling"] == SHARED_TILES:
        rows = 2 * config["block_size_y"] * config["rows_per_thread"]
    elif config["tiling"] == REGISTER_STRIPS:
        rows = max(4, 1 << (fused - 1).bit_length()) if config["power_in_shared"] else 0
    else:
        batch = 2 if ahead % 4 else 4
        rows = 3 * (ahead + batch) if spreading else 2 * (ahead + batch) + (16 if fused + batch <= 16 else 32)
    return 4 * rows * config["block_size_x"] * config["cols_per_thread"]


def fits(config: Config, chip: Chip, device: DeviceLimits) -> bool:
    if not in_family(config, FAMILIES[config["tiling"]]):
        return False
    if config["tiling"] == PLAIN:
        return config["block_size_x"] * config["block_size_y"] <= 1024
    in_registers = config["tiling"] == REGISTER_STRIPS and not config["power_in_shared"]
    if in_registers and config["fused_steps"] % config["prefetch_rows"]:
        return False
    # The halo would take most of a strip.
    if config["fused_steps"] > 6 * config["cols_per_thread"]:
        return False
    # With too few steps, a variant would only ever run the plain kernel.
    return fused_passes(config, chip.steps) > 0 and shared_bytes(config) <= device.shared_bytes_per_block
