"""`tunedinia-power versus`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tunedinia_power.cli.options import Assignments, DeviceNumber, Inputs, ResultsFile
from tunedinia_power.errors import InputError, NoSensorError
from tunedinia_power.terminal.text import note, say

if TYPE_CHECKING:
    from tunedinia_power.engine.versus import Terms
    from tunedinia_power.results.versus import VersusResult
    from tunedinia_power.workloads.app_problem import ProblemSpec

_COMMANDS_DEADLINE_S = 60.0


def command(
    app_name: Annotated[
        str | None, typer.Argument(metavar="[APP]", help="With --config: an app's name, or FILE.py for your own.")
    ] = None,
    configs: Annotated[
        list[str] | None,
        typer.Option("--config", metavar="CONFIG", help="baseline, fastest, leanest or name=value,...; two or more."),
    ] = None,
    commands: Annotated[
        list[str] | None, typer.Option("--command", metavar="COMMAND", help="A line for the shell; two or more.")
    ] = None,
    precision: Annotated[float, typer.Option(metavar="FRACTION", help="The half-width to aim for.")] = 0.005,
    deadline: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop here anyway. [default: 20, or 60 for commands]")
    ] = None,
    fail_over: Annotated[
        float | None, typer.Option(metavar="PCT", help="Exit with 1 if an arm takes over PCT more energy or time.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every window, instead.")] = False,
    results: ResultsFile = None,
    inputs: Inputs = None,
    assignments: Assignments = None,
    device: DeviceNumber = 0,
    sensor: Annotated[str | None, typer.Option(metavar="NAME", help="[default: the GPU's own]")] = None,
) -> None:
    """Compare configurations of an app, or whole commands, with the first. They are measured in pairs."""
    import json
    import warnings

    from tunedinia_power.engine.versus import DEFAULT_DEADLINE_S, Terms
    from tunedinia_power.workloads.app_problem import ProblemSpec

    if fail_over is not None and not 0 <= fail_over < math.inf:
        raise InputError(f"--fail-over must be a percentage of 0 or more, not {fail_over}")
    if commands and (app_name or configs or results or inputs or assignments):
        raise InputError("--command goes with no app, --config, --results, --input or --set")
    if len(commands or configs or ()) < 2 or not (commands or app_name):
        raise InputError("give an app with --config twice or more, or else --command twice or more")
    usual_s = _COMMANDS_DEADLINE_S if commands else DEFAULT_DEADLINE_S
    terms = Terms(precision, usual_s if deadline is None else deadline, sensor)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        if app_name:
            spec = ProblemSpec(app_name, tuple(inputs or ()), tuple(assignments or ()))
            result = _of_app(spec, _named(configs or []), results, device, terms)
        else:
            result = _of_commands(_named(commands or []), device, terms)
    failures = [] if fail_over is None else result.regressions(fail_over)
    if as_json:
        print(json.dumps(result.as_json() | ({} if fail_over is None else {"failures": failures}), indent=1))
    else:
        say(str(result))
        if fail_over is not None:
            passed = f"PASS: nothing is over {fail_over:g}% worse than the first, beyond noise."
            say("\n".join(f"FAIL: {failure}" for failure in failures) or passed)
    raise typer.Exit(1 if failures else 0)


def _named(texts: list[str]) -> dict[str, str]:
    """An arm may be given twice, to see the noise."""
    named: dict[str, str] = {}
    for text in texts:
        if not text.strip():
            raise InputError("an arm is empty")
        name = text
        while name in named:
            name += " (again)"
        named[name] = text
    return named


def _of_app(
    spec: "ProblemSpec", texts: dict[str, str], results: Path | None, ordinal: int, terms: "Terms"
) -> "VersusResult":
    from tunedinia_power.apps.registry import load_app
    from tunedinia_power.cli.configurations import parse_configuration
    from tunedinia_power.engine.gpu_lock import exclusive_use
    from tunedinia_power.engine.preflight import check_memory
    from tunedinia_power.engine.versus import compare_configurations
    from tunedinia_power.gpu.device import find_device
    from tunedinia_power.gpu.driver import driver_installed

    app = load_app(spec.app)
    # A slip in a configuration is reported even where there is no GPU.
    device_name = find_device(ordinal).limits.name if driver_installed() else ""
    configs = {name: parse_configuration(text, app, spec, results, device_name) for name, text in texts.items()}
    check_memory(spec, ordinal)
    workload = spec.build(ordinal)
    with exclusive_use(workload.device, note):
        return compare_configurations(workload, configs, terms)


def _of_commands(commands: dict[str, str], ordinal: int, terms: "Terms") -> "VersusResult":
    from tunedinia_power.engine.versus import compare_windows
    from tunedinia_power.gpu.device import find_device
    from tunedinia_power.gpu.driver import driver_installed
    from tunedinia_power.observers.command_window import metered_window, timed_window
    from tunedinia_power.rows import Row

    device = find_device(ordinal) if driver_installed() else None
    metered = bool(device or terms.sensor)

    def read(name: str, window_s: float | None) -> Row:
        nonlocal metered
        if metered:
            try:
                return metered_window(commands[name], window_s or 0.0, ordinal if device else None, terms.sensor)
            except NoSensorError:
                if terms.sensor:
                    raise
                metered = False
        return timed_window(commands[name], window_s or 0.0)

    # The GPU is not locked, since a command may be one of ours, which would wait for the lock for ever.
    return compare_windows(list(commands), read, device, terms)
