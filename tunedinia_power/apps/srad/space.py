"""srad's tunables."""

from tunedinia_power.apps.contract import Config, Family, Optimisation, Parameter, in_family
from tunedinia_power.apps.srad.problem import Image
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import ceil_div

TWO_PASSES, ONE_PASS, REGISTER_STRIPS = range(3)

PARAMETERS = (
    Parameter.choice("structure", ("two kernels", "one kernel", "register strips"), "how an iteration is laid out"),
    Parameter("fused_steps", (1, 2, 3, 4, 5, 6, 8, 10), 1, "strips: iterations per pass over memory"),
    Parameter("block_size_x", (16, 32, 64, 128, 256), 16, "threads across a block"),
    Parameter("block_size_y", (1, 2, 4, 8, 16, 32), 16, "threads down a block"),
    Parameter("cols_per_thread", (1, 2, 4, 8), 1, "strips: columns a thread owns, and loads and stores at once"),
    Parameter(
        "rows_per_thread", (1, 16, 32, 64, 96, 128, 192, 256, 384, 512), 1, "strips: rows that a warp slides down"
    ),
    Parameter("prefetch_rows", (1, 2, 3, 4, 8), 1, "strips: rows that are loaded ahead of the arithmetic"),
)

OPTIMISATIONS = (
    Optimisation("one kernel", ("structure",), level=ONE_PASS),
    Optimisation("register strips", ("structure",), level=REGISTER_STRIPS),
    Optimisation("wide loads", ("cols_per_thread",), within=("structure",)),
    Optimisation("long strips", ("rows_per_thread",), within=("structure",)),
    Optimisation("fused iterations", ("fused_steps",)),
    Optimisation("prefetched rows", ("prefetch_rows",)),
    Optimisation("block shape", ("block_size_x", "block_size_y"), within=("structure",)),
)

_PIXELS: Family = {
    "structure": (TWO_PASSES, ONE_PASS),
    **dict.fromkeys(("fused_steps", "cols_per_thread", "rows_per_thread", "prefetch_rows"), (1,)),
}
_STRIPS: Family = {
    "structure": (REGISTER_STRIPS,),
    "block_size_x": range(32, 257),  # From one warp to the kernels' launch bound.
    "block_size_y": (1,),
    "rows_per_thread": range(16, 513),
}
FAMILIES = (_PIXELS, _STRIPS)

_MOST_PIXELS_IN_PIPELINE = 32
_MOST_UNROLLED_UPDATES = 80
_LARGEST_SURROUNDINGS_SHARE = 0.25


def kept_lanes(fused_steps: int, cols_per_thread: int) -> int:
    """Each iteration spoils one column at a strip's left, and two at its right."""
    return 32 - ceil_div(fused_steps, cols_per_thread) - ceil_div(2 * fused_steps, cols_per_thread)


def fused_shared_bytes(config: Config) -> int:
    """The rows on their way, and as many that have arrived."""
    return 2 * 4 * config["prefetch_rows"] * config["block_size_x"] * config["cols_per_thread"]


def fits(config: Config, image: Image, device: DeviceLimits) -> bool:
    if in_family(config, _PIXELS):
        return 64 <= config["block_size_x"] * config["block_size_y"] <= 1024
    if not in_family(config, _STRIPS):
        return False
    fused, cols = config["fused_steps"], config["cols_per_thread"]
    # At least half of a strip's columns and of its rows are kept; the rest is work that its neighbours repeat.
    if kept_lanes(fused, cols) < 16 or config["rows_per_thread"] < 3 * fused:
        return False
    # More pixels spill registers, and a longer loop is slow to compile.
    if fused * cols > _MOST_PIXELS_IN_PIPELINE or fused * cols * config["prefetch_rows"] > _MOST_UNROLLED_UPDATES:
        return False
    if fused == 1:
        return True
    if fused_shared_bytes(config) > device.shared_bytes_per_block:
        return False
    # Fusing first iterates the region's surroundings alone to learn every q0, which pays only while they are small.
    # Unless they start on a whole load, a row's last load could pass the end of the image.
    area = image.roi_surroundings
    small_area = area.pixels <= _LARGEST_SURROUNDINGS_SHARE * image.whole.pixels
    return fused <= image.steps and small_area and area.left % cols == 0
