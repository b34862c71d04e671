"""Whole runs on disk. A finished one is a Kernel Tuner cache with more in its header; any other cache opens too."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from tunedinia_power.errors import InputError, TunediniaError
from tunedinia_power.results.foreign import foreign_run
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.history import JOURNAL_FOLDER, History
from tunedinia_power.results.outcome import Outcome, StageRows, file_stem, staged_size
from tunedinia_power.results.ranking import identity, without_false_winners
from tunedinia_power.rows import Row, failed, is_reading, missed_readings, numeric_columns
from tunedinia_power.store.caches import Cache, read_cache, write_cache
from tunedinia_power.store.journal import read_journal
from tunedinia_power.store.jsonfiles import check_version
from tunedinia_power.store.results_file import PARTIAL_KEY, REPLAY_NOTICE

FORMAT_VERSION = 1
RUNS_FOLDER = "runs"

Notice = Callable[[str], None]
File = TypeVar("File")
Read = TypeVar("Read")
_DAMAGE = (KeyError, TypeError, ValueError, AttributeError, ArithmeticError)


def save_run(outcome: Outcome, folder: Path) -> Path:
    """Keep every row of a run under `folder`, in place of the last run of the same problem, device and objective."""
    path = run_path(outcome, folder)
    write_cache(path, as_cache(outcome))
    return path


def run_path(outcome: Outcome, folder: Path) -> Path:
    return folder / RUNS_FOLDER / f"{full_name(outcome)}.json.gz"


def full_name(outcome: Outcome) -> str:
    """A file name that tells runs of different problems, devices and objectives apart."""
    size = "x".join(map(str, outcome.problem_size))
    parts = (outcome.name, outcome.device_name, size, outcome.fingerprint, outcome.goal.objective)
    return ".".join(file_stem(part)[:60] for part in parts if part)


def as_cache(outcome: Outcome) -> Cache:
    position = {identity(row, outcome.tune_params): index for index, row in enumerate(outcome.rows)}

    def index_of(row: Row) -> int:
        return position[identity(row, outcome.tune_params)]

    run = {
        "version": FORMAT_VERSION,
        "name": outcome.name,
        "goal": asdict(outcome.goal),
        "source": outcome.source,
        "fingerprint": outcome.fingerprint,
        "row_count": len(outcome.rows),
        "stages": [[stage.stage, stage.space_size, list(map(index_of, stage.rows))] for stage in outcome.stages],
        "baseline": None if outcome.baseline is None else index_of(outcome.baseline),
        "predictions": outcome.predictions,
        "replayed": outcome.replayed,
        **({"notice": REPLAY_NOTICE} if outcome.replayed else {}),
        "provenance": outcome.provenance,
    }
    rows = [dict(row) for row in outcome.rows]
    objective, parameters = outcome.goal.objective, dict(outcome.tune_params)
    # Kernel Tuner opens a cache only for the kernel that it names.
    kernel_name = str(outcome.provenance.get("kernel") or outcome.name)
    return Cache(outcome.device_name, kernel_name, outcome.problem_size, objective, parameters, rows, {"run": run})


def load_runs(path: Path, notice: Notice, objective: str | None = None) -> list[Outcome]:
    """One run from a cache, a T4 file or a journal, or all the finished runs under a results folder.

    Nothing is changed. `objective` is the one that the user names, which may settle whose meter counts.
    """
    if not path.is_dir():
        return [_load_journal(path, notice) if path.suffix == ".jsonl" else load_cache(path, notice, objective)]
    files = json_files(path / RUNS_FOLDER, notice, name_others=True)
    unfinished = ", ".join(str(file) for file in sorted((path / JOURNAL_FOLDER).glob("*.jsonl")) if _is_open(file))
    hint = f"an unfinished run opens from its journal: {unfinished}" if unfinished else ""
    if not files:
        if not hint and (path / "replay" / RUNS_FOLDER).is_dir():
            hint = f"replayed ones are in {path / 'replay'}"
        raise InputError(f"{path} holds no finished run of `tune`" + (f"; {hint}" if hint else ""))
    if hint:
        notice(hint)
    return read_each(files, lambda file: load_cache(file, notice, objective), notice)


def json_files(folder: Path, notice: Notice, *, name_others: bool) -> list[Path]:
    """Those directly in the folder, gzipped or not. Of a file that is there in both forms, the gzipped one."""
    files = []
    for file in sorted(folder.glob("*")):
        is_json = file.name.lower().endswith((".json", ".json.gz")) and not file.is_dir()
        if is_json and file.name.startswith("."):
            notice(f"skipped {file}, which is hidden")
        elif is_json and file.with_name(f"{file.name}.gz").is_file():
            notice(f"skipped {file}, since {file.name}.gz is there too")
        elif is_json:
            files.append(file)
        elif name_others and not file.name.startswith("."):
            notice(f"skipped {file}, whose name does not end in .json or .json.gz")
    return files


def read_each(files: Iterable[File], read: Callable[[File], Read], notice: Notice) -> list[Read]:
    """A file that cannot be read is named and skipped, and is an error only if none can."""
    found, errors = [], []
    for file in files:
        try:
            found.append(read(file))
        except TunediniaError as error:
            errors.append(error)
    for skipped in errors if found else errors[:-1]:
        notice(f"skipped a file: {skipped}")
    if errors and not found:
        raise errors[-1]
    return found


def _is_open(journal: Path) -> bool:
    try:
        return any(record.get("kind") != "finished" for record in read_journal(journal).records[-1:])
    except TunediniaError:
        return False


def load_cache(path: Path, notice: Notice, objective: str | None = None) -> Outcome:
    def about_file(text: str) -> None:
        notice(f"{path}: {text}")

    cache = _with_hashable_settings(read_cache(path), path)
    for text in cache.notes:
        about_file(text)
    with explain_damage(path):
        if "run" in cache.extra:
            check_version(cache.extra["run"]["version"], FORMAT_VERSION, path)
            outcome = _checked(_ours(cache, cache.extra["run"]))
        else:
            outcome = _checked(foreign_run(path, cache, about_file, objective))
    columns = numeric_columns(cache.rows, cache.tune_params)
    if missed := missed_readings(cache.rows, [name for name in columns if is_reading(name) or name == objective]):
        about_file(missed)
    if outcome.incompleteness:
        about_file(f"{outcome.incompleteness}, so the best may be missing. What is made from it is marked as partial")
    return outcome


@contextmanager
def explain_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
    except _DAMAGE as error:
        raise InputError(f"{path}: the description of its run is damaged ({error!r})") from error


def _with_hashable_settings(cache: Cache, path: Path) -> Cache:
    """JSON has made lists of the tuples that a parameter may take."""

    def hashable(setting: Any) -> Any:
        if isinstance(setting, dict):
            raise InputError(f"{path}: a parameter's value must be a number, text or list, not {setting!r:.60}")
        return tuple(map(hashable, setting)) if isinstance(setting, list) else setting

    tune_params = {name: list(map(hashable, settings)) for name, settings in cache.tune_params.items()}
    nested = [name for name, settings in tune_params.items() if any(isinstance(each, tuple) for each in settings)]
    rows = [row | {name: hashable(row[name]) for name in nested} for row in cache.rows] if nested else cache.rows
    return replace(cache, tune_params=tune_params, rows=rows)


def _checked(outcome: Outcome) -> Outcome:
    """These go into file names."""
    for text in (outcome.device_name, outcome.goal.objective, outcome.fingerprint or ""):
        if not isinstance(text, str):
            raise TypeError(f"{text!r:.60} is not text")
    return outcome


def _ours(cache: Cache, run: Mapping[str, Any]) -> Outcome:
    rows: list[Row] = list(cache.rows)
    listed = [index for _, _, indices in run["stages"] for index in indices]
    # Without a stated count, the rows that combine stages cannot be missed, since no stage lists them.
    count = int(run.get("row_count", max(listed, default=-1) + 1))
    stages = [
        StageRows(str(stage), int(size), [rows[index] for index in indices if index < len(rows)])
        for stage, size, indices in run["stages"]
    ]
    baseline = rows[run["baseline"]] if run["baseline"] in range(len(rows)) else None
    goal, provenance = Goal(**run["goal"]), dict(run["provenance"])
    if len(rows) < count:
        provenance[PARTIAL_KEY] = f"only {len(rows)} of {count} rows could be read, and {count - len(rows)} are lost"
    elif cache.loss and "row_count" not in run and (len(stages) > 1 or cache.damage == "holed"):
        provenance[PARTIAL_KEY] = cache.loss
    if len(rows) < count:
        rows = without_false_winners(rows, goal)
        if cache.damage != "cut":
            # Rows are listed by their places, which a gap has shifted.
            stages, baseline = [StageRows("", staged_size([stage.space_size for stage in stages]), rows)], None
    return Outcome(
        name=file_stem(run.get("name", cache.kernel_name)),
        goal=goal,
        source=run["source"],
        tune_params=cache.tune_params,
        device_name=cache.device_name,
        problem_size=cache.problem_size,
        fingerprint=run["fingerprint"],
        stages=stages,
        rows=rows,
        baseline=baseline,
        predictions=[(float(predicted), float(measured)) for predicted, measured in run["predictions"]],
        replayed=bool(run["replayed"]),
        provenance=provenance,
    )


def _load_journal(path: Path, notice: Notice) -> Outcome:
    # Imported here because SciPy would add a third of a second to the start of every `tune`.
    from tunedinia_power.results.pooling import pool

    records = read_journal(path).records
    starts = [record.get("about", {}) for record in records if record.get("kind") == "started"]
    if not starts:
        raise InputError(f"{path} holds no measurement yet")
    try:
        about = starts[-1]
        history = History(records, list(about["tune_params"]))
        finished = records[-1]["kind"] == "finished"
        conclusions = history.conclusions if finished else {}
        confirmed = {identity(row, history.names): row for row in conclusions.get("confirmed", ())}

        def concluded(row: Row) -> Row:
            if not failed(row) and identity(row, history.names) in confirmed:
                return dict(confirmed[identity(row, history.names)])
            # Release 0.1 journalled only the windows.
            windows = history.last_windows(row) if finished else []
            return pool(row, windows) if windows else {**row, "confirmed": False}

        rows = list(map(concluded, history.tried()))
        outcome = Outcome(
            name=file_stem(about["name"]),
            goal=Goal(**about["goal"]),
            source=about["source"],
            tune_params=about["tune_params"],
            device_name=about["device_name"],
            problem_size=tuple(about["problem_size"]),
            fingerprint=about["fingerprint"],
            stages=[StageRows("", max(about["space_size"], len(rows)), rows)],
            rows=rows,
            baseline=None,
            replayed=False,
            provenance=about["provenance"] | (conclusions.get("provenance", {}) if finished else {"unfinished": True}),
        )
        _checked(outcome)
        baseline = next((row for row in rows if about["baseline"].items() <= row.items()), None)
    except _DAMAGE as error:
        raise InputError(f"{path}: a record is damaged ({error!r})") from error
    if not finished:
        notice(f"{path}: the run did not finish, so its {len(rows)} rows are unconfirmed")
    return replace(outcome, baseline=baseline)
