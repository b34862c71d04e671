"""lud as an App."""

from pathlib import Path

import numpy as np

from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.elimination import dominant_matrix
from tunedinia_power.apps.lud import files, space
from tunedinia_power.apps.lud.plan import inputs, plan
from tunedinia_power.apps.lud.problem import Matrix, checked, decompose, residual
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.gpu.plan import Executor, execute
from tunedinia_power.gpu.tolerance import Tolerance, largest_magnitude

_RODINIA_RESIDUAL = 1e-4
_NOTABLE_SHARE = 1e-4


def small_problem(matrix: Matrix) -> Matrix:
    """Three of the widest panels, the last nearly empty."""
    if matrix.path:
        # Tuning starts here, and should name a failing pivot rather than blame every configuration for the NaNs.
        checked(matrix, decompose(matrix, np.float32))
    return Matrix(dominant_matrix(261, np.random.default_rng(1))[0])


def solve(executor: Executor, config: Config, matrix: Matrix) -> Arrays:
    return checked(matrix, execute(executor, plan(config, matrix, executor.device)))


def describe(matrix: Matrix, solution: Arrays) -> str:
    error, largest = residual(matrix, solution), largest_magnitude(matrix.values)
    verdict = "within" if error <= _RODINIA_RESIDUAL else "beyond"
    text = f"n = {matrix.n}: LU differs from A by at most {error:.1e}, {verdict} Rodinia's {_RODINIA_RESIDUAL:.0e}."
    if error > _NOTABLE_SHARE * largest:
        text += f"\nWarning: A's largest element is {largest:.3g}. It needs a decomposition that exchanges rows."
    return text


APP = App(
    name="lud",
    summary="LU decomposition of a dense matrix, without pivoting",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    families=space.FAMILIES,
    settings=(
        Setting("n", 8192, "rows, and columns, of the generated matrix", maximum=2**18, sizing=True),
        Setting("matrix", "rodinia", "Rodinia's built-in matrix, or a random one", choices=("rodinia", "dominant")),
        seed_setting("matrix=dominant"),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda matrix: (matrix.n,),
    inputs=inputs,
    plan=plan,
    cost=lambda _, matrix: Cost(memory_bytes=8 * matrix.n**2, flop=2 * matrix.n**3 / 3),
    small_problem=small_problem,
    expected=decompose,
    # The small problem has no cancellation, and at full size all configurations agree to the bit.
    tolerances=lambda _: {"LU": Tolerance(relative=1e-5)},
    solve=solve,
    reference=lambda matrix: checked(matrix, decompose(matrix)),
    write=files.write,
    describe=describe,
    compiles_slowly=True,
)
