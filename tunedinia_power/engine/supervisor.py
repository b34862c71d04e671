"""Seeing a run to its end, in as many workers as its faulting configurations cost."""

import ctypes
import secrets
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial

from tunedinia_power.bridge.startup import import_without_torch
from tunedinia_power.engine.events import Listener, Note
from tunedinia_power.engine.request import Job, Request
from tunedinia_power.engine.worker import Lost, Returned, started_worker
from tunedinia_power.errors import TunediniaError
from tunedinia_power.results.outcome import Outcome
from tunedinia_power.workloads.protocol import WorkloadSpec


def tune_in_worker(job: Job, listen: Listener) -> Outcome:
    threading.Thread(target=_start_driver, daemon=True).start()
    import_without_torch()
    # Imported here so that only the worker pays for loading Kernel Tuner and the models.
    from tunedinia_power.engine.session import run_session

    return run_session(job, listen)


def _start_driver() -> None:
    """It takes as long as the imports, and creates no context that another run would notice."""
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuInit(0)


def supervise(
    request: Request[WorkloadSpec],
    listen: Listener,
    work: Callable[[Job, Listener], Outcome] = tune_in_worker,
    stop: threading.Event | None = None,
) -> Outcome:
    """Ctrl-C reaches only the main thread. In any other, setting `stop` has the same effect."""
    with closing(Supervisor(request, work, stop)) as supervisor:
        return supervisor.finish(listen)


class Supervisor:
    """Starts a worker at once. One that is `ahead` takes the device only when `finish` is called."""

    def __init__(
        self,
        request: Request[WorkloadSpec],
        work: Callable[[Job, Listener], Outcome],
        stop: threading.Event | None = None,
        *,
        ahead: bool = False,
    ) -> None:
        self._work, self._stop, self._worker = work, stop, ExitStack()
        self._start(Job(request, secrets.token_hex(8), is_ahead=ahead))

    def finish(self, listen: Listener) -> Outcome:
        while True:
            message = next(self._messages)
            if isinstance(message, Returned):
                outcome: Outcome = message.value
                return outcome
            if isinstance(message, Lost):
                self.close()
                self._start(_after_loss(self._job, message, listen))
            else:
                listen(message)

    def close(self) -> None:
        self._worker.close()

    def _start(self, job: Job) -> None:
        self._job = job
        self._messages = self._worker.enter_context(started_worker(partial(self._work, job), stop=self._stop))


def _after_loss(job: Job, lost: Lost, listen: Listener) -> Job:
    if lost.suspect is None or any(lost.suspect == config for config, _ in job.casualties):
        raise TunediniaError(f"the worker process ended: {lost.reason}")
    listen(Note(f"{lost.reason}; going on with a new worker. The configuration was {dict(lost.suspect)}"))
    return replace(job, casualties=(*job.casualties, (lost.suspect, lost.reason)), is_ahead=False)
