"""The apps' kernels as specimens."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from tunedinia_power.apps.contract import App
from tunedinia_power.apps.registry import load_app
from tunedinia_power.apps.settings import parse_settings
from tunedinia_power.collect.describe import busiest_launch, kernel_name
from tunedinia_power.collect.specimen import Prepared, Specimen, save_inputs
from tunedinia_power.errors import CompileError
from tunedinia_power.gpu.compiler import compile_ptx
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.occupancy import require_launchable
from tunedinia_power.gpu.plan import Plan, Repeat, Step
from tunedinia_power.gpu.source_text import SourceText
from tunedinia_power.predict.models.ptx.program import Program

_MOST_STEPS = 12
_LOOP_TURNS = 10
_MOST_DRAWS = 60


def prepare_app(name: str, shapes: int, device: DeviceLimits, folder: Path) -> Prepared:
    """The baseline and random configurations, on the default problem.

    A specimen is the start of the app's plan. A lone launch from its middle could not be replayed, as it may use up
    what earlier steps set up.
    """
    app = load_app(name)
    problem = app.load([], parse_settings(app.settings))
    inputs = folder / name
    save_inputs(inputs, app.inputs(problem))
    prepared, source = Prepared([], []), SourceText.of_file(app.kernels)
    for config in islice(_configurations(app, problem, device), _MOST_DRAWS):
        shape = " ".join(f"{parameter}={value}" for parameter, value in config.items())
        plan = opening(app.plan(config, problem, device))
        if not any(plan.launches()) or any(shape == earlier.shape for earlier in prepared.specimens):
            continue
        try:
            ptx, cubin = compile_ptx(source, app.defines(config, problem), device.compute_capability)
            require_launchable(plan, cubin, device)
        except CompileError as error:
            prepared.skipped.append(f"{name} ({shape}): {error}")
        else:
            kernel = kernel_name(name, busiest_launch(plan, Program(ptx)).kernel)
            prepared.specimens.append(Specimen(name, kernel, shape, cubin, plan, inputs, ptx))
        if len(prepared.specimens) == shapes or len(prepared.skipped) == shapes:
            break
    return prepared


def opening(plan: Plan) -> Plan:
    return Plan(tuple(_unrolled(plan.steps[:_MOST_STEPS])))


def _unrolled(steps: Sequence[Step]) -> Iterator[Step]:
    """The profiler cannot follow a loop that the device steers. In the shipped apps, a turn too many does nothing."""
    for step in steps:
        yield from step.steps * min(step.at_most, _LOOP_TURNS) if isinstance(step, Repeat) else (step,)


def _configurations(app: App[Any], problem: Any, device: DeviceLimits) -> Iterator[dict[str, int]]:
    yield app.baseline
    draw = random.Random(app.name)
    choices = {stage: app.configurations(problem, device, stage) for stage in app.stages}
    for _ in range(_MOST_DRAWS):
        drawn = {stage: draw.choice(configs) for stage, configs in choices.items()}
        config = {parameter.name: drawn[parameter.stage][parameter.name] for parameter in app.parameters}
        if app.fits(config, problem, device):
            yield config
