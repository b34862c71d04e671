"""cfd's tunables."""

from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.apps.streaming import hint_fits, load_hint
from tunedinia_power.gpu.limits import DeviceLimits

PLANES, QUAD_AND_ENERGY, RECORDS = range(3)

PARAMETERS = (
    Parameter.switch("renumbered", "keep the cells in an order in which neighbours lie near each other"),
    Parameter(
        "searches",
        (32, 64, 128, 256, 512, 1024, 2048, 4096, 8192),
        128,
        "renumbered: blocks that each search the mesh from a cell",
    ),
    Parameter("search_threads", (256, 512, 1024), 512, "renumbered: threads in such a block"),
    Parameter.switch("fused_stages", "one kernel sums a stage's fluxes and applies them"),
    Parameter.choice(
        "layout",
        ("an array per component", "density and momentum together", "records with pressure and wave speed"),
        "how the cells' state lies in memory",
    ),
    Parameter("block_size", (64, 128, 192, 256, 512, 1024), 192, "threads in a block"),
    Parameter("threads_per_cell", (1, 2, 4), 1, "threads that share a cell's four faces"),
    Parameter("least_threads_per_sm", (0, 768, 1024, 1280), 0, "threads for which an SM's registers must suffice"),
    Parameter.switch("fast_roots", "the hardware's approximate square roots and reciprocals"),
    load_hint("the mesh, so that they keep the state instead"),
    Parameter.switch("zigzag", "fused: each stage starts where the last ended, which is still in the cache"),
    Parameter.switch("overlap_launches", "fused: set up each stage while the one before it runs (Hopper and later)"),
)

OPTIMISATIONS = (
    Optimisation("renumbered cells", ("renumbered", "searches", "search_threads")),
    Optimisation("fused stages", ("fused_stages",)),
    Optimisation("packed state", ("layout",)),
    Optimisation("fast roots", ("fast_roots",)),
    Optimisation("block shape", ("block_size", "threads_per_cell", "least_threads_per_sm")),
    Optimisation("streaming loads", ("load_hint",)),
    Optimisation("zigzag", ("zigzag",)),
    Optimisation("overlapped launches", ("overlap_launches",)),
)


def fits(config: Config, _: object, device: DeviceLimits) -> bool:
    if not config["renumbered"] and (config["searches"], config["search_threads"]) != (128, 512):
        return False
    if not config["fused_stages"] and (config["zigzag"] or config["overlap_launches"]):
        return False
    if config["overlap_launches"] and device.compute_capability < 90:
        return False
    if not hint_fits(config, 16 if config["renumbered"] else 4, device):
        return False
    threads = config["least_threads_per_sm"]
    # A thread with one or two faces needs few registers as it is, and exact roots have none to spare.
    if threads and (config["threads_per_cell"] > 1 or not config["fast_roots"]):
        return False
    blocks, rest = divmod(threads, config["block_size"])
    return not rest and threads <= device.threads_per_sm and blocks <= device.blocks_per_sm
