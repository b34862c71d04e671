"""nn as an App."""

from pathlib import Path

import numpy as np

from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.nn import files, space
from tunedinia_power.apps.nn.problem import KEYS_PER_PASS, MOST_DEGREES, MOST_RECORDS, Search, small_problem
from tunedinia_power.apps.nn.reference import nearest
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Buffer, Fill, Input, Launch, Plan, Step, View, ceil_div, round_up
from tunedinia_power.gpu.tolerance import EXACT

_KEY_BYTES = 8
_FLOP_PER_DISTANCE = 5
_LINES_SHOWN = 10
_INFINITY_BITS = 0x7F800000


def inputs(search: Search) -> Arrays:
    """A record at infinity makes an odd count even, for loads of two."""
    if search.count % 2 == 0:
        return {"locations": search.locations}
    return {"locations": np.pad(search.locations, ((0, 1), (0, 0)), constant_values=np.inf)}


def plan(config: Config, search: Search, device: DeviceLimits) -> Plan:
    count, threads, query = round_up(search.count, 2), config["block_size"], (search.lat, search.lng)
    chunks = ceil_div(count, threads * config["loads_in_flight"] * config["records_per_load"])
    blocks = min(chunks, config["blocks_per_sm"] * device.sm_count)
    candidates, arrivals = Buffer("candidates", "uint64", blocks * search.list_length), Buffer("arrivals", "uint32", 1)
    distances, indices = Buffer("distances", "float32", search.k), Buffer("indices", "int32", search.k)
    bounds = Buffer("bounds", "uint32", KEYS_PER_PASS)
    next_key, shared_bytes = Buffer("next_key", "uint64", 1), _KEY_BYTES * threads

    steps: list[Step] = [Fill(arrivals)] if config["last_block_finishes"] else []
    records: Input | Buffer = Input("locations")
    if not config["fused_selection"]:
        squares = Buffer("squares", "float32", count)
        steps.append(Launch("nn_distances", (ceil_div(count, threads),), (threads,), (records, squares, count, *query)))
        records = squares
    for first in range(0, search.k, KEYS_PER_PASS):
        wanted = min(KEYS_PER_PASS, search.k - first)
        results = (distances, indices, next_key, first, wanted)
        arguments = (records, count, *query, candidates, arrivals, bounds, *results)
        if config["shared_bound"]:
            steps.append(Fill(bounds, _INFINITY_BITS))
        steps.append(Launch("nn_select", (blocks,), (threads,), arguments, shared_bytes))
        if not config["last_block_finishes"]:
            merged, overlap = (candidates, blocks * wanted, *results), bool(config["overlap_launches"])
            steps.append(Launch("nn_finish", (1,), (threads,), merged, shared_bytes, overlap=overlap))
    return Plan(tuple(steps), {"distances": View(distances, (search.k,)), "indices": View(indices, (search.k,))})


def cost(config: Config, search: Search) -> Cost:
    passes = ceil_div(search.k, KEYS_PER_PASS)
    if config["fused_selection"]:
        return Cost(memory_bytes=8 * passes * search.count, flop=_FLOP_PER_DISTANCE * passes * search.count)
    return Cost(memory_bytes=(12 + 4 * passes) * search.count, flop=_FLOP_PER_DISTANCE * search.count)


def describe(search: Search, solution: Arrays) -> str:
    heading = f"The {search.k} nearest of {search.count:,} records to ({search.lat:g}, {search.lng:g}):"
    lines = files.result_lines(search, {name: array[:_LINES_SHOWN] for name, array in solution.items()})
    more = [f"and {search.k - _LINES_SHOWN} more"] if search.k > _LINES_SHOWN else []
    return "\n".join([heading, *lines, *more])


APP = App(
    name="nn",
    summary="The records nearest to a place: distances, and a selection of the least",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    settings=(
        Setting("records", 2**26, "records to generate", maximum=MOST_RECORDS, sizing=True),
        Setting("k", 5, "how many of the nearest to find", maximum=10**6, sizing=True),
        Setting("lat", 30.0, "latitude of the query", minimum=-MOST_DEGREES, maximum=MOST_DEGREES),
        Setting("lng", 90.0, "longitude of the query", minimum=-MOST_DEGREES, maximum=MOST_DEGREES),
        seed_setting("the generated records"),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda search: (search.count, search.k),
    constants=lambda search: {"LIST_LENGTH": search.list_length},
    inputs=inputs,
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=nearest,
    tolerances=lambda search: {"distances": EXACT, "indices": EXACT},
    write=files.write,
    describe=describe,
)
