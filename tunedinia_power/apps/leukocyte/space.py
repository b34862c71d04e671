"""leukocyte's tunables, one stage for each kernel, and the launch shapes that follow from them."""

import math
from dataclasses import dataclass

from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.apps.leukocyte.problem import Video
from tunedinia_power.apps.leukocyte.reference import DISC_RADIUS
from tunedinia_power.apps.leukocyte.tracking import WINDOW_SHAPE
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import ceil_div, round_up

ARCTANGENT, STEP, FLUX = range(3)
FROM_GLOBAL, FROM_TILE, FROM_PACKED_TILE = range(3)
WHOLE_DISC, WIDENING_SPANS, STORED_RUNS = range(3)

_WARP = 32
_LARGEST_RADIUS = 20
# More would spill: a pixel takes about 7 registers in IMGVF, and 21 in GICOV.
_MOST_IMGVF_THREAD_PIXELS = 30
_MOST_GICOV_BLOCK_PIXELS = 2048
_MOST_GICOV_UNROLLED_PIXELS = 24  # A longer loop is slow to compile.
# The whole disc serves one pixel. Spans are unrolled for every row and pixel, which soon takes many seconds to compile.
_MOST_DILATED_ROWS = {WHOLE_DISC: 1, WIDENING_SPANS: 6}


def _parameter(name: str, values: tuple[int, ...], baseline: int, meaning: str) -> Parameter:
    return Parameter(name, values, baseline, meaning, stage=name.partition("_")[0])


PARAMETERS = (
    Parameter.choice(
        "imgvf_in_registers",
        ("shared memory", "register tiles"),
        "threads stride over shared memory, or each keeps a tile",
        "imgvf",
    ),
    _parameter("imgvf_threads", (192, 320, 512, 672, 864, 1024), 320, "striding: threads for a window"),
    _parameter("imgvf_rows", (1, 2, 3, 4, 5, 6, 7), 1, "rows of a thread's tile"),
    _parameter("imgvf_cols", (1, 2, 3, 4, 5, 6), 1, "columns of a thread's tile"),
    Parameter.choice(
        "imgvf_heaviside",
        ("arctangent", "step", "fluxes"),
        "the Heaviside function: smooth, a step, or a step as fluxes between pixels",
        "imgvf",
    ),
    Parameter.switch("imgvf_integer_sum", "sum the change in fixed point, not by shuffling floats", "imgvf"),
    Parameter.switch("imgvf_late_test", "tiles: sum the change during the next iteration", "imgvf"),
    Parameter.choice(
        "gicov_source", ("global memory", "a tile", "a packed tile"), "where the gradients are read", "gicov"
    ),
    _parameter("gicov_block_x", (16, 32, 64, 96, 128), 32, "threads across a block"),
    _parameter("gicov_block_y", (1, 2, 4, 7, 8, 14, 16), 8, "threads down a block"),
    _parameter("gicov_rows", (1, 2, 3, 4, 6, 8), 1, "pixels a thread scores"),
    # Divisors of the 150 angles.
    _parameter("gicov_unroll", (1, 2, 3, 5, 6, 10, 15), 1, "angles in each turn of the loop"),
    Parameter.choice(
        "dilate_method",
        ("whole disc", "widening spans", "stored runs"),
        "how the maximum over the disc is found",
        "dilate",
    ),
    # CUDA allows no more than 32 warps.
    _parameter("dilate_block_y", (1, 2, 4, 8, 16, 32), 8, "warps down a block"),
    _parameter("dilate_rows", (1, 2, 3, 4, 6, 8), 1, "pixels a thread dilates"),
)

OPTIMISATIONS = (
    Optimisation("IMGVF: step function", ("imgvf_heaviside",), level=STEP),
    Optimisation("IMGVF: fluxes", ("imgvf_heaviside",), level=FLUX),
    Optimisation("IMGVF: register tiles", ("imgvf_in_registers", "imgvf_rows", "imgvf_cols", "imgvf_threads")),
    Optimisation("IMGVF: integer sum", ("imgvf_integer_sum",)),
    Optimisation("IMGVF: late test", ("imgvf_late_test",)),
    Optimisation("GICOV: shared tile", ("gicov_source",), level=FROM_TILE),
    Optimisation("GICOV: packed tile", ("gicov_source",), level=FROM_PACKED_TILE),
    Optimisation("GICOV: shape and unrolling", ("gicov_block_x", "gicov_block_y", "gicov_rows", "gicov_unroll")),
    Optimisation("dilation: widening spans", ("dilate_method",), level=WIDENING_SPANS),
    Optimisation("dilation: stored runs", ("dilate_method",), level=STORED_RUNS),
    Optimisation("dilation: shape", ("dilate_block_y", "dilate_rows")),
)


@dataclass(frozen=True, slots=True)
class BlockShape:
    threads: tuple[int, ...]
    pixels: tuple[int, int]
    """The rows and columns that a block covers."""
    shared_bytes: int

    def grid(self, rows: int, cols: int) -> tuple[int, int]:
        return ceil_div(cols, self.pixels[1]), ceil_div(rows, self.pixels[0])


def imgvf_block(config: Config) -> BlockShape:
    rows, cols = WINDOW_SHAPE
    threads, field = config["imgvf_threads"], rows * cols
    if config["imgvf_in_registers"]:
        threads = round_up(ceil_div(rows, config["imgvf_rows"]) * ceil_div(cols, config["imgvf_cols"]), _WARP)
        field = threads * config["imgvf_rows"] * config["imgvf_cols"]
    return BlockShape((threads,), WINDOW_SHAPE, 4 * (2 * field + rows * cols + 2 * _WARP + 2))


def gicov_block(config: Config) -> BlockShape:
    rows, cols = config["gicov_block_y"] * config["gicov_rows"], config["gicov_block_x"]
    bytes_per_pixel = {FROM_GLOBAL: 0, FROM_TILE: 8, FROM_PACKED_TILE: 4}[config["gicov_source"]]
    tile = (rows + 2 * _LARGEST_RADIUS) * (cols + 2 * _LARGEST_RADIUS)
    return BlockShape((cols, config["gicov_block_y"]), (rows, cols), bytes_per_pixel * tile)


def dilate_block(config: Config) -> BlockShape:
    rows = config["dilate_block_y"] * config["dilate_rows"]
    bytes_per_pixel = {WHOLE_DISC: 0, WIDENING_SPANS: 4, STORED_RUNS: 8}[config["dilate_method"]]
    tile = (rows + 2 * DISC_RADIUS) * (_WARP + 2 * DISC_RADIUS)
    return BlockShape((_WARP, config["dilate_block_y"]), (rows, _WARP), bytes_per_pixel * tile)


def _at_baseline(config: Config, *prefixes: str) -> bool:
    return all(config[each.name] == each.baseline for each in PARAMETERS if each.name.startswith(prefixes))


def _imgvf_fits(config: Config, video: Video) -> bool:
    if not video.timed_frames:
        return _at_baseline(config, "imgvf")  # The kernel never runs, so there is nothing to choose by.
    if not config["imgvf_in_registers"]:
        return _at_baseline(config, "imgvf_rows", "imgvf_cols", "imgvf_late_test")
    pixels = config["imgvf_rows"] * config["imgvf_cols"]
    tiled = pixels <= _MOST_IMGVF_THREAD_PIXELS and config["imgvf_heaviside"] != ARCTANGENT
    return tiled and _at_baseline(config, "imgvf_threads")


def _gicov_fits(config: Config) -> bool:
    block = gicov_block(config)
    if math.prod(block.threads) < 2 * _WARP:
        return False  # A lone warp would load a tile of over 40 rows for itself.
    if config["gicov_source"] == FROM_GLOBAL:
        return _at_baseline(config, "gicov_rows", "gicov_unroll")
    unrolled_pixels = config["gicov_unroll"] * config["gicov_rows"]
    return math.prod(block.pixels) <= _MOST_GICOV_BLOCK_PIXELS and unrolled_pixels <= _MOST_GICOV_UNROLLED_PIXELS


def fits(config: Config, video: Video, device: DeviceLimits) -> bool:
    if config["dilate_rows"] > _MOST_DILATED_ROWS.get(config["dilate_method"], math.inf):
        return False
    if not (_imgvf_fits(config, video) and _gicov_fits(config)):
        return False
    blocks = (imgvf_block(config), gicov_block(config), dilate_block(config))
    return all(
        math.prod(each.threads) <= 1024 and each.shared_bytes <= device.shared_bytes_per_block for each in blocks
    )
