"""`tunedinia-power run`."""

import io
from pathlib import Path
from typing import Annotated

import typer

from tunedinia_power.cli.options import Assignments, DeviceNumber, Inputs, ResultsFile
from tunedinia_power.errors import InputError, NoDriverError
from tunedinia_power.files.atomic import write_atomically
from tunedinia_power.terminal.text import note, say


def command(
    app_name: Annotated[str, typer.Argument(metavar="APP", help="An app's name, or FILE.py for your own.")],
    inputs: Inputs = None,
    assignments: Assignments = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="In Rodinia's format, or named arrays if it ends in .npz.")
    ] = None,
    reference: Annotated[bool, typer.Option("--reference", help="Solve with NumPy; needs no GPU.")] = False,
    results: ResultsFile = None,
    device: DeviceNumber = 0,
) -> None:
    """Solve a problem with the tuned configuration."""
    import numpy as np

    from tunedinia_power.apps.registry import is_own_app, load_app
    from tunedinia_power.engine.preflight import check_memory
    from tunedinia_power.gpu.driver import driver_installed
    from tunedinia_power.workloads.app_problem import ProblemSpec

    app = load_app(app_name)
    spec = ProblemSpec(app_name, tuple(inputs or ()), tuple(assignments or ()))
    if results and not results.is_file():
        raise InputError(f"there is no results file {results}")
    stored = results or Path("results") / f"{app.name}.json"
    read = (*spec.inputs, stored, app.kernels, *([Path(app_name)] if is_own_app(app_name) else []))
    if output and output.is_file() and any(path.exists() and output.samefile(path) for path in read):
        raise InputError(f"the output would overwrite the input {output}; give it another name")
    if not reference and driver_installed():
        check_memory(spec, device)
    problem = spec.load(app)

    if reference:
        arrays = app.reference(problem)
        say("Solved with the NumPy reference.")
    else:
        from tunedinia_power.engine.gpu_lock import exclusive_use
        from tunedinia_power.engine.solve import solve
        from tunedinia_power.gpu.device import find_device

        try:
            gpu = find_device(device)
        except NoDriverError as error:
            raise NoDriverError(f"{error}; --reference solves it with NumPy") from error
        with exclusive_use(gpu, note):
            solution = solve(app, problem, spec.fingerprint(app), stored, gpu, note)
        arrays = solution.arrays
        say(f"Solved on the {gpu.limits.name}, with the configuration from {solution.origin}:")
        say("  " + " ".join(f"{name}={value}" for name, value in solution.config.items()))
    say(app.describe(problem, arrays))

    if output is None:
        return
    if output.suffix.lower() == ".npz":
        packed = io.BytesIO()
        np.savez(packed, allow_pickle=False, **arrays)
        write_atomically(output, packed.getvalue())
    else:
        app.write(output, problem, arrays)
    say(f"Wrote {output}")
