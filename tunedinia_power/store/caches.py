"""Kernel Tuner's cache files: reading anyone's without changing it, and writing one for its simulation mode."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from tunedinia_power.errors import InputError
from tunedinia_power.files.atomic import FilePath, write_gzipped_by_name
from tunedinia_power.rows import (
    DROPPED_KEY,
    ERROR_KEY,
    KERNEL_TUNER_FAILURES,
    TUNING_COSTS,
    Row,
    failure_reason,
    is_dropped,
    is_missed,
    objective_value,
)
from tunedinia_power.store.jsonfiles import OUR_KEY, canonical, check_version, plain, read_json_text
from tunedinia_power.store.salvage import Damage, parse_cache
from tunedinia_power.store.t4_reading import as_cache_document, is_t4

FORMAT_VERSION = 1

_REASON_KEY = "error_reason"
"""Kernel Tuner accepts only its own class names under `__error__`, so the reason is written beside it."""
_SKIPPED = "InvalidConfig"
"""Kernel Tuner's readers expect the objective of any record without an error, and a dropped row has no energy."""
_MEASUREMENTS = ("time", "steady_time", "power", "energy", "edp")


@dataclass(frozen=True, slots=True)
class Cache:
    device_name: str
    kernel_name: str
    problem_size: tuple[int | str, ...]
    """Empty if the file does not say."""
    objective: str | None
    """The first, if the run had several."""
    tune_params: dict[str, list[Any]]
    rows: list[dict[str, Any]]
    """A failed row has its reason under `__error__`, and no measurements."""
    extra: dict[str, Any] = field(default_factory=dict)
    """Free plain data, kept under our own key in the header."""
    notes: list[str] = field(default_factory=list)
    """What reading dropped or found amiss, a line each. Never written."""
    damage: Damage = field(default="none", compare=False)

    @property
    def loss(self) -> str | None:
        """A sentence on the rows that are missing, for a file that does not say how many it had."""
        return {
            "cut": f"the file breaks off after {len(self.rows)} rows, as when a run is unfinished",
            "holed": f"the file is damaged, and only {len(self.rows)} of its rows could be read",
        }.get(self.damage)


def read_cache(path: FilePath) -> Cache:
    """Load a cache, be it old, gzipped, unclosed or torn, or a T4 file. The file is never changed."""
    parsed = parse_cache(read_json_text(path), path)
    document, notes, damage = parsed.document, parsed.notes, parsed.damage
    if is_t4(document):
        document, notes = as_cache_document(document, path, FORMAT_VERSION)
    if not isinstance(document, dict) or not isinstance(document.get("cache"), dict):
        is_results = isinstance(document, dict) and "version_number" in document
        hint = ". It holds only a run's best rows; give the folder that `tune` wrote" if is_results else ""
        raise InputError(
            f'{path} is not a Kernel Tuner cache: it has no "cache" of records, nor the "results" of T4{hint}'
        )
    tune_params = _read_tune_params(document, path)
    objective = _read_objective(document, path)
    records = list(_unnest(document["cache"], tune_params))
    rows = [_tidy(record, tune_params, objective) for _, record in records if _is_row(record, tune_params)]
    if incomplete := [key for key, record in records if not _is_row(record, tune_params)]:
        notes.append(f"dropped {len(incomplete)} record(s) that lack a tunable parameter, the first {incomplete[0]!r}")
        damage = "holed"
    notes += _admit_unlisted_values(tune_params, rows)
    return Cache(
        device_name=str(document.get("device_name") or ""),
        kernel_name=str(document.get("kernel_name") or ""),
        problem_size=_dimensions(document.get("problem_size")),
        objective=objective,
        tune_params=tune_params,
        rows=rows,
        extra=_read_extra(document, path),
        notes=notes,
        damage=damage,
    )


def write_cache(path: FilePath, cache: Cache) -> None:
    """Write a closed cache, gzipped if the name ends in .gz. Of two rows for one configuration the later is kept."""
    header = {
        "device_name": cache.device_name,
        "kernel_name": cache.kernel_name,
        "problem_size": _dimensions(plain(cache.problem_size)) or None,
        "tune_params_keys": list(cache.tune_params),
        "tune_params": cache.tune_params,
        "objective": cache.objective,
        OUR_KEY: {"version": FORMAT_VERSION, "extra": cache.extra},
    }
    records = {}
    for row in cache.rows:
        if not _is_row(row, cache.tune_params):
            raise InputError(f"cannot write {path}: a row lacks one of the parameters {list(cache.tune_params)}: {row}")
        records[",".join(str(row[name]) for name in cache.tune_params)] = _as_record(row, cache)

    # Kernel Tuner reopens a cache by cutting off its last three characters, so the ending has to be just so.
    head = "".join(f"{_member(key, value)},\n" for key, value in header.items() if value is not None)
    body = ",".join(f"\n{_member(key, record)}" for key, record in records.items())
    write_gzipped_by_name(path, "{\n" + head + '"cache": {' + body + "}\n}")


def _member(key: str, value: Any) -> str:
    return f"{json.dumps(key)}: {json.dumps(plain(value))}"


def _as_record(row: Row, cache: Cache) -> dict[str, Any]:
    record = _tidy(row, cache.tune_params, cache.objective)
    if is_dropped(record):
        return record | {ERROR_KEY: _SKIPPED}
    if ERROR_KEY not in record and cache.objective in record and objective_value(record, str(cache.objective)) is None:
        fault = "is a missed reading" if is_missed(record, str(cache.objective)) else "is not a number"
        record = _tidy({**row, ERROR_KEY: f"its {cache.objective} {fault}"}, cache.tune_params, cache.objective)
    if ERROR_KEY in record and record[ERROR_KEY] not in KERNEL_TUNER_FAILURES:
        record[_REASON_KEY] = record[ERROR_KEY]
        record[ERROR_KEY] = "RuntimeFailedConfig"
    return record


def _tidy(record: Row, names: Collection[str], objective: str | None) -> dict[str, Any]:
    """Give every kind of failure one form, without the numbers that a failed run may have left."""
    if DROPPED_KEY in record and record.get(ERROR_KEY) == _SKIPPED:
        record = {key: value for key, value in record.items() if key != ERROR_KEY}
    reason = failure_reason(record)
    if reason is None and objective is not None and objective not in names and isinstance(record.get(objective), str):
        reason = f"its {objective} is the text {record[objective]!r}"
    if reason is None:
        return dict(record)

    def describes_the_attempt(key: str, value: object) -> bool:
        if key in names or key in TUNING_COSTS:
            return True
        if key in (objective, _REASON_KEY, *_MEASUREMENTS):
            return False
        return isinstance(value, int | str) and str(value) not in KERNEL_TUNER_FAILURES

    row = {key: value for key, value in record.items() if describes_the_attempt(key, value)}
    row[ERROR_KEY] = str(record.get(_REASON_KEY) or reason)
    return row


def _is_row(record: object, names: Collection[str]) -> bool:
    return isinstance(record, dict) and all(name in record for name in names)


def _unnest(records: dict[str, Any], names: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Records that were appended after one that lacks its closing brace parse as members of that one."""
    for key, record in records.items():
        inner = [name for name, value in record.items() if _is_row(value, names)] if isinstance(record, dict) else []
        nested = {name: record.pop(name) for name in inner if name == ",".join(str(record[name][n]) for n in names)}
        yield key, record
        yield from nested.items()


def _read_tune_params(document: dict[str, Any], path: FilePath) -> dict[str, list[Any]]:
    listed = document.get("tune_params", {})
    if not isinstance(listed, dict) or not all(isinstance(values, list) for values in listed.values()):
        raise InputError(f'{path}: "tune_params" must give a list of values for each parameter')
    names = document.get("tune_params_keys", list(listed))
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise InputError(f'{path} does not name its tunable parameters in "tune_params_keys" or "tune_params"')
    return {name: list(listed.get(name, [])) for name in names}


def _admit_unlisted_values(tune_params: dict[str, list[Any]], rows: list[dict[str, Any]]) -> list[str]:
    """Kernel Tuner does not update the header when a run is resumed with more values."""
    notes = []
    for name, values in tune_params.items():
        known = {_hashable(value) for value in values}
        used = {_hashable(row[name]): row[name] for row in rows}
        if unlisted := [value for key, value in used.items() if key not in known]:
            values.extend(unlisted)
            notes.append(f"added {len(unlisted)} value(s) of {name!r} that records use and the header does not list")
    return notes


def _hashable(value: Any) -> Any:
    return (canonical(value),) if isinstance(value, list | dict) else value


def _read_objective(document: dict[str, Any], path: FilePath) -> str | None:
    objective = document.get("objective")
    if isinstance(objective, list):
        objective = objective[0] if objective else None
    if objective is not None and not isinstance(objective, str):
        raise InputError(f'{path}: "objective" must be a name, not {objective!r}')
    return objective or None


def _read_extra(document: dict[str, Any], path: FilePath) -> dict[str, Any]:
    if OUR_KEY not in document:
        return {}
    ours = document[OUR_KEY]
    check_version(ours.get("version") if isinstance(ours, dict) else None, FORMAT_VERSION, path)
    extra = ours.get("extra", {})
    if not isinstance(extra, dict):
        raise InputError(f'{path}: "extra" under "{OUR_KEY}" must be a dictionary')
    return extra


def _dimensions(size: Any) -> tuple[int | str, ...]:
    if size is None or size == "callable":
        return ()
    return tuple(size) if isinstance(size, list) else (size,)
