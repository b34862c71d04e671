"""Starting a worker, and following its journal."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Any

from tunedinia_power.runs.collect.worker import Task

Entries = Generator[dict[str, Any], None, None]
Start = Callable[[Task, Sequence[str]], Entries]

_ENTRY_POINT = "from tunedinia_power.runs.collect.worker import main; main()"
_PATIENCE_S = 60.0
_GRACE_S = 5.0
_POLL_S = 0.1


def start_worker(task: Task, prefix: Sequence[str]) -> Entries:
    """The journal's entries as they come, then why the worker `ended`. `prefix` is the profiler's command."""
    order, output = task.journal.with_suffix(".task"), task.journal.with_suffix(".out")
    order.write_bytes(pickle.dumps(task))
    task.journal.touch()
    # ncu writes numbers by the locale. The worker must find this very package, wherever it was imported from.
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [*prefix, sys.executable, "-c", _ENTRY_POINT, str(order)]
    with output.open("wb") as sink, task.journal.open() as journal:
        worker = subprocess.Popen(command, stdout=sink, stderr=sink, env=environment, process_group=0)
        try:
            heard_s, pending = time.monotonic(), ""
            while time.monotonic() - heard_s < _PATIENCE_S + task.longest_window_s:
                status = worker.poll()
                *lines, pending = (pending + journal.read()).split("\n")
                for line in lines:
                    yield json.loads(line)
                    heard_s = time.monotonic()
                if status is not None:
                    last_words = output.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
                    yield {"ended": f"the worker ended with status {status}. {last_words}".strip()}
                    return
                time.sleep(_POLL_S)
            yield {"ended": f"the worker was silent for {_PATIENCE_S:.0f} s"}
        finally:
            _stop(worker)


def _stop(worker: subprocess.Popen[bytes]) -> None:
    """Ask before insisting, because a worker that has changed clocks must get to restore them."""
    for urge in (signal.SIGTERM, signal.SIGKILL):
        if worker.poll() is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(worker.pid, urge)
                worker.wait(_GRACE_S)
