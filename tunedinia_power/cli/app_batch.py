"""Tuning a batch of apps, in turn or on several GPUs at once. One app's failure does not stop the others."""

import shlex
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path

from tunedinia_power.apps.registry import load_app
from tunedinia_power.cli.options import unrecorded_among_all
from tunedinia_power.engine.app_run import AppsInTurn, tune_app
from tunedinia_power.engine.events import Event, Journaling
from tunedinia_power.engine.neighbours import has_met, winner_of
from tunedinia_power.engine.parallel.assignments import Assignment, VisibleGpu, share_out
from tunedinia_power.engine.parallel.cluster import Cluster
from tunedinia_power.engine.parallel.gpu_threads import Update
from tunedinia_power.engine.request import Request, Search
from tunedinia_power.errors import InputError, TunediniaError
from tunedinia_power.gpu.device import find_device
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.judging import Changes, changed_goal
from tunedinia_power.results.outcome import Outcome, check_targets, export, results_path
from tunedinia_power.results.stored import load_cache, run_path, save_run
from tunedinia_power.store.headers import create_device_targets
from tunedinia_power.store.names import size_label
from tunedinia_power.terminal.coverage import print_coverage
from tunedinia_power.terminal.progress import RunDisplay
from tunedinia_power.terminal.publish import publish, report_on_folder
from tunedinia_power.terminal.signals import interrupted_status, signals_interrupt
from tunedinia_power.terminal.text import exit_status, note, report_error, say
from tunedinia_power.workloads.app_problem import ProblemSpec

_REPLAY_NOTICE = "REPLAY: every figure comes from a recording made on an H100, and nothing was measured here."


@dataclass(frozen=True, slots=True)
class Mode:
    replayed: bool
    asked_to_replay: bool = False
    every_device: bool = False
    mpi: bool = False
    debug: bool = False


def tune_apps(requests: Sequence[Request[ProblemSpec]], mode: Mode) -> int:
    """Returns the exit status."""
    left_out = unrecorded_among_all([request.workload.app for request in requests]) if mode.replayed else []
    requests = [request for request in requests if request.workload.app not in left_out]
    for request in requests:
        try:
            app = load_app(request.workload.app)
            if len(request.workload.each_size(app)) > 1 and (mode.replayed or mode.mpi or mode.every_device):
                cause = "a replay has only the recorded size" if mode.replayed else "sizes are compared on one board"
                raise InputError(f"a list in --set needs one GPU, since {cause}")
            _check_targets(request.out, app.name, request.goal, replayed=mode.replayed)
        except InputError as error:
            raise InputError(f"{request.workload.app}: {error}") from error
    cluster = Cluster(mpi=mode.mpi)
    if left_out and not cluster.rank:
        note(f"left out, with no recording to replay yet: {', '.join(left_out)}")
    batch = _Batch(requests[0].out, mode)
    try:
        with signals_interrupt():
            if mode.mpi or mode.every_device:
                _tune_side_by_side(requests, mode, cluster, batch)
            else:
                _tune_in_turn(requests, mode, batch)
            return cluster.agree(0 if cluster.rank else batch.close())
    except KeyboardInterrupt as interrupt:
        cluster.abandon(interrupted_status(interrupt))
        if not cluster.rank:
            batch.explain_interruption()
        return interrupted_status(interrupt)
    except Exception as error:
        cluster.abandon(exit_status(error))
        raise


def tune_space(path: Path, changes: Changes, goal: Goal, search: Search, folder: Path) -> None:
    """The objective is the file's unless `changes` has one. The rest of the goal is `goal`."""
    from tunedinia_power.engine.replay import replay_space

    space = load_cache(path, note, changes.get("objective"))
    order = changed_goal(space, changes).order
    goal = replace(goal, objective=order.name, higher_is_better=order.higher_is_better)
    _check_targets(folder, space.name, goal, replayed=True)
    notice = f"REPLAY: every figure comes from {path}, and nothing was measured here."
    say(notice)
    with RunDisplay(space.name, goal, replayed=True) as display:
        outcome = replay_space(path, space, goal, search, display)
    publish(outcome, folder)
    _conclude([outcome], folder)
    say(f"\n{notice}")


def _check_targets(folder: Path, name: str, goal: Goal, *, replayed: bool) -> None:
    check_targets(folder, name, goal.objective, higher_is_better=goal.higher_is_better, replayed=replayed)


def _conclude(outcomes: Sequence[Outcome], folder: Path) -> None:
    """Called once, with every run that this command finished and saved."""
    if len(outcomes) > 1:
        say(f"\nThe results of {len(outcomes)} runs are in {folder}")
    report_on_folder(folder)


class _Batch:
    """What has become of the runs so far. Under MPI, only rank 0's hears of any."""

    def __init__(self, folder: Path, mode: Mode) -> None:
        self._folder, self._mode = folder, mode
        self._outcomes: list[Outcome] = []
        self._failures: dict[str, int] = {}
        self._unfinished_journals: dict[str, Path] = {}

    def open(self) -> None:
        if self._mode.replayed:
            say(_REPLAY_NOTICE + ("" if self._mode.asked_to_replay else " This machine has no NVIDIA driver."))

    def hear(self, label: str, display: RunDisplay, event: Event) -> None:
        if isinstance(event, Journaling):
            self._unfinished_journals[label] = event.path
        display(event)

    def finish(self, label: str, outcome: Outcome) -> None:
        publish(outcome, self._folder)
        self._unfinished_journals.pop(label, None)
        self._outcomes.append(outcome)

    def amend(self, label: str, outcome: Outcome) -> None:
        """A run that was finished earlier has gained measurements."""
        export(outcome, self._folder)
        save_run(outcome, self._folder)
        self._unfinished_journals.pop(label, None)

    def fail(self, label: str, error: Exception) -> None:
        report_error(error, debug=self._mode.debug, subject=label)
        self._failures[label] = exit_status(error)
        if journal := self._unfinished_journals.pop(label, None):
            note(f"{label}: its measurements are kept, and the same command resumes. {_how_to_export(journal)}")

    @contextmanager
    def attempt(self, label: str) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except Exception as error:
            self.fail(label, error)

    def close(self) -> int:
        """The exit status, which is 2 only if every failure was one of input."""
        if self._outcomes:
            _conclude(self._outcomes, self._folder)
            if self._failures:
                note(f"not tuned: {', '.join(self._failures)}")
        if self._mode.replayed:
            say(f"\n{_REPLAY_NOTICE}")
        return min(self._failures.values(), default=0)

    def explain_interruption(self) -> None:
        if not self._mode.replayed:
            note("interrupted. Every measurement so far is in the journal, and the same command resumes.")
        for label, journal in self._unfinished_journals.items():
            note(f"{label}: {_how_to_export(journal)}")


def _how_to_export(journal: Path) -> str:
    return f"To export what there is: tunedinia-power export {shlex.quote(str(journal))}"


def _tune_in_turn(requests: Sequence[Request[ProblemSpec]], mode: Mode, batch: _Batch) -> None:
    if not mode.replayed:
        find_device(requests[0].device)
        # This process has nothing else to do while a worker measures.
        threading.Thread(target=import_module, args=("tunedinia_power.report.page",), daemon=True).start()
    batch.open()
    sizes = list(map(_each_size, requests))
    with closing(AppsInTurn([first for first, *further in sizes if not further])) as in_turn:
        tune = partial(tune_app, replayed=True) if mode.replayed else in_turn.tune
        for first, *further in sizes:
            if further:
                _tune_sizes([first, *further], batch)
                continue
            name = first.workload.app
            with batch.attempt(name):
                with RunDisplay(name, first.goal.objective, replayed=mode.replayed) as display:
                    outcome = tune(first, partial(batch.hear, name, display))
                batch.finish(name, outcome)


def _each_size(request: Request[ProblemSpec]) -> list[Request[ProblemSpec]]:
    problems = request.workload.each_size(load_app(request.workload.app))
    return [replace(request, workload=problem) for problem in problems]


def _tune_one(request: Request[ProblemSpec], label: str, batch: _Batch) -> Outcome:
    with RunDisplay(label, request.goal.objective, replayed=False) as display:
        return tune_app(request, partial(batch.hear, label, display), replayed=False)


def _tune_sizes(requests: Sequence[Request[ProblemSpec]], batch: _Batch) -> None:
    """Each starts from those before it. Then the earlier ones measure the winners that came after them."""
    folder = requests[0].out.absolute()
    labels = [" ".join([request.workload.app, *request.workload.assignments]) for request in requests]
    done: dict[int, Outcome] = {}

    def stored() -> tuple[Path, ...]:
        return tuple(run_path(outcome, folder) for outcome in done.values())

    for number, (request, label) in enumerate(zip(requests, labels, strict=True)):
        with batch.attempt(label):
            outcome = _tune_one(replace(request, neighbours=stored()), label, batch)
            batch.finish(label, outcome)
            done[number] = outcome
    for number, outcome in done.items():
        others = [winner_of(each) for each in done.values() if each.problem_size != outcome.problem_size]
        if not all(has_met(outcome, winner) for winner in others):
            label = f"{labels[number]}, with other sizes' winners"
            with batch.attempt(label):
                done[number] = _tune_one(requests[number].revisiting(run_path(outcome, folder), stored()), label, batch)
                batch.amend(label, done[number])
    for outcome in list(done.values())[:1]:
        path = results_path(folder, outcome.name, outcome.goal.objective)
        # The plain header has room for one configuration, so it gets the one that serves all sizes best.
        shared = outcome.fingerprint if len({each.fingerprint for each in done.values()}) == 1 else None
        create_device_targets(path.with_suffix(".h"), path, input_fingerprint=shared)
        problems = [(size_label(each.problem_size), each.fingerprint) for each in done.values()]
        print_coverage(path, outcome.device_name, problems)


def _tune_side_by_side(requests: Sequence[Request[ProblemSpec]], mode: Mode, cluster: Cluster, batch: _Batch) -> None:
    try:
        gpus = cluster.gpus(replayed=mode.replayed, several_each=mode.every_device)
    except TunediniaError as error:
        if not cluster.rank:
            batch.fail("", error)
        return
    assignments = share_out([_each_size(request)[0] for request in requests], gpus)
    labels = [f"{assignment.request.workload.app} on {assignment.gpu}" for assignment in assignments]
    displays = [RunDisplay(label, requests[0].goal.objective, replayed=mode.replayed, bar=False) for label in labels]
    if not cluster.rank:
        batch.open()
        _print_shares(assignments, gpus, cluster.size)

    def deliver(update: Update) -> None:
        label, news = labels[update.assignment], update.news
        if isinstance(news, TunediniaError):
            batch.fail(label, news)
        elif isinstance(news, Outcome):
            with batch.attempt(label):
                batch.finish(label, news)
        else:
            batch.hear(label, displays[update.assignment], news)

    cluster.run(assignments, deliver)


def _print_shares(assignments: Sequence[Assignment], gpus: Sequence[VisibleGpu], ranks: int) -> None:
    for gpu in gpus:
        names = ", ".join(assignment.request.workload.app for assignment in assignments if assignment.gpu == gpu)
        say(f"{gpu} ({gpu.limits.name}): {names or 'idle, since an app is tuned on one board'}")
    for rank in sorted(set(range(ranks)) - {gpu.rank for gpu in gpus}):
        note(f"rank {rank} is idle: every GPU that it sees belongs to another rank")
