"""cfd as an App."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tunedinia_power.apps.cfd import files, space
from tunedinia_power.apps.cfd.plan import cost, inputs, plan
from tunedinia_power.apps.cfd.problem import Flow, rough_flow, simulate
from tunedinia_power.apps.contract import App, Arrays, Config
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.errors import InputError
from tunedinia_power.gpu.plan import Executor, execute
from tunedinia_power.gpu.tolerance import Tolerance

_TRIAL_STEPS = 3


def small_problem(flow: Flow) -> Flow:
    if flow.path:
        # Tuning starts here, and should name a mesh that fails at once rather than blame every configuration.
        reference(replace(flow, steps=min(flow.steps, _TRIAL_STEPS)))
    return rough_flow(cells=1201, steps=3)


def tolerances(flow: Flow) -> dict[str, Tolerance]:
    # Variants round differently, and over a long run that adds up.
    return {"states": Tolerance(absolute=2e-5 * max(1.0, flow.steps / 100))}


def solve(executor: Executor, config: Config, flow: Flow) -> Arrays:
    return _checked(flow, execute(executor, plan(config, flow, executor.device)))


def reference(flow: Flow) -> Arrays:
    return _checked(flow, simulate(flow))


def _checked(flow: Flow, outputs: Arrays) -> Arrays:
    states = outputs["states"]
    if (broken := ~np.isfinite(states).all(axis=1) | (states[:, 0] <= 0)).any():
        origin = f"{flow.path}: " if flow.path else ""
        raise InputError(
            f"{origin}within {flow.steps} steps the flow breaks down in {broken.sum()} cells, of which the first is "
            f"cell {broken.argmax() + 1}. Check that each cell's vectors point outwards and add up to zero, and that "
            "cells are not much larger than 1, since the time step does not scale with them"
        )
    return {"out": np.ascontiguousarray(states.T)}


def describe(flow: Flow, solution: Arrays) -> str:
    density, energy = solution["out"][[0, -1]]
    return (
        f"{flow.cells:,} cells after {flow.steps} steps: density {density.min():.5f} to {density.max():.5f}, "
        f"energy {energy.min():.5f} to {energy.max():.5f}."
    )


APP = App(
    name="cfd",
    summary="Compressible flow on an unstructured mesh: the Euler equations by finite volumes",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    settings=(
        Setting("cells", 2_000_000, "cells of the generated mesh", maximum=files.MOST_CELLS, sizing=True),
        Setting("steps", 10, "iterations, of three stages each", maximum=10**5, sizing=True),
        Setting("order", "shuffled", "of the generated cells: at random, or in layers", choices=("shuffled", "swept")),
        seed_setting("the generated mesh"),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda flow: (flow.cells, flow.steps),
    inputs=inputs,
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=simulate,
    tolerances=tolerances,
    solve=solve,
    reference=reference,
    write=files.write,
    describe=describe,
)
