"""hotspot as an App."""

from pathlib import Path

import numpy as np

from tunedinia_power.apps.chips import AMBIENT, FIELD_FILES, FINEST_GRID, temperature_tolerance
from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.grids import padded_rows, row_pitch
from tunedinia_power.apps.hotspot import files, space
from tunedinia_power.apps.hotspot.problem import Chip, small_problem
from tunedinia_power.apps.hotspot.reference import simulate
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Buffer, Input, Launch, Plan, View, ceil_div

_FLOP_PER_UPDATE = 8
_LEFTOVER_BLOCK = (32, 8)


def _shares(chip: Chip) -> tuple[float, float, float, float]:
    """What one step takes from the cell itself, a vertical neighbour, a horizontal one and the ambient."""
    vertical, horizontal, to_ambient = (chip.kelvin_per_watt * each for each in chip.conductances_w_per_k)
    vertical, horizontal = float(np.float32(vertical)), float(np.float32(horizontal))
    return 1 - 2 * vertical - 2 * horizontal - to_ambient, vertical, horizontal, to_ambient


def _weights(chip: Chip) -> tuple[float, ...]:
    """The kernels' centre, vertical, horizontal, per_watt and offset."""
    exact_centre, vertical, horizontal, to_ambient = _shares(chip)
    centre = float(np.float32(exact_centre))
    # Rounding the centre's weight would add up to 1e-5 K to every cell at every step. The offset takes that back.
    offset = to_ambient * AMBIENT + (exact_centre - centre) * chip.mean_temp
    return centre, vertical, horizontal, chip.kelvin_per_watt, offset


def _gain_weights(chip: Chip) -> tuple[float, ...]:
    """hotspot_gain steps a change, which is too small for the centre's rounding to show."""
    *shares, to_ambient = _shares(chip)
    return *shares, chip.kelvin_per_watt, to_ambient * AMBIENT, to_ambient


def _spreading_weights(chip: Chip, fused_steps: int) -> tuple[float, ...]:
    """hotspot_spread's scale, vertical and horizontal. The scale follows from the other two as they are rounded."""
    centre, vertical, horizontal, to_ambient = _shares(chip)
    vertical, horizontal = (float(np.float32(each / centre)) for each in (vertical, horizontal))
    return ((1 - to_ambient) / (1 + 2 * vertical + 2 * horizontal)) ** fused_steps, vertical, horizontal


def plan(config: Config, chip: Chip, _: DeviceLimits) -> Plan:
    rows, cols = chip.temp.shape
    pitch = row_pitch(cols)
    shape, block = (rows, cols, pitch), (config["block_size_x"], config["block_size_y"])
    passes = space.fused_passes(config, chip.steps)
    even, odd, gain = (Buffer(name, "float32", rows * pitch) for name in ("even", "odd", "gain"))
    temp, power, weights = Input("temp"), Input("power"), _weights(chip)

    def single_step(before: Input | Buffer, after: Buffer) -> Launch:
        across, down = block if config["tiling"] == space.PLAIN else _LEFTOVER_BLOCK
        grid = (ceil_div(cols, across) * ceil_div(rows, down),)
        return Launch("hotspot_step", grid, (across, down), (before, power, after, *shape, *weights))

    def fused_pass(index: int, before: Input | Buffer, after: Buffer) -> Launch:
        grid, shared_bytes = (space.fused_blocks(config, rows, cols),), space.shared_bytes(config)
        if config["tiling"] != space.HEATED_ONCE:
            return Launch("hotspot_fused", grid, block, (before, power, after, *shape, *weights), shared_bytes)
        if index == 0:
            return Launch("hotspot_gain", grid, block, (temp, power, after, *shape, *_gain_weights(chip)), shared_bytes)
        scalars = (*shape, *_spreading_weights(chip, config["fused_steps"]), index % 2, int(index == passes - 1))
        arguments = (before, gain, temp, after, *scalars)
        return Launch("hotspot_spread", grid, block, arguments, space.shared_bytes(config, spreading=True))

    launches = []
    before: Input | Buffer = temp
    for index in range(chip.steps - passes * (config["fused_steps"] - 1)):
        finds_gain = config["tiling"] == space.HEATED_ONCE and index == 0 and passes > 0
        after = gain if finds_gain else odd if index % 2 else even
        launches.append(fused_pass(index, before, after) if index < passes else single_step(before, after))
        before = after
    return Plan(tuple(launches), {"out": View(after, (rows, cols), pitch)})


def cost(config: Config, chip: Chip) -> Cost:
    passes, fused = space.fused_passes(config, chip.steps), config["fused_steps"]
    # When heated once, the second pass reads one field less than the others, and the last one more.
    bytes_per_cell, flop_per_cell = 12 * (chip.steps - passes * (fused - 1)), _FLOP_PER_UPDATE * chip.steps
    if config["tiling"] == space.HEATED_ONCE and passes:
        spreading_flop = 4 if chip.has_square_cells else 6
        flop_per_cell -= (_FLOP_PER_UPDATE - spreading_flop) * fused * (passes - 1)
    return Cost(memory_bytes=bytes_per_cell * chip.temp.size, flop=flop_per_cell * chip.temp.size)


def describe(chip: Chip, solution: Arrays) -> str:
    out = solution["out"]
    rows, cols = out.shape
    text = f"{rows} × {cols} cells after {chip.steps} steps: {out.min():.3f} to {out.max():.3f} K"
    text += f", mean {out.mean(dtype=np.float64):.3f} K."
    if max(rows, cols) > FINEST_GRID:
        text += f"\nSides of over {FINEST_GRID} cells keep the cell size of {FINEST_GRID}, so the chip is larger."
    return text


APP = App(
    name="hotspot",
    summary="Temperature of a chip over time: a five-point stencil",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    families=space.FAMILIES,
    settings=(
        Setting("rows", 4096, "rows of the grid; square files need neither side", maximum=2**29, sizing=True),
        Setting("cols", 4096, "columns of the grid", maximum=2**29, sizing=True),
        Setting("steps", 120, "time steps", maximum=10**6, sizing=True),
        seed_setting("the generated fields"),
    ),
    input_files=FIELD_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda chip: (*chip.temp.shape, chip.steps),
    size_axes=(0, 1),
    constants=lambda chip: {"SQUARE_CELLS": int(chip.has_square_cells)},
    inputs=lambda chip: {"temp": padded_rows(chip.temp), "power": padded_rows(chip.power)},
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=simulate,
    tolerances=lambda chip: {"out": temperature_tolerance(chip.largest_temp)},
    reference=simulate,
    write=files.write,
    describe=describe,
)
