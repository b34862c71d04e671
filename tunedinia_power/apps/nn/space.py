"""nn's tunables."""

from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.apps.nn.problem import Search
from tunedinia_power.apps.registers import register_budget
from tunedinia_power.apps.streaming import hint_fits, load_hint
from tunedinia_power.gpu.limits import DeviceLimits

THREAD_LISTS, WARP_LISTS = range(2)
_REGISTERS_FOR_INDICES = 16
_REGISTERS_FOR_INSERTING = 8

PARAMETERS = (
    Parameter.switch("fused_selection", "select while computing distances, so that these never reach memory"),
    Parameter.choice("lists", ("one a thread", "one a warp"), "who keeps the nearest records so far"),
    Parameter("block_size", (64, 128, 256, 512, 1024), 256, "threads in a block"),
    Parameter("blocks_per_sm", (1, 2, 3, 4, 6, 8, 16), 4, "blocks that select, for each SM"),
    Parameter("records_per_load", (1, 2), 1, "neighbouring records that a thread loads at once"),
    Parameter("loads_in_flight", (1, 2, 4, 8, 16, 32), 1, "loads that a thread starts before it uses the first"),
    load_hint("the records"),
    Parameter.switch("shared_bound", "warp lists: warps tell each other how near their records are"),
    Parameter.switch("overlap_launches", "set up the merge of all lists while they are made (Hopper and later)"),
    Parameter.switch("last_block_finishes", "the last block to end merges all lists, not a further launch"),
)

OPTIMISATIONS = (
    Optimisation("fused selection", ("fused_selection",)),
    Optimisation("a list per warp", ("lists",)),
    Optimisation("wide loads", ("records_per_load",)),
    Optimisation("loads in flight", ("loads_in_flight",)),
    Optimisation("shared bound", ("shared_bound",)),
    Optimisation("grid shape", ("block_size", "blocks_per_sm")),
    Optimisation("streaming loads", ("load_hint",)),
    Optimisation("overlapped merge", ("overlap_launches",)),
    Optimisation("last block finishes", ("last_block_finishes",)),
)


def fits(config: Config, search: Search, device: DeviceLimits) -> bool:
    # Fewer threads cannot keep memory busy, and more would only wait for a place.
    threads = config["block_size"] * config["blocks_per_sm"]
    if not 256 <= threads <= device.threads_per_sm or config["blocks_per_sm"] > device.blocks_per_sm:
        return False
    # These gain microseconds, which cannot show beside a second pass over memory.
    finer = config["load_hint"] or config["overlap_launches"] or config["last_block_finishes"]
    if finer and not config["fused_selection"]:
        return False
    if config["overlap_launches"] and (device.compute_capability < 90 or config["last_block_finishes"]):
        return False
    if not hint_fits(config, 8 * config["records_per_load"], device):
        return False
    registers = 2 * config["loads_in_flight"] * config["records_per_load"] + _REGISTERS_FOR_INDICES
    if config["lists"] == WARP_LISTS:
        return registers <= register_budget(threads)
    # Long lists would leave no grid at all, so their blocks may take turns on an SM.
    registers += 2 * search.list_length + _REGISTERS_FOR_INSERTING
    return not config["shared_bound"] and registers <= register_budget(config["block_size"])
