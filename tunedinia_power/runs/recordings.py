"""Full sweeps of the apps, shipped in the package: one Kernel Tuner cache per stage."""

from pathlib import Path
from typing import Any

from tunedinia_power.apps.contract import App
from tunedinia_power.errors import TunediniaError
from tunedinia_power.runs.outcome import Outcome
from tunedinia_power.runs.ranking import having, value
from tunedinia_power.store.caches import Cache, read_cache, write_cache

FORMAT_VERSION = 1

_TUNING_COSTS = ("compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time")


def shipped_folder(app: App[Any]) -> Path:
    return app.kernels.parent / "recordings"


def recording_path(folder: Path, app: App[Any], stage: str) -> Path:
    return folder / (f"{app.name}.{stage}.json.gz" if stage else f"{app.name}.json.gz")


def write_recording(app: App[Any], outcome: Outcome, folder: Path) -> list[Path]:
    paths = []
    for stage in outcome.stages:
        extra = {
            "recording_version": FORMAT_VERSION,
            "source_sha256": app.source_sha256,
            "stage": stage.stage,
            "provenance": outcome.provenance,
        }
        # How long the recording took to make says nothing about the configurations.
        rows = [{**row, **dict.fromkeys(_TUNING_COSTS, 0)} for row in stage.rows]
        paths.append(recording_path(folder, app, stage.stage))
        write_cache(
            paths[-1],
            Cache(outcome.device_name, app.name, outcome.problem_size, "energy", app.tune_params, rows, extra),
        )
    return paths


def read_recording(app: App[Any], stage: str) -> Cache:
    """The shipped sweep of a stage. One of other kernels would give wrong numbers, and is refused."""
    path = recording_path(shipped_folder(app), app, stage)
    remedy = f"make it on a GPU with `tunedinia-power record {app.name}`"
    if not path.is_file():
        raise TunediniaError(f"{app.name} has no recording to replay; {remedy}")
    cache = read_cache(path)
    if cache.extra.get("recording_version") != FORMAT_VERSION:
        raise TunediniaError(f"{path} is not a recording of version {FORMAT_VERSION}; {remedy}")
    if cache.extra["source_sha256"] != app.source_sha256 or cache.tune_params != app.tune_params:
        raise TunediniaError(f"the kernels or parameters of {app.name} have changed since it was recorded; {remedy}")
    return cache


def recorded_best(app: App[Any], objective: str) -> dict[str, int]:
    """Stages are independent, so each gives its own best."""
    config = app.baseline
    for stage in app.stages:
        row = min(having(read_recording(app, stage).rows, objective), key=lambda row: value(row, objective))
        config = config | {each.name: row[each.name] for each in app.parameters if each.stage == stage}
    return config
