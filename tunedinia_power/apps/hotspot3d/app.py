"""hotspot3D as an App."""

from pathlib import Path

import numpy as np

from tunedinia_power.apps.chips import AMBIENT, FINEST_GRID, temperature_tolerance
from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.grids import padded_rows, row_pitch
from tunedinia_power.apps.hotspot3d import files, space
from tunedinia_power.apps.hotspot3d.problem import MOST_LAYERS, MOST_SIZE, Stack, small_problem
from tunedinia_power.apps.hotspot3d.reference import simulate
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Buffer, Fill, Input, Launch, Plan, Step, View, ceil_div

_FLOP_PER_UPDATE = 10
_WORDS_PER_SECTOR = 8  # With local waits, each tile counts its passes in a sector of its own.


def _weights(stack: Stack) -> tuple[float, ...]:
    """The kernels' centre, lateral, vertical, per_watt and offset."""
    lateral, vertical = float(np.float32(stack.lateral)), float(np.float32(stack.vertical))
    exact_centre = 1 - 4 * lateral - 3 * vertical
    centre = float(np.float32(exact_centre))
    # The offset takes back what rounding the centre weight would add to every cell at every step.
    offset = vertical * AMBIENT + (exact_centre - centre) * stack.mean_temp
    return centre, lateral, vertical, stack.kelvin_per_watt, offset


def plan(config: Config, stack: Stack, _: DeviceLimits) -> Plan:
    size, pitch = stack.size, row_pitch(stack.size)
    fields = [Buffer(name, "float32", stack.layers * size * pitch) for name in ("even", "odd")]
    block, scalars = (config["block_size_x"], config["block_size_y"]), (size, pitch, *_weights(stack))
    passes = ceil_div(stack.steps, config["fused_steps"])
    resident = config["tiling"] == space.RESIDENT_TILES
    arrivals = Buffer("arrivals", "uint32", _WORDS_PER_SECTOR * space.most_tiles(config, size) if resident else 0)
    launches, passes_each = (1, passes) if resident else (passes, 1)

    steps: list[Step] = [Fill(arrivals)] if resident else []
    for index in range(launches):
        after, other = fields[index % 2], fields[1 - index % 2]
        arrays = (other if index else Input("temp"), Input("power"), after)
        overlap = bool(config["overlap_launches"] and index)
        if config["tiling"] == space.MARCHING:
            grid = (ceil_div(size, block[0] * config["cols_per_thread"]), ceil_div(size, block[1]))
            steps.append(Launch("hotspot3d_step", grid, block, (*arrays, *scalars), overlap=overlap))
            continue
        count = (stack.steps + index) // launches  # These add up to all steps, and differ by one at most.
        longest = ceil_div(count, passes_each)
        arguments = (*arrays, other, arrivals, count, passes_each, *space.halo(config, longest), *scalars)
        grid, shared_bytes = space.tile_grid(config, size, longest), space.shared_bytes(config, stack.layers)
        steps.append(Launch("hotspot3d_tiles", grid, block, arguments, shared_bytes, resident, overlap))
    return Plan(tuple(steps), {"out": View(fields[(passes - 1) % 2], stack.temp.shape, pitch)})


def cost(config: Config, stack: Stack) -> Cost:
    passes = 1 if config["tiling"] == space.RESIDENT_TILES else ceil_div(stack.steps, config["fused_steps"])
    return Cost(memory_bytes=12 * stack.temp.size * passes, flop=_FLOP_PER_UPDATE * stack.temp.size * stack.steps)


def describe(stack: Stack, solution: Arrays) -> str:
    out = solution["out"]
    text = f"{stack.size} × {stack.size} × {stack.layers} cells after {stack.steps} steps: "
    text += f"{out.min():.3f} to {out.max():.3f} K, mean {out.mean(dtype=np.float64):.3f} K."
    if stack.size > FINEST_GRID:
        text += f"\nSides of over {FINEST_GRID} cells keep the cell size of {FINEST_GRID}, so the chip is larger."
    return text


APP = App(
    name="hotspot3D",
    summary="Temperature of a chip of several layers over time: a seven-point stencil",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    settings=(
        Setting("size", 512, "rows, and columns, of each layer", maximum=MOST_SIZE, sizing=True),
        Setting("layers", 8, "layers; with text files, this or size gives the other", maximum=MOST_LAYERS, sizing=True),
        Setting("steps", 100, "time steps", maximum=10**6, sizing=True),
        seed_setting("the generated fields"),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda stack: (stack.size, stack.layers, stack.steps),
    size_axes=(0, 1),
    constants=lambda stack: {"LAYERS": stack.layers},
    inputs=lambda stack: {"temp": padded_rows(stack.temp), "power": padded_rows(stack.power)},
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=simulate,
    tolerances=lambda stack: {"out": temperature_tolerance(stack.largest_temp)},
    write=files.write,
    describe=describe,
)
