"""gaussian's tunables."""

from tunedinia_power.apps import elimination_flow as flow
from tunedinia_power.apps.contract import Config, Family, Optimisation, Parameter
from tunedinia_power.apps.elimination import PANEL_WIDTHS, tile_fits
from tunedinia_power.apps.gaussian.problem import System
from tunedinia_power.gpu.limits import DeviceLimits

PARAMETERS = (
    Parameter("panel_width", (1, *PANEL_WIDTHS), 1, "pivots that are eliminated together; 1 is the plain algorithm"),
    Parameter("strip_width", (1, 16, 32, 64), 1, "rows below a panel, and columns beside it, that one block finishes"),
    Parameter("block_size_x", (8, 16, 32), 32, "threads across a block of the update"),
    Parameter("block_size_y", (8, 16), 8, "threads down a block of the update"),
    Parameter("rows_per_thread", (1, 4, 8, 16), 1, "rows of the update that a thread keeps in registers"),
    Parameter("cols_per_thread", (1, 4, 8, 16), 1, "columns of the update that a thread keeps in registers"),
    Parameter("staged_pivots", (1, 8, 16, 32, 64), 1, "pivots whose rows and multipliers enter shared memory together"),
    Parameter.switch("overlap_launches", "set up each kernel while the one before it runs (Hopper and later)"),
    Parameter.switch("one_launch", "keep each tile in registers until it is finished, in a single launch"),
    *flow.PARAMETERS,
)

_STRUCTURE = ("panel_width", "one_launch")
OPTIMISATIONS = (
    Optimisation("panels", ("panel_width",)),
    Optimisation("register tiles", ("rows_per_thread", "cols_per_thread"), within=_STRUCTURE),
    Optimisation("strip width", ("strip_width",), within=_STRUCTURE),
    Optimisation("block shape", ("block_size_x", "block_size_y"), within=_STRUCTURE),
    Optimisation("overlapped launches", ("overlap_launches",)),
    Optimisation("one launch", ("one_launch",)),
    Optimisation("staged pivots", ("staged_pivots",), within=_STRUCTURE),
    *flow.optimisations(("one_launch",)),
)

FAMILIES: tuple[Family, ...] = (
    {**flow.UNUSED, "one_launch": (0,)},
    *({**part, "one_launch": (1,), "strip_width": (1,), "overlap_launches": (0,)} for part in flow.FAMILIES),
)

_BLOCKED_ONLY = ("strip_width", "rows_per_thread", "cols_per_thread", "staged_pivots")


def is_plain(config: Config) -> bool:
    return config["panel_width"] == 1


def fits(config: Config, _: System, device: DeviceLimits) -> bool:
    if config["one_launch"]:
        return config["strip_width"] == 1 and not config["overlap_launches"] and flow.fits(config, device)
    if not flow.is_unused(config) or any((config[name] == 1) != is_plain(config) for name in _BLOCKED_ONLY):
        return False
    if is_plain(config):
        return config["block_size_x"] == 32 and not config["overlap_launches"]
    if config["overlap_launches"] and device.compute_capability < 90:
        return False
    # The update's kernel has 128 registers a thread.
    return config["rows_per_thread"] <= 8 and tile_fits(config, device)
