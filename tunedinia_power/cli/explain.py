"""`tunedinia-power explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tunedinia_power.cli.options import Assignments, DeviceNumber, Inputs, ResultsFile
from tunedinia_power.errors import InputError
from tunedinia_power.terminal.text import say

if TYPE_CHECKING:
    from tunedinia_power.results.explanation import Explanation
    from tunedinia_power.workloads.app_problem import ProblemSpec

_REPLAY_NOTICE = "REPLAY: every figure comes from a recording, and nothing was measured here."


def command(
    app_name: Annotated[str, typer.Argument(metavar="APP", help="An app's name, or FILE.py for your own.")],
    config: Annotated[
        str | None, typer.Option(metavar="CONFIG", help="leanest, fastest or name=value,... [default: leanest]")
    ] = None,
    results: ResultsFile = None,
    inputs: Inputs = None,
    assignments: Assignments = None,
    device: DeviceNumber = 0,
    replay: Annotated[bool, typer.Option("--replay", help="Show the shipped tables, even with a GPU.")] = False,
    live: Annotated[bool, typer.Option("--live", help="Fail rather than replay when there is no driver.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: results, or results/replay for a replay]")
    ] = None,
) -> None:
    """Measure what each optimisation of an app saves, and write the tables as CSV, Markdown and LaTeX."""
    from tunedinia_power.apps.registry import is_own_app, load_app
    from tunedinia_power.gpu.driver import driver_installed
    from tunedinia_power.results.explanation_tables import write_explanation
    from tunedinia_power.results.shipped_explanations import shipped_explanation
    from tunedinia_power.terminal.explanation import print_explanation
    from tunedinia_power.workloads.app_problem import ProblemSpec

    if live and replay:
        raise InputError("--live cannot go with --replay, which measures nothing")
    app, spec = load_app(app_name), ProblemSpec(app_name, tuple(inputs or ()), tuple(assignments or ()))
    spec.settings(app)
    replayed = replay or not (live or is_own_app(app_name) or driver_installed())
    folder = out or (Path("results/replay") if replayed else Path("results"))
    if replayed:
        if config not in (None, "leanest") or results or inputs or assignments:
            raise InputError("only the leanest configuration on the default problem was recorded; the rest needs a GPU")
        explanation = shipped_explanation(app)
        say(_REPLAY_NOTICE + ("" if replay else " This machine has no NVIDIA driver."))
    else:
        explanation = _measured(spec, config or "leanest", results, device, folder)
    print_explanation(explanation)
    say(f"Wrote {', '.join(map(str, write_explanation(explanation, folder, app.name)))}")
    if replayed:
        say(f"\n{_REPLAY_NOTICE}")


def _measured(spec: "ProblemSpec", config: str, results: Path | None, device: int, folder: Path) -> "Explanation":
    from tunedinia_power.apps.registry import load_app
    from tunedinia_power.cli.configurations import parse_configuration
    from tunedinia_power.engine.app_run import tune_app
    from tunedinia_power.engine.request import Request
    from tunedinia_power.gpu.device import find_device
    from tunedinia_power.results.explanation import EXPLANATION_KEY, Explanation
    from tunedinia_power.results.explanation_tables import EXPLAIN_FOLDER
    from tunedinia_power.terminal.progress import RunDisplay

    app = load_app(spec.app)
    winner = parse_configuration(config, app, spec, results, find_device(device).limits.name)
    # A journal of its own leaves that of the tuning run as it ended.
    request = Request(spec, folder / EXPLAIN_FOLDER, device=device, winner=winner)
    with RunDisplay(app.name, request.goal, replayed=False) as display:
        outcome = tune_app(request, display, replayed=False)
    return Explanation.from_json(outcome.provenance[EXPLANATION_KEY], app.name)
