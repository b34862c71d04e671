"""What a worker does with specimens on the GPU: read their power, or run them for a profiler."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from tunedinia_power.collect.specimen import Specimen, load_inputs
from tunedinia_power.errors import CudaError, DeviceFaultError, TunediniaError
from tunedinia_power.gpu.clocks import ClockControl
from tunedinia_power.gpu.compiler import Cubin
from tunedinia_power.gpu.device import Device, find_device
from tunedinia_power.gpu.driver import call
from tunedinia_power.gpu.executor import GpuExecutor
from tunedinia_power.gpu.gpm import Gpm
from tunedinia_power.gpu.graph import PlanGraph
from tunedinia_power.gpu.ncu import profiled
from tunedinia_power.gpu.plan import Launch, Plan
from tunedinia_power.gpu.textures import Textures
from tunedinia_power.observers.meter import Meter
from tunedinia_power.observers.timer import Work
from tunedinia_power.sensors import timebase

Mode = Literal["power", "ncu", "patched", "gpm"]
Values = Mapping[str, Any]

# The host cannot launch so short a plan fast enough to keep the GPU busy.
_SHORT_PLAN_S = 1e-4
_SHORT_PLAN_REPEATS = 32
_TIMINGS = 3
# GPM's figures lag behind the load.
_GPM_LEAD_IN_S = 0.3
_GPM_WINDOW_S = 0.3


@dataclass(frozen=True, slots=True)
class Item:
    specimen: Specimen
    clocks: Mapping[str, int] = field(default_factory=dict)
    repeats: int = 1
    """Runs of the plan in one graph."""


@dataclass(frozen=True, slots=True)
class Task:
    mode: Mode
    device: int
    items: list[Item]
    window_s: float
    longest_window_s: float
    end_unix_s: float = math.inf
    """No item starts after this."""


class _Stage:
    """Holds one set of inputs on the device at a time."""

    def __init__(self, device: Device, mode: Mode) -> None:
        # Once code that it has patched is unloaded, ncu 2025.3 counts nothing for later code, or crashes.
        self.executor = GpuExecutor(device, keep_code=mode == "patched")
        self._textures = Textures(self.executor.workspace)
        self._cubin: Cubin | None = None
        self._inputs: Path | None = None

    def graph(self, item: Item) -> PlanGraph:
        """Run once already, so that the caches hold what they do in steady replay."""
        specimen, executor = item.specimen, self.executor
        if specimen.cubin is not self._cubin:
            self._cubin = None
            executor.load(specimen.cubin)
            self._cubin = specimen.cubin
        if specimen.inputs != self._inputs:
            self._inputs = None
            self._textures.close()
            executor.workspace.close()
            executor.upload(load_inputs(specimen.inputs))
            self._inputs = specimen.inputs
        executor.workspace.release_except(specimen.plan.buffers())
        graph = executor.instantiate(self._textures.bind(Plan(specimen.plan.steps * item.repeats)))
        executor.finish(graph)
        return graph

    def time_launches(self, item: Item) -> list[float]:
        """Roughly what each launch adds to the plan before it; nothing for a plan of one launch."""
        steps = item.specimen.plan.steps
        ends = [index + 1 for index, step in enumerate(steps) if isinstance(step, Launch)]
        if len(ends) < 2:
            return []
        self.graph(item)
        seconds = [0.0]
        for end in ends:
            graph = self.executor.instantiate(self._textures.bind(Plan(steps[:end])))
            seconds.append(min(self.time(graph) for _ in range(_TIMINGS)))
        return [later - earlier for earlier, later in pairwise(seconds)]

    def time(self, graph: PlanGraph) -> float:
        began_s = timebase.now_s()
        self.executor.finish(graph)
        return timebase.now_s() - began_s

    def close(self) -> None:
        self._textures.close()
        self.executor.close()


def work(task: Task, send: Callable[[dict[str, Any]], None]) -> None:
    """Says when an item has `started`, and then its `values` or why it was `skipped`; or the `fatal` error."""
    try:
        device = find_device(task.device)
        stage = _Stage(device, task.mode)
        with _INSTRUMENTS[task.mode](task, device, stage) as read:
            for item in task.items:
                if time.time() > task.end_unix_s:
                    break
                send({"started": item.specimen.name})
                try:
                    send({"values": read(item)})
                except CudaError as error:
                    send({"skipped": str(error)})
                    # Only their order ties a profiler's results to items, so none may follow a partial one.
                    if isinstance(error, DeviceFaultError) or task.mode in ("ncu", "patched"):
                        return
        stage.close()
    except TunediniaError as error:
        send({"fatal": str(error)})


@contextmanager
def _power(task: Task, device: Device, stage: _Stage) -> Iterator[Callable[[Item], Values]]:
    with ExitStack() as stack:
        clocks = stack.enter_context(ClockControl(device))
        meter = stack.enter_context(closing(Meter.for_device(device, deadline_s=task.longest_window_s)))
        timings: dict[str, list[float]] = {}

        def read(item: Item) -> Values:
            clocks.apply(item.clocks)
            if item.specimen.name not in timings:  # Once serves for all clocks.
                timings[item.specimen.name] = stage.time_launches(item)
            launch_seconds = timings[item.specimen.name]
            graph, stream, repeats = stage.graph(item), stage.executor.stream, 1
            if stage.time(graph) < _SHORT_PLAN_S:
                repeats = _SHORT_PLAN_REPEATS
                graph = stage.graph(replace(item, repeats=repeats))
            reading = meter.read(Work(graph.launch, stream, repeats), window_s=task.window_s)
            return {**reading.row(), "not_granted": reading.not_granted(item.clocks), "launch_seconds": launch_seconds}

        yield read


@contextmanager
def _ncu(task: Task, device: Device, stage: _Stage) -> Iterator[Callable[[Item], Values]]:
    def read(item: Item) -> Values:
        graph = stage.graph(item)
        launch = graph.launch_one_by_one if task.mode == "patched" else graph.launch
        with profiled():
            launch(stage.executor.stream)
            call("cuStreamSynchronize", stage.executor.stream)
        return {}  # The counters are in ncu's log.

    yield read


@contextmanager
def _gpm(task: Task, device: Device, stage: _Stage) -> Iterator[Callable[[Item], Values]]:
    def keep_busy(graph: PlanGraph, seconds: float) -> None:
        end_s = timebase.now_s() + seconds
        while timebase.now_s() < end_s:
            for _ in range(8):
                graph.launch(stage.executor.stream)
            stage.executor.finish(graph)

    with closing(Gpm(device)) as gpm:

        def read(item: Item) -> Values:
            graph = stage.graph(item)
            keep_busy(graph, _GPM_LEAD_IN_S)
            gpm.start()
            keep_busy(graph, _GPM_WINDOW_S)
            return gpm.percentages()

        yield read


_INSTRUMENTS = {"power": _power, "ncu": _ncu, "patched": _ncu, "gpm": _gpm}
