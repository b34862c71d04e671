"""Reading T4 results, ours or other tuners', as the Kernel Tuner cache that holds the same."""

import re
import statistics
from typing import Any

from tunedinia_power.errors import InputError
from tunedinia_power.files.atomic import FilePath
from tunedinia_power.rows import DROPPED_KEY, ERROR_KEY, PLAIN_QUANTITY, failed, finite_number
from tunedinia_power.store.jsonfiles import OUR_KEY, canonical, check_version
from tunedinia_power.store.t4 import FORMAT_VERSION, TIMES

EXTRA_KEY = "t4"
"""In the cache's `extra`: our additions to the metadata, which are none in another tuner's file."""

_TUNING_COSTS = {theirs: ours for ours, theirs in TIMES.items()} | {"compilation": "compile_time"}
_PREFIXES = {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e-3, "milli": 1e-3, "mili": 1e-3, "n": 1e-9, "nano": 1e-9}
_PREFIXES |= dict.fromkeys(("u", "µ", "μ", "micro"), 1e-6)
"""The published files spell "miliseconds" so."""
_UNITS = {"time": ("s|sec|seconds?", 1e3), "energy": ("j|joules?", 1.0), "power": ("w|watts?", 1.0)}
"""For each quantity, the spellings of its SI unit, and how many of our unit that is."""


def is_t4(document: object) -> bool:
    return isinstance(document, dict) and "cache" not in document and isinstance(document.get("results"), list)


def as_cache_document(t4: dict[str, Any], path: FilePath, cache_version: int) -> tuple[dict[str, Any], list[str]]:
    """With notes on what was dropped."""
    metadata = _object(t4.get("metadata"))
    ours = _object(metadata.get(OUR_KEY))
    if ours:
        check_version(ours.get("version"), FORMAT_VERSION, path)
    time_unit = metadata.get("timeunit") or "ms"
    results = [result for result in t4["results"] if _object(_object(result).get("configuration"))]
    if not results:
        raise InputError(f'{path} is neither a Kernel Tuner cache nor T4: none of its "results" has a "configuration"')
    notes = []
    if len(results) < len(t4["results"]):
        notes.append(f"dropped {len(t4['results']) - len(results)} result(s) without a configuration")

    # A tuner that verifies nothing may give every result a correctness of 0.
    verified = any(result.get("correctness") for result in results)
    repeats: dict[str, list[dict[str, Any]]] = {}
    for result in results:
        repeats.setdefault(canonical(result["configuration"]), []).append(_row(result, time_unit, verified, path))
    objective = _objective(results)
    rows = [_one_of(same, objective or "time") for same in repeats.values()]
    if len(rows) < len(results):
        notes.append(f"{len(results) - len(rows)} result(s) repeat a configuration, which counts once, at its median")
    names = list(dict.fromkeys(name for result in results for name in result["configuration"]))
    document = {
        "device_name": ours.get("device") or metadata.get("device"),
        "kernel_name": _object(ours.get("provenance")).get("kernel") or ours.get("name"),
        "problem_size": ours.get("problem_size"),
        "objective": objective,
        "tune_params": {
            name: list({canonical(row[name]): row[name] for row in rows if name in row}.values()) for name in names
        },
        OUR_KEY: {"version": cache_version, "extra": {EXTRA_KEY: ours}},
        "cache": {f"result {number}": row for number, row in enumerate(rows, start=1)},
    }
    return document, notes


def _row(result: dict[str, Any], time_unit: object, verified: bool, path: FilePath) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for measurement in map(_object, _list(result.get("measurements"))):
        name, value = measurement.get("name"), measurement.get("value")
        if isinstance(name, str):
            quantity = PLAIN_QUANTITY.fullmatch(name)
            unit = measurement.get("unit") or (time_unit if name == "time" else None)
            number = finite_number(value)
            row[name] = number * _factor(quantity[2], unit, path) if number and unit and quantity else value
    times, to_ms = _object(result.get("times")), _factor("time", time_unit, path)
    if runtimes := [number * to_ms for number in map(finite_number, _list(times.get("runtimes"))) if number]:
        row["times"] = runtimes
        row.setdefault("time", statistics.mean(runtimes))
    for theirs, column in _TUNING_COSTS.items():
        if (number := finite_number(times.get(theirs))) is not None:
            row[column] = number * to_ms
    row |= {flag: bool(row[flag]) for flag in ("confirmed", DROPPED_KEY) if flag in row}
    if "timestamp" in result:
        row["timestamp"] = result["timestamp"]
    if (invalidity := result.get("invalidity", "correct")) != "correct":
        row[ERROR_KEY] = str(row.pop("failure", None) or f"invalid: {invalidity}")
    elif verified and result.get("correctness") == 0:
        row[ERROR_KEY] = "invalid: correctness"
    return {**result["configuration"], **row, **result["configuration"]}


def _factor(quantity: str, unit: object, path: FilePath) -> float:
    """What turns a value in this unit into ms, J or W."""
    spellings, ours_per_si = _UNITS[quantity]
    match = re.fullmatch(rf"(\w*?)(?:{spellings})", str(unit).strip().lower())
    if not match or match[1] not in _PREFIXES:
        raise InputError(f"{path}: {unit!r:.40} is not a known unit of {quantity}")
    return _PREFIXES[match[1]] * ours_per_si


def _objective(results: list[dict[str, Any]]) -> str | None:
    name = next((name for result in results for name in _list(result.get("objectives")) if isinstance(name, str)), None)
    return "time" if name == "steady_time" else name


def _one_of(repeats: list[dict[str, Any]], objective: str) -> dict[str, Any]:
    """A configuration that ever failed has failed."""
    by_value = sorted(repeats, key=lambda row: finite_number(row.get(objective)) or 0)
    return next(filter(failed, repeats), by_value[len(repeats) // 2])


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
