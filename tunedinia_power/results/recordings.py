"""Measurements of the apps, shipped in the package: one Kernel Tuner cache per stage, with all or part of its space."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from tunedinia_power.apps.contract import App
from tunedinia_power.apps.plan_digest import plan_sha256
from tunedinia_power.apps.settings import parse_settings
from tunedinia_power.errors import TunediniaError
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.results.outcome import RECORDED_PART_KEY, SECONDS_KEY, Outcome
from tunedinia_power.results.ranking import having, value
from tunedinia_power.rows import TUNING_COSTS
from tunedinia_power.store.caches import Cache, read_cache, write_cache

FORMAT_VERSION = 3
"""Versions 1 and 2 are full sweeps, and state no size of the space. Version 1 has no hash of the plans either, and is
taken on the word of its kernels and parameters."""


def shipped_folder(app: App[Any]) -> Path:
    return app.kernels.parent / "recordings"


def recording_path(folder: Path, app: App[Any], stage: str) -> Path:
    return folder / (f"{app.name}.{stage}.json.gz" if stage else f"{app.name}.json.gz")


def is_recorded(app: App[Any]) -> bool:
    return all(recording_path(shipped_folder(app), app, stage).is_file() for stage in app.stages)


def write_recording(app: App[Any], outcome: Outcome, folder: Path, device: DeviceLimits) -> list[Path]:
    # How long the recording took to make says nothing about the configurations.
    paths, stated = [], {key: each for key, each in outcome.provenance.items() if key != SECONDS_KEY}
    for stage in outcome.stages:
        part = _sampled(stage.stage, len(stage.rows), stage.space_size)
        extra = {
            "recording_version": FORMAT_VERSION,
            "source_sha256": app.source_sha256,
            "plan_sha256": plan_sha256(app, parse_settings(app.settings), device, stage.rows),
            "device_limits": asdict(device),
            "stage": stage.stage,
            "space_size": stage.space_size,
            "provenance": {**stated, **({RECORDED_PART_KEY: part} if part else {})},
        }
        rows = [{**row, **dict.fromkeys(TUNING_COSTS, 0)} for row in stage.rows]
        paths.append(recording_path(folder, app, stage.stage))
        write_cache(
            paths[-1],
            Cache(outcome.device_name, app.name, outcome.problem_size, "energy", app.tune_params, rows, extra),
        )
    return paths


def read_recording(app: App[Any], stage: str) -> Cache:
    """The shipped recording of a stage. One of other kernels or plans would give wrong numbers, and is refused."""
    path = recording_path(shipped_folder(app), app, stage)
    remedy = f"make it on a GPU with `tunedinia-power record {app.name}`"
    if not path.is_file():
        raise TunediniaError(f"{app.name} has no recording to replay; {remedy}")
    cache = read_cache(path)
    if cache.extra.get("recording_version") not in range(1, FORMAT_VERSION + 1):
        raise TunediniaError(f"{path} is not a recording of version {FORMAT_VERSION} or earlier; {remedy}")
    if cache.extra["source_sha256"] != app.source_sha256 or not _parameters_hold(cache, app):
        raise TunediniaError(f"the kernels or parameters of {app.name} have changed since it was recorded; {remedy}")
    if "plan_sha256" in cache.extra:
        device = DeviceLimits(**cache.extra["device_limits"])
        if cache.extra["plan_sha256"] != plan_sha256(app, parse_settings(app.settings), device, cache.rows):
            raise TunediniaError(f"the plan of {app.name} has changed since it was recorded; {remedy}")
    return cache


def recorded_part(app: App[Any], stage: str, recording: Cache) -> list[str]:
    """A sentence for each way in which it lacks some of today's space."""
    count = len(recording.rows)
    sampled = _sampled(stage, count, recording.extra.get("space_size", count))
    gained = [
        f"{each.name}={','.join(map(str, new))}"
        for each in app.parameters
        if each.stage == stage and (new := [one for one in each.values if one not in recording.tune_params[each.name]])
    ]
    older = f"{_subject(stage)} is older than {' '.join(gained)}, which a replay therefore cannot try."
    return [*([sampled] if sampled else []), *([older] if gained else [])]


def _sampled(stage: str, count: int, space_size: int) -> str | None:
    if count >= space_size:
        return None
    return (
        f"{_subject(stage)} holds {count:,} of {space_size:,} configurations, the best found and a spread of the rest, "
        "and a replay searches only those."
    )


def _subject(stage: str) -> str:
    return f"The recording of {stage}" if stage else "The recording"


def _parameters_hold(recording: Cache, app: App[Any]) -> bool:
    """They may have gained values, where a hash of the plans can show that the old ones still mean the same."""
    then, now = recording.tune_params, app.tune_params
    if "plan_sha256" not in recording.extra:
        return then == now
    return then.keys() == now.keys() and all(set(then[name]) <= set(now[name]) for name in now)


def recorded_best(app: App[Any], objective: str) -> dict[str, int]:
    """Stages are independent, so each gives its own best."""
    config = app.baseline
    for stage in app.stages:
        row = min(having(read_recording(app, stage).rows, objective), key=lambda row: value(row, objective))
        config = config | {each.name: row[each.name] for each in app.parameters if each.stage == stage}
    return config
