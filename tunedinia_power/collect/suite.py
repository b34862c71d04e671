"""The microbenchmarks as specimens: compiled, and sized for a device."""

import math
import os
import random
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.collect.recipes import (
    OPERATION_CYCLES,
    RECIPES,
    Fetch,
    Format,
    Mix,
    Pattern,
    Pipeline,
    Reach,
    Recipe,
    family_of,
)
from tunedinia_power.collect.specimen import Prepared, Specimen
from tunedinia_power.errors import CompileError
from tunedinia_power.gpu.compiler import Cubin
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.occupancy import require_launchable
from tunedinia_power.gpu.plan import Argument, Buffer, Input, Launch, Plan, ceil_div
from tunedinia_power.gpu.ptx import compile_for_chip
from tunedinia_power.gpu.source_text import SourceText
from tunedinia_power.gpu.textures import Texture

MOST_SHAPES = 6

_NOISE = Input("noise")
_INPUTS = {Format.HALF: "halves", Format.BFLOAT: "bfloats", Format.TF32: _NOISE.name, Format.DOUBLE: "doubles"}
_LAUNCH_CYCLES = 400_000
_L1_FLOATS = 4096
_LEAST_FLOATS = 1 << 21
_LEAST_NARROW_NUMBERS = 1 << 23
_DOUBLES = 1 << 16
_CONTENDED_SLOWDOWN = 30
_STEP_CYCLES, _FETCHING_STEP_CYCLES = 200, 600
# Blocks per SM and threads per block. Each kernel draws one from every line, so all span idle to full.
_MIX_SHAPES = (
    ((4, 256), (8, 128), (2, 512), (8, 256), (2, 1024), (24, 256), (48, 128)),
    ((1, 128), (2, 32), (1, 256), (2, 64), (3, 128)),
    ((0.25, 1024), (0.5, 512), (0.4, 256), (0.6, 1024), (0.75, 256)),
    ((2, 128), (1, 64), (1, 512), (3, 32), (6, 64)),
    ((0.05, 256), (0.1, 1024), (0.2, 64), (0.15, 512)),
    ((64, 32), (16, 512), (32, 64), (12, 1024)),
)
# The same for pipelines. On all SMs the tensor cores reach the power cap, where readings are slow, so most use fewer.
_PIPELINE_SHAPES = (
    ((2, 256), (4, 128), (8, 256), (12, 128)),
    ((0.5, 256), (0.4, 256), (0.6, 256)),
    ((1, 128), (0.75, 128)),
    ((0.25, 256), (0.3, 128), (0.2, 256)),
    ((0.1, 256), (0.05, 128), (0.15, 128)),
    ((1, 256), (2, 128)),
)
# How often the largest side is halved, and threads per block.
_PATTERN_SHAPES = (
    ((0, 256), (0, 512), (0, 128)),
    ((2, 128), (2, 256), (2, 512)),
    ((1, 32), (1, 64)),
    ((1, 1024), (0, 1024)),
    ((3, 128), (3, 64), (3, 256)),
    ((0, 64), (0, 32)),
)
_BLOCKS_PER_SM_IN_ANY_GRID = (8, 1, 4, 0.5, 2, 16)
_HEAVY_SIDE = 512


def prepare_suite(families: Collection[str], shapes: int, device: DeviceLimits, inputs: Path) -> Prepared:
    """In rounds of one shape a kernel, so that a collection that is cut short holds every kernel and kind of shape.

    `inputs` is where the arrays of `suite_inputs` will be.
    """
    recipes = [recipe for recipe in RECIPES if family_of(recipe.name) in families]
    rounds: list[list[Specimen]] = [[] for _ in range(shapes)]
    skipped = [
        f"{recipe.name}: this GPU lacks its instructions"
        for recipe in recipes
        if not recipe.runs_on(device.compute_capability)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs: dict[str, Future[tuple[str, Cubin]]] = {}
        recipes = [recipe for recipe in recipes if recipe.runs_on(device.compute_capability)]
        for code in map(_code, recipes):
            jobs[str(code)] = jobs.get(str(code)) or pool.submit(_compile, *code, device)
        for number, recipe in enumerate(recipes):
            launches, first = list(_launches(recipe, device))[:shapes], number % shapes
            for group, (shape, launch) in zip(rounds, launches[first:] + launches[:first], strict=True):
                plan = Plan((launch,))
                try:
                    ptx, cubin = jobs[str(_code(recipe))].result()
                    require_launchable(plan, cubin, device)
                except CompileError as error:
                    skipped.append(f"{recipe.name} ({shape}): {error}")
                else:
                    group.append(Specimen(family_of(recipe.name), recipe.name, shape, cubin, plan, inputs, ptx))
    # Neighbours in time share the chip's temperature, so they should not share a family as well.
    for number, group in enumerate(rounds):
        random.Random(number).shuffle(group)
    return Prepared([specimen for group in rounds for specimen in group], skipped)


def suite_inputs(device: DeviceLimits) -> dict[str, NDArray[Any]]:
    """Random numbers between -1 and 1, in each format."""
    draw = np.random.default_rng(0)
    noise = 2 * draw.random(_narrow_numbers(device), np.float32) - 1
    arrays: dict[Format, NDArray[Any]] = {
        Format.TF32: noise[: largest_floats(device)],
        Format.HALF: noise.astype(np.float16),
        Format.BFLOAT: (noise.view(np.uint32) >> 16).astype(np.uint16),
        Format.DOUBLE: draw.uniform(-1, 1, _DOUBLES),
    }
    return {_INPUTS[numbers]: array for numbers, array in arrays.items()}


def largest_floats(device: DeviceLimits) -> int:
    """Over four times the L2 cache."""
    return max(_LEAST_FLOATS, 1 << device.l2_bytes.bit_length())


def mix_launches(mix: Mix, device: DeviceLimits) -> Iterator[tuple[str, Launch]]:
    macros, largest = mix.defines, largest_floats(device)
    floats = {Reach.L1: _L1_FLOATS, Reach.L2: largest // 32, Reach.DRAM: largest}[mix.reach]
    image: Argument = np.uint64(0)
    elements = floats // macros["WORDS"]
    if macros["TEXTURE_READS"]:
        elements = _side(floats)
        image = Texture(_NOISE.name, side=max(elements, 128), interpolated=mix.interpolated)
    cycles = sum(macros[name] * each for name, each in OPERATION_CYCLES.items()) * (4 if macros["SCATTERED"] else 1)
    cycles *= _CONTENDED_SLOWDOWN if macros["COUNTERS"] else 1
    accesses = max(macros["READS"], macros["WRITES"], macros["TEXTURE_READS"])
    draw = random.Random(mix.name)
    for blocks_per_sm, threads in map(draw.choice, _MIX_SHAPES):
        blocks = math.ceil(blocks_per_sm * device.sm_count)
        warps_per_sm = math.ceil(blocks_per_sm) * threads // 32
        turns = math.ceil(_LAUNCH_CYCLES / (cycles * max(warps_per_sm, 16)))
        if mix.reach is Reach.DRAM:
            # With less traffic, the next launch would find it all in the cache.
            floats_per_access = 8 if macros["SCATTERED"] else macros["WORDS"]
            turns = max(turns, ceil_div(floats, blocks * threads * accesses * floats_per_access))
        out = Buffer("out", "float32", max(largest, blocks * threads))
        arguments = (_NOISE, out, image, np.uint32(elements - 1), turns)
        yield f"{blocks}x{threads}", Launch("mix", (blocks,), (threads,), arguments)


def pipeline_launches(pipeline: Pipeline, device: DeviceLimits) -> Iterator[tuple[str, Launch]]:
    macros, largest = pipeline.defines, largest_floats(device)
    numbers, tile_bytes = Format(macros["FORMAT"]), macros["TILE_BYTES"]
    whole_bytes = largest * (4 if numbers is Format.TF32 else 2)
    reach_bytes = whole_bytes if pipeline.reach is Reach.DRAM else largest // 8
    step_cycles = _STEP_CYCLES if macros["FETCH"] == Fetch.ONCE else _FETCHING_STEP_CYCLES
    draw = random.Random(pipeline.name)
    for blocks_per_sm, threads in map(draw.choice, _PIPELINE_SHAPES):
        blocks = math.ceil(blocks_per_sm * device.sm_count)
        columns = math.isqrt(blocks) if macros["PANELS"] else 1
        blocks -= blocks % columns
        steps = _LAUNCH_CYCLES // (step_cycles * math.ceil(blocks_per_sm))
        if pipeline.reach is Reach.DRAM and not macros["PANELS"]:
            steps = max(steps, ceil_div(whole_bytes, blocks * tile_bytes))
        mask, turns = np.uint32(2 * reach_bytes // tile_bytes - 1), ceil_div(steps, macros["STEPS_PER_TURN"])
        arguments = (Input(_INPUTS[numbers]), Buffer("out", "float32", largest), mask, turns)
        shared_bytes = macros["STAGES"] * (tile_bytes + 8)
        yield (
            f"{blocks}x{threads}",
            Launch("pipeline", (blocks // columns, columns), (threads,), arguments, shared_bytes),
        )


def pattern_launches(pattern: Pattern, device: DeviceLimits) -> Iterator[tuple[str, Launch]]:
    largest = largest_floats(device)
    source, words = (_NOISE, largest) if pattern.narrow is None else (Input(_INPUTS[pattern.narrow]), largest // 2)
    draw = random.Random(pattern.name)
    for options, blocks_per_sm in zip(_PATTERN_SHAPES, _BLOCKS_PER_SM_IN_ANY_GRID, strict=True):
        halvings, threads = draw.choice(options)
        side = (_HEAVY_SIDE if pattern.heavy else _side(words // 2)) >> halvings
        blocks = math.ceil(blocks_per_sm * device.sm_count) if pattern.any_grid else side * side // threads
        image: Argument = np.uint64(0)
        if family_of(pattern.name) == "image":
            image = Texture(_NOISE.name, side=side, interpolated=True)
        arguments = (source, Buffer("out", "float32", largest), image, side)
        yield f"{blocks}x{threads} side {side}", Launch(pattern.name, (blocks,), (threads,), arguments)


def _side(floats: int) -> int:
    """Of the largest square with a power of two for a side."""
    return 1 << (floats.bit_length() - 1) // 2


def _narrow_numbers(device: DeviceLimits) -> int:
    return max(_LEAST_NARROW_NUMBERS, largest_floats(device))


def _launches(recipe: Recipe, device: DeviceLimits) -> Iterator[tuple[str, Launch]]:
    if isinstance(recipe, Pattern):
        return pattern_launches(recipe, device)
    return mix_launches(recipe, device) if isinstance(recipe, Mix) else pipeline_launches(recipe, device)


def _code(recipe: Recipe) -> tuple[str, Mapping[str, int]]:
    """Its file and macros."""
    if isinstance(recipe, Pattern):
        return "patterns.cu" if recipe.narrow is None else "narrow.cu", {}
    return "mix.cu" if isinstance(recipe, Mix) else "pipeline.cu", recipe.defines


def _compile(file: str, defines: Mapping[str, int], device: DeviceLimits) -> tuple[str, Cubin]:
    return compile_for_chip(SourceText.of_file(Path(__file__).with_name(file)), defines, device.compute_capability)
