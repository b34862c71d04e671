"""The elimination in one launch: its tunables and steps. Its device code is in `elimination_flow.cuh`."""

from collections.abc import Iterator

from tunedinia_power.apps.contract import Config, Family, Optimisation, Parameter
from tunedinia_power.apps.elimination import padded_shape
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Buffer, Fill, Input, Launch, Step, ceil_div

_SHAPE_NAMES = ("panel_width", "block_size_x", "block_size_y", "rows_per_thread", "cols_per_thread")
# Each square tile, with the counts of blocks that give an SM at least eight warps and fit its registers.
_BLOCKS_BY_SHAPE: dict[tuple[int, ...], tuple[int, ...]] = {
    (32, 8, 8, 4, 4): (4, 6, 8),
    (64, 8, 8, 8, 8): (4, 6, 8),
    (64, 8, 16, 4, 8): (2, 3, 4),
    (64, 16, 8, 8, 4): (2, 3, 4),
    (64, 16, 16, 4, 4): (1, 2, 3, 4),
    (128, 8, 16, 8, 16): (2,),
    (128, 16, 8, 16, 8): (2,),
    (128, 16, 16, 8, 8): (1, 2),
    (128, 32, 16, 8, 4): (1,),
}
_LEAST_STAGED_PIVOTS = 8
_OTHER_SHARED_BYTES = 3328  # The diagonal's rows and columns, and what CUDA reserves for a block.

PARAMETERS = (
    Parameter("blocks_per_sm", (1, 2, 3, 4, 6, 8), 1, "blocks of the one launch that share an SM and its registers"),
    Parameter("handoffs", (1, 2, 4, 8, 16), 1, "parts in which a tile's results are passed on to other blocks"),
    Parameter("stage_count", (2, 3, 4), 2, "sets of staged pivots in shared memory, of which one is in use"),
    Parameter.switch("unroll_stage", "apply all staged pivots in one turn of the loop, rather than eight"),
    Parameter.choice(
        "cell_order",
        ("by rows", "back and forth by rows", "back and forth by columns"),
        "the order in which a thread applies a pivot to its cells",
    ),
)

UNUSED: Family = {each.name: (each.baseline,) for each in PARAMETERS}
"""Where the other structures lie."""
FAMILIES: tuple[Family, ...] = tuple(
    {name: (value,) for name, value in zip(_SHAPE_NAMES, shape, strict=True)} | {"blocks_per_sm": blocks}
    for shape, blocks in _BLOCKS_BY_SHAPE.items()
)


def optimisations(within: tuple[str, ...]) -> tuple[Optimisation, ...]:
    """`within` are the parameters that choose this structure and its tile."""
    return (
        Optimisation("blocks that share an SM", ("blocks_per_sm",), within=(*within, *_SHAPE_NAMES)),
        Optimisation("early hand-offs", ("handoffs",)),
        Optimisation("deeper staging", ("stage_count",)),
        Optimisation("unrolled stages", ("unroll_stage",)),
        Optimisation("order of the cells", ("cell_order",)),
    )


def is_unused(config: Config) -> bool:
    return all(config[each.name] == each.baseline for each in PARAMETERS)


def fits(config: Config, device: DeviceLimits) -> bool:
    blocks, staged = config["blocks_per_sm"], config["staged_pivots"]
    if blocks not in _BLOCKS_BY_SHAPE.get(tuple(config[name] for name in _SHAPE_NAMES), ()):
        return False
    # Nothing can use a part of a stage.
    if not _LEAST_STAGED_PIVOTS <= staged <= config["panel_width"] // config["handoffs"]:
        return False
    if config["unroll_stage"] and staged == _LEAST_STAGED_PIVOTS:
        return False
    return blocks * (_shared_bytes(config) + _OTHER_SHARED_BYTES) <= device.shared_bytes_per_sm


def steps(config: Config, n: int, device: DeviceLimits, factors: Buffer, reduced_rhs: Buffer) -> Iterator[Step]:
    _, pitch = padded_shape(n)
    tiles = ceil_div(n, config["panel_width"])
    counters = Buffer("counters", "uint32", 2 * tiles + 1)
    multipliers = Buffer("multipliers", "float32", factors.length)
    yield Fill(counters)
    yield Launch(
        "eliminate_tiles",
        (min(tiles**2, device.sm_count * config["blocks_per_sm"]),),
        (config["block_size_x"], config["block_size_y"]),
        (Input("matrix"), Input("rhs"), factors, multipliers, reduced_rhs, counters, tiles, pitch),
        _shared_bytes(config),
    )


def _shared_bytes(config: Config) -> int:
    """Each staged pivot has its multipliers, its row and its right-hand side."""
    return 4 * config["stage_count"] * config["staged_pivots"] * (2 * config["panel_width"] + 1)
