"""Filling Triton's cache of compiled kernels on all cores.

Threads would not do, since LLVM's passes hold Python's lock for half of a compile. A kernel and its arguments cannot be
sent to another process, so the compilers are forks of this one. They never touch CUDA, which a fork cannot use.
"""

import gc
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import RawValue, get_context
from typing import Any, NoReturn

from triton.runtime import driver

from tunedinia_power.gpu.compile_pool import spare_cores

Call = Callable[[], object]

# Also ends a fork that waits for a lock which one of the program's other threads held.
_LONGEST_COMPILE_S = 120
_MOST_FORKS = 32


def compile_ahead(jobs: Sequence[Call], meanwhile: Call) -> None:
    """Whatever fails here is compiled again at its launch, where its hooks and its traceback are Triton's own."""
    device, target = driver.active.get_current_device(), driver.active.get_current_target()
    taken, turn = RawValue("i", 0), get_context("fork").Lock()

    def next_job() -> Call | None:
        with turn:
            taken.value += 1
            return jobs[taken.value - 1] if taken.value <= len(jobs) else None

    forks: list[int] = []
    try:
        # Not through multiprocessing, which refuses in the daemons that servers and data loaders run.
        with suppress(OSError):
            for _ in range(min(len(jobs), spare_cores() + 1, _MOST_FORKS) if len(jobs) > 1 else 0):
                forks.append(os.fork() or _work(next_job, device, target))
        meanwhile()
        while forks:
            _await(forks[-1])
            forks.pop()
    finally:
        for fork in forks:
            with suppress(ProcessLookupError):
                os.kill(fork, signal.SIGKILL)
            _await(fork)


def _await(fork: int) -> None:
    with suppress(ChildProcessError):  # The program reaps its children itself.
        os.waitpid(fork, 0)


def _work(next_job: Callable[[], Call | None], device: int, target: Any) -> NoReturn:
    try:
        # Neither the program's finalisers nor its handlers, which may write a checkpoint, are for a fork to run.
        gc.disable()
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)) or number == signal.SIGALRM:
                signal.signal(number, signal.SIG_DFL)
        driver.active.get_current_device = lambda: device
        driver.active.get_current_target = lambda: target
        driver.active.get_current_stream = lambda _: 0
        signal.alarm(_LONGEST_COMPILE_S)
        while job := next_job():
            with suppress(Exception):
                job()
            signal.alarm(_LONGEST_COMPILE_S)
    finally:
        os._exit(0)
