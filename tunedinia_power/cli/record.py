"""`tunedinia-power record`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from tunedinia_power.cli.options import AppNames, DeviceNumber, chosen_apps
from tunedinia_power.terminal.text import say


def command(
    apps: AppNames = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: the app's recordings folder, which replay reads]")
    ] = None,
    device: DeviceNumber = 0,
) -> None:
    """Measure an app's default problem, for replay and as the search's prior.

    A small space is measured whole. Of a large one, a few hundred configurations are: a spread, and the best found.
    What `tune` measured on this board into the same folder, which is `results` by default, is used again.
    """
    from tunedinia_power.apps.registry import load_app
    from tunedinia_power.engine.app_run import AppsInTurn
    from tunedinia_power.engine.request import Request, Search
    from tunedinia_power.gpu.device import find_device
    from tunedinia_power.results.recordings import recording_path, shipped_folder, write_recording
    from tunedinia_power.store.ownership import require_ours
    from tunedinia_power.terminal.progress import RunDisplay
    from tunedinia_power.terminal.summary import print_summary
    from tunedinia_power.workloads.app_problem import ProblemSpec

    names = chosen_apps(apps)
    for app in map(load_app, names):
        for stage in app.stages:
            require_ours(recording_path(out or shipped_folder(app), app, stage), "cache")
    folder, search = out or Path("results"), Search("brute_force")
    requests = [Request(ProblemSpec(name), folder, search=search, device=device, recording=True) for name in names]
    with closing(AppsInTurn(requests)) as in_turn:
        for request in requests:
            app = load_app(request.workload.app)
            with RunDisplay(app.name, "energy", replayed=False) as display:
                outcome = in_turn.tune(request, display)
            print_summary(outcome)
            for path in write_recording(app, outcome, out or shipped_folder(app), find_device(device).limits):
                say(f"Wrote {path}")
