"""Tuning an app's problem, live or replayed, alone or as one of several."""

import threading
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise

from tunedinia_power.engine import supervisor
from tunedinia_power.engine.events import Listener
from tunedinia_power.engine.preflight import check_host_holds_all, check_memory
from tunedinia_power.engine.request import Request
from tunedinia_power.gpu.compile_pool import spare_cores
from tunedinia_power.results.outcome import Outcome
from tunedinia_power.workloads.app_problem import ProblemSpec

_LEAST_SPARE_CORES = 3


def tune_app(
    request: Request[ProblemSpec], listen: Listener, *, replayed: bool, stop: threading.Event | None = None
) -> Outcome:
    check_memory(request.workload, None if replayed else request.device)
    if not replayed:
        return supervisor.supervise(request, listen, supervisor.tune_in_worker, stop)
    # Imported here because a live run needs Kernel Tuner only in its worker.
    from tunedinia_power.engine.replay import replay_app

    return replay_app(request, listen)


class AppsInTurn:
    """Live runs on one GPU. While one measures, the worker of the next makes its problem and starts to compile."""

    def __init__(self, requests: Sequence[Request[ProblemSpec]]) -> None:
        self._requests = requests
        self._ahead: tuple[Request[ProblemSpec], supervisor.Supervisor] | None = None

    def tune(self, request: Request[ProblemSpec], listen: Listener) -> Outcome:
        following = next((later for each, later in pairwise(self._requests) if each is request), None)
        with closing(self._started(request)) as run:
            if following and _may_overlap(request, following):
                self._ahead = following, supervisor.Supervisor(following, supervisor.tune_in_worker, ahead=True)
            return run.finish(listen)

    def close(self) -> None:
        ahead, self._ahead = self._ahead, None
        if ahead:
            ahead[1].close()

    def _started(self, request: Request[ProblemSpec]) -> supervisor.Supervisor:
        if self._ahead and self._ahead[0] is request:
            (_, run), self._ahead = self._ahead, None
            return run
        self.close()
        check_memory(request.workload, request.device)
        return supervisor.Supervisor(request, supervisor.tune_in_worker)


def _may_overlap(request: Request[ProblemSpec], following: Request[ProblemSpec]) -> bool:
    """Not where the host's work could starve the GPU, count in a sensor's reading, or run out of memory."""
    if spare_cores() < _LEAST_SPARE_CORES or request.sensor is not None:
        return False
    try:
        check_memory(following.workload, following.device)
        check_host_holds_all([request.workload, following.workload])
    except Exception:
        return False  # Whatever is wrong with it is reported in its turn.
    return True
