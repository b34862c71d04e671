"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from tunedinia_power.errors import InputError

Inputs = Annotated[
    list[Path] | None, typer.Option("--input", metavar="FILE", help="An input file; repeat for each. See `list APP`.")
]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting of the app; repeatable.")
]
ListAssignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="A setting of the app; repeatable. VALUE,VALUE tunes several sizes."
    ),
]
ResultsFile = Annotated[
    Path | None, typer.Option("--results", metavar="FILE", help="Tuned configurations. [default: results/APP.json]")
]
DeviceNumber = Annotated[int, typer.Option("--device", min=0, metavar="N", help="CUDA's number for the GPU.")]
AppNames = Annotated[
    list[str] | None,
    typer.Argument(metavar="APP...|all", help="Names of apps, or FILE.py for your own; all by default."),
]


def chosen_apps(names: list[str] | None) -> list[str]:
    """In order and once each, with `all` spelt out."""
    from tunedinia_power.apps.registry import APP_NAMES, load_app, spelt_as_shipped

    chosen = [each for name in names or ["all"] for each in (APP_NAMES if name == "all" else [spelt_as_shipped(name)])]
    by_app_name: dict[str, str] = {}
    for name in chosen:
        app_name = load_app(name).name
        earlier = by_app_name.setdefault(app_name, name)
        if Path(earlier).resolve() != Path(name).resolve():
            raise InputError(f"{earlier} and {name} both name their app {app_name!r}, so their results would collide")
    return list(by_app_name.values())


def unrecorded_among_all(names: list[str]) -> list[str]:
    """The apps that a replay of all of them leaves out. Of a shorter list none is, since each was asked for."""
    from tunedinia_power.apps.registry import APP_NAMES, load_app
    from tunedinia_power.results.recordings import is_recorded

    return [name for name in APP_NAMES if not is_recorded(load_app(name))] if set(names) >= set(APP_NAMES) else []
