"""gaussian as an App."""

import logging
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.gaussian import files, space
from tunedinia_power.apps.gaussian.plan import inputs, plan
from tunedinia_power.apps.gaussian.problem import System, dominant_system
from tunedinia_power.apps.gaussian.reference import eliminate
from tunedinia_power.apps.gaussian.soundness import checked_solution, estimated_error
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.gpu.plan import Executor, execute
from tunedinia_power.gpu.tolerance import Tolerance, largest_magnitude

_NOTABLE_ERROR = 1e-3
_OTHER_SOLUTION = 0.1

log = logging.getLogger(__name__)


def cost(_: Config, system: System) -> Cost:
    """The matrix is read once and written once at least; how much more the cache absorbs depends on the device."""
    return Cost(memory_bytes=8 * system.n**2, flop=2 * system.n**3 / 3 + 2 * system.n**2)


def small_problem(system: System) -> System:
    """Three of the widest panels, the last nearly empty."""
    if system.path:
        # Tuning starts here, and should name a failing pivot rather than blame every configuration for the NaNs.
        reference(system)
    return dominant_system(261, seed=1)


def tolerances(_: System) -> dict[str, Tolerance]:
    # Purely relative, so that tiny elements count too. The small problem has no cancellation, and at full size all
    # configurations agree to the bit.
    return dict.fromkeys(("factors", "c", "x"), Tolerance(relative=1e-5))


def solve(executor: Executor, config: Config, system: System) -> Arrays:
    return checked_solution(system, execute(executor, plan(config, system, executor.device)))


def reference(system: System) -> Arrays:
    solution = checked_solution(system, eliminate(system))
    if system.path:
        _warn_of_float32(system, solution["x"])
    return solution


def _warn_of_float32(system: System, x: NDArray[np.float32]) -> None:
    """The reference's float64 hides what the GPU will make of an unstable matrix."""
    error = largest_magnitude(eliminate(system, np.float32)["x"] - x) / (largest_magnitude(x) or 1.0)
    if not error <= _NOTABLE_ERROR:
        outcome = f"errs by about {error:.0e} of the largest element of x" if error < 1 else "leaves no correct digit"
        log.warning("%s needs a solver that pivots: in float32, as on the GPU, elimination %s", system.path, outcome)


def describe(system: System, solution: Arrays) -> str:
    x, error = solution["x"], estimated_error(system, solution)
    shown = np.array2string(x, max_line_width=120, threshold=8, formatter={"float_kind": "{:.6g}".format})
    lines = [f"n = {system.n}, x = {shown}", f"Estimated error: {error:.1e} of the largest element of x."]
    if system.stated_solution is not None:
        difference = largest_magnitude(x - system.stated_solution)
        lines.append(f"Largest difference from the file's x: {difference:.1e}.")
        if difference > (_OTHER_SOLUTION + error) * largest_magnitude(x):
            lines.append("Warning: the file's x is another. Is the matrix by rows, with b and then x after it?")
    if error > _NOTABLE_ERROR:
        lines.append("Warning: few digits are right. The matrix is ill-conditioned, or needs a solver that pivots.")
    return "\n".join(lines)


APP = App(
    name="gaussian",
    summary="A dense linear system: elimination without pivoting, then back substitution",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    families=space.FAMILIES,
    settings=(
        Setting("n", 4096, "equations of the generated system", maximum=2**18, sizing=True),
        Setting("matrix", "rodinia", "Rodinia's built-in matrix, or a random one", choices=("rodinia", "dominant")),
        seed_setting("matrix=dominant"),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda system: (system.n,),
    inputs=inputs,
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=eliminate,
    tolerances=tolerances,
    solve=solve,
    reference=reference,
    write=files.write,
    describe=describe,
    compiles_slowly=True,
)
