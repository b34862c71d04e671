"""Runs the GPU work in a worker process. A faulting kernel poisons its process, so it costs a new worker."""

import logging
import math
import multiprocessing
import os
import secrets
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from tunedinia_power.bridge.startup import import_without_torch
from tunedinia_power.errors import DeviceFaultError, TunediniaError
from tunedinia_power.runs.events import Listener, Note, Trying
from tunedinia_power.runs.outcome import Outcome
from tunedinia_power.runs.request import Request

_GRACE_S = 5.0
_POLL_S = 0.1
# A scheduler, the user or the out-of-memory killer: no configuration is to blame.
_ENDED_FROM_OUTSIDE = (0, -signal.SIGTERM, -signal.SIGKILL, -signal.SIGINT, -signal.SIGHUP)


@dataclass(frozen=True, slots=True)
class Job:
    request: Request
    run_id: str
    casualties: tuple[tuple[Mapping[str, Any], str], ...] = ()
    """The configurations that brought earlier workers down, each with the reason."""


Work = Callable[[Job, Listener], Outcome]


@dataclass(frozen=True, slots=True)
class _Raised:
    error: TunediniaError
    trace: str


def tune_on_gpu(job: Job, listen: Listener) -> Outcome:
    import_without_torch()
    # Imported here so that only the worker pays for loading Kernel Tuner and the models.
    from tunedinia_power.runs.live import tune_live

    return tune_live(job, listen)


def supervise(
    request: Request, listen: Listener, work: Work = tune_on_gpu, stop: threading.Event | None = None
) -> Outcome:
    """`work` must be importable by name, since the worker is a new interpreter.

    Ctrl-C reaches only the main thread. In any other, setting `stop` has the same effect.
    """
    job = Job(request, secrets.token_hex(8))
    while True:
        ending, suspect = _run_worker(work, job, listen, stop)
        if isinstance(ending, Outcome):
            return ending
        if suspect is None or any(suspect == config for config, _ in job.casualties):
            raise TunediniaError(f"the worker process ended: {ending}")
        listen(Note(f"{ending}; going on with a new worker. The configuration was {dict(suspect)}"))
        job = replace(job, casualties=(*job.casualties, (suspect, ending)))


def _run_worker(
    work: Work, job: Job, listen: Listener, stop: threading.Event | None
) -> tuple[Outcome | str, Mapping[str, Any] | None]:
    """The outcome, or why there is none and which configuration was running."""
    # CUDA does not survive a fork.
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_serve, args=(work, job, sender), name="tunedinia-power worker")
    trying, leaving = Trying(None), False
    try:
        _start(worker)
        sender.close()
        while _wait(receiver, trying.patience_s, stop):
            try:
                message = receiver.recv()
            except (EOFError, OSError):
                worker.join(_GRACE_S)
                return _death(worker.exitcode), None if worker.exitcode in _ENDED_FROM_OUTSIDE else trying.config
            leaving = isinstance(message, Outcome | _Raised)
            if isinstance(message, Outcome):
                return message, None
            if isinstance(message, _Raised):
                if isinstance(message.error, DeviceFaultError):
                    return str(message.error), trying.config
                raise message.error from _WorkerError(message.trace)
            if isinstance(message, Trying):
                trying = message
            listen(message)
        return f"timed out after {trying.patience_s:.0f} s", trying.config
    finally:
        receiver.close()
        _stop(worker, leaving=leaving)


def _start(worker: BaseProcess) -> None:
    """The worker inherits a blocked SIGINT, so that Ctrl-C is ours alone, even while it is still importing."""
    resource_tracker.ensure_running()  # Its own start would unblock the signal.
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        worker.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _wait(receiver: Connection, patience_s: float | None, stop: threading.Event | None) -> bool:
    """Whether the worker spoke in time. Polls are counted, so the time that a job spends suspended is not."""
    waited_s = 0.0
    while waited_s < (math.inf if patience_s is None else patience_s):
        if stop and stop.is_set():
            raise KeyboardInterrupt
        if receiver.poll(_POLL_S):
            return True
        waited_s += _POLL_S
    return False


class _WorkerError(Exception):
    """Carries the worker's traceback, for --debug."""


def _death(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"killed by {signal.Signals(-exit_code).name}"
    return f"it exited with status {exit_code}"


def _stop(worker: BaseProcess, *, leaving: bool) -> None:
    """Ask before insisting, because a worker that has changed clocks must get to restore them."""
    if leaving:
        worker.join(_GRACE_S)
    for urge in (worker.terminate, worker.kill):
        if worker.is_alive():
            urge()
            worker.join(_GRACE_S)


def _follow_supervisor(supervisor: BaseProcess) -> None:
    """A worker that outlived its supervisor would keep the GPU, for ever if its kernel hangs."""
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_S)
    os.kill(os.getpid(), signal.SIGKILL)


class _Forward(logging.Handler):
    def __init__(self, listen: Listener) -> None:
        super().__init__(logging.WARNING)
        self._listen = listen

    def emit(self, record: logging.LogRecord) -> None:
        self._listen(Note(record.getMessage().strip()))


def _serve(work: Work, job: Job, sender: Connection) -> None:
    threading.Thread(target=_follow_supervisor, args=(multiprocessing.parent_process(),), daemon=True).start()
    warnings.showwarning = lambda message, *_, **__: sender.send(Note(str(message)))
    logging.getLogger().addHandler(_Forward(sender.send))
    with suppress(BrokenPipeError):  # The supervisor is going or gone.
        try:
            sender.send(work(job, sender.send))
        except TunediniaError as error:
            sender.send(_Raised(error, traceback.format_exc()))
        except BrokenPipeError:
            raise
        except Exception as error:
            sender.send(_Raised(TunediniaError(f"{type(error).__name__}: {error}"), traceback.format_exc()))
