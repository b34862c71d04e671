"""lud's tunables."""

from tunedinia_power.apps import elimination_flow as flow
from tunedinia_power.apps.contract import Config, Family, Optimisation, Parameter
from tunedinia_power.apps.elimination import PANEL_WIDTHS, tile_fits
from tunedinia_power.gpu.limits import DeviceLimits

SMALL_TILES, PANELS, OVERLAPPED, LOOK_AHEAD, ONE_LAUNCH = range(5)

PARAMETERS = (
    Parameter.choice(
        "structure",
        ("16 × 16 tiles", "panels", "overlapped launches", "look-ahead", "one launch"),
        "how the work is split into launches, and what may run at the same time",
    ),
    Parameter("panel_width", (16, *PANEL_WIDTHS), 16, "pivots whose rows and columns are finished together"),
    Parameter("strip_width", (16, 32, 64), 16, "rows below a panel, and columns beside it, that one block finishes"),
    Parameter("panels_per_pass", (1, 2, 4), 1, "panels that are applied in one pass over the rest of the matrix"),
    Parameter("block_size_x", (8, 16, 32), 16, "threads across a block of the update"),
    Parameter("block_size_y", (8, 16), 16, "threads down a block of the update"),
    Parameter("rows_per_thread", (1, 4, 8, 16), 1, "rows of the update that a thread keeps in registers"),
    Parameter("cols_per_thread", (1, 4, 8, 16), 1, "columns of the update that a thread keeps in registers"),
    Parameter("staged_pivots", (8, 16, 32, 64), 16, "pivots whose rows and multipliers enter shared memory together"),
    *flow.PARAMETERS,
)

_STRUCTURE = ("structure",)
OPTIMISATIONS = (
    Optimisation("panels", _STRUCTURE, level=PANELS),
    Optimisation("wide panels", ("panel_width",), within=_STRUCTURE),
    Optimisation("register tiles", ("rows_per_thread", "cols_per_thread"), within=_STRUCTURE),
    Optimisation("strip width", ("strip_width",), within=_STRUCTURE),
    Optimisation("block shape", ("block_size_x", "block_size_y"), within=(*_STRUCTURE, "panel_width")),
    Optimisation("delayed updates", ("panels_per_pass",)),
    Optimisation("overlapped launches", _STRUCTURE, level=OVERLAPPED),
    Optimisation("look-ahead", _STRUCTURE, level=LOOK_AHEAD),
    Optimisation("one launch", _STRUCTURE, level=ONE_LAUNCH),
    Optimisation("staged pivots", ("staged_pivots",), within=_STRUCTURE),
    *flow.optimisations(_STRUCTURE),
)

FAMILIES: tuple[Family, ...] = (
    {**flow.UNUSED, "structure": range(ONE_LAUNCH)},
    *({**part, "structure": (ONE_LAUNCH,), "strip_width": (16,), "panels_per_pass": (1,)} for part in flow.FAMILIES),
)


def fits(config: Config, _: object, device: DeviceLimits) -> bool:
    structure = config["structure"]
    if structure == SMALL_TILES:
        return all(config[each.name] == each.baseline for each in PARAMETERS)
    if structure == ONE_LAUNCH:
        return config["strip_width"] == 16 and config["panels_per_pass"] == 1 and flow.fits(config, device)
    if not flow.is_unused(config) or (structure != PANELS and device.compute_capability < 90):
        return False
    # A thread's cells come in fours, and the nearer they are to a square, the fewer operands they need.
    rows, cols = config["rows_per_thread"], config["cols_per_thread"]
    return config["panel_width"] in PANEL_WIDTHS and 4 <= cols <= 8 and rows <= 2 * cols and tile_fits(config, device)
