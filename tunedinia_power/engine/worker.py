"""Running a function in a new interpreter, and hearing what it says. A faulting kernel poisons only that process.

The function travels by value where it cannot be imported, so the caller's script is never run again.
"""

import logging
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import IO, Any

import cloudpickle

from tunedinia_power.engine.events import Note, Ready, Trying
from tunedinia_power.errors import DeviceFaultError, TunediniaError
from tunedinia_power.files.system import require_linux
from tunedinia_power.rows import Config

Send = Callable[[Any], None]

_GRACE_S = 5.0
_PROFILER_GRACE_S = 60.0
_POLL_S = 0.1
_GO_ON = b"."
# A scheduler, the user or the out-of-memory killer: no configuration is to blame.
_ENDED_FROM_OUTSIDE = [-each for each in signal.Signals if each.name in ("SIGTERM", "SIGKILL", "SIGINT", "SIGHUP")]
# The worker must find the same modules as its supervisor, and none in the working directory before them.
_ENTRY_POINT = (
    "import os, sys; sys.path[:] = sys.argv.pop().split(os.pathsep);"
    "from tunedinia_power.engine.worker import serve; serve(*map(int, sys.argv[1:]))"
)


@dataclass(frozen=True, slots=True)
class Returned:
    value: Any


@dataclass(frozen=True, slots=True)
class Lost:
    """The worker faulted, died or fell silent."""

    reason: str
    suspect: Config | None
    """The configuration that is to blame, if one is."""


@dataclass(frozen=True, slots=True)
class _Raised:
    error: TunediniaError
    trace: str


class _WorkerError(Exception):
    """Carries the worker's traceback, for --debug."""


@contextmanager
def started_worker(
    work: Callable[[Send], object],
    *,
    stop: threading.Event | None = None,
    patience_s: float | None = None,
    prefix: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
    output: IO[bytes] | None = None,
) -> Iterator[Iterator[Any]]:
    """Gives what `work` sends, as it comes, and last a Returned or a Lost. An error that it raises is raised there.

    The worker starts at once. If it sends `Ready`, it waits until its messages have been read as far as that.

    Args:
        stop: Setting it acts as Ctrl-C, which reaches only the main thread.
        patience_s: How long it may be silent, until it sends a `Trying` that says otherwise.
        prefix: A command that starts the worker, such as a profiler's.
        environment: Variables to add.
        output: Takes what the worker prints.
    """
    require_linux()
    (task_in, task_out), (news_in, news_out) = os.pipe(), os.pipe()
    _widen(task_out)
    leaving = False

    def messages() -> Iterator[Any]:
        nonlocal leaving
        trying = Trying(None, patience_s)
        while _wait(receiver, trying.patience_s, stop):
            try:
                message = receiver.recv()
            except (EOFError, OSError):
                with suppress(subprocess.TimeoutExpired):
                    worker.wait(_GRACE_S)
                yield Lost(
                    _death(worker.returncode), None if worker.returncode in _ENDED_FROM_OUTSIDE else trying.config
                )
                return
            leaving = isinstance(message, Returned | _Raised)
            if isinstance(message, Ready):
                with suppress(BrokenPipeError):
                    os.write(task_out, _GO_ON)
                continue
            if isinstance(message, _Raised):
                if not isinstance(message.error, DeviceFaultError):
                    raise message.error from _WorkerError(message.trace)
                message = Lost(str(message.error), trying.config)
            elif isinstance(message, Trying):
                trying = message
            yield message
            if leaving:
                return
        yield Lost(f"timed out after {trying.patience_s:.0f} s", trying.config)

    with ExitStack() as stack:
        orders = stack.enter_context(os.fdopen(task_out, "wb"))
        receiver = stack.enter_context(Connection(news_in, writable=False))
        worker = _start(prefix, (task_in, news_out), environment or {}, output)
        stack.callback(lambda: _stop(worker, leaving=leaving, whole_group=bool(prefix)))
        stack.callback(receiver.close)
        try:
            # With this protocol, arrays go through the pipe without a copy at either end.
            cloudpickle.dump(work, orders, protocol=5)
            orders.flush()
        except BrokenPipeError:
            with suppress(BrokenPipeError):
                orders.close()
        yield messages()


def run_in_worker(work: Callable[[Send], object], **options: Any) -> Generator[Any, None, None]:
    """The messages of a `started_worker`, which ends when this is closed."""
    with started_worker(work, **options) as messages:
        yield from messages


def _widen(pipe: int) -> None:
    """Arrays pass several times quicker through a pipe of a megabyte."""
    import fcntl

    with suppress(OSError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


def _start(
    prefix: Sequence[str], descriptors: tuple[int, int], environment: Mapping[str, str], output: IO[bytes] | None
) -> "subprocess.Popen[bytes]":
    """The worker inherits a blocked SIGINT, so that Ctrl-C is ours alone, even while it is still importing."""
    search_path = os.pathsep.join(map(os.fspath, sys.path))
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        return subprocess.Popen(
            [*prefix, sys.executable, "-c", _ENTRY_POINT, *map(str, descriptors), search_path],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **environment},
            pass_fds=descriptors,
            process_group=0 if prefix else None,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
        for descriptor in descriptors:
            os.close(descriptor)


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


def _death(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"killed by {signal.Signals(-exit_code).name}"
    return f"it exited with status {exit_code}"


def _stop(worker: "subprocess.Popen[bytes]", *, leaving: bool, whole_group: bool) -> None:
    """Ask before insisting, because a worker that has changed clocks must get to restore them."""
    if leaving:
        with suppress(subprocess.TimeoutExpired):
            # A profiler writes its results after the worker has ended.
            worker.wait(_PROFILER_GRACE_S if whole_group else _GRACE_S)
    for urge in (signal.SIGTERM, signal.SIGKILL):
        if worker.poll() is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                (os.killpg if whole_group else os.kill)(worker.pid, urge)
                worker.wait(_GRACE_S)


def _follow_supervisor(task_descriptor: int, may_go_on: threading.Event) -> None:
    """A worker that outlived its supervisor would keep the GPU, for ever if its kernel hangs."""
    while os.read(task_descriptor, len(_GO_ON)):
        may_go_on.set()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_S)
    os.kill(os.getpid(), signal.SIGKILL)


class _Forward(logging.Handler):
    def __init__(self, send: Send) -> None:
        super().__init__(logging.WARNING)
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(Note(record.getMessage().strip()))


def serve(task_descriptor: int, news_descriptor: int) -> None:
    """The worker's main function."""
    for descriptor in (task_descriptor, news_descriptor):
        os.set_inheritable(descriptor, False)
    sender, turn = Connection(news_descriptor, readable=False), threading.Lock()
    may_go_on = threading.Event()

    def send(message: object) -> None:
        packed = cloudpickle.dumps(message)
        with turn:
            sender.send_bytes(packed)
        if isinstance(message, Ready):
            may_go_on.wait()

    warnings.showwarning = lambda message, *_, **__: send(Note(str(message)))
    logging.getLogger().addHandler(_Forward(send))
    with suppress(BrokenPipeError):  # The supervisor is going or gone.
        try:
            with open(task_descriptor, "rb", closefd=False) as orders:
                work = pickle.load(orders)
            threading.Thread(target=_follow_supervisor, args=(task_descriptor, may_go_on), daemon=True).start()
            send(Returned(work(send)))
        except TunediniaError as error:
            send(_Raised(error, traceback.format_exc()))
        except BrokenPipeError:
            raise
        except Exception as error:
            send(_Raised(TunediniaError(f"{type(error).__name__}: {error}"), traceback.format_exc()))
