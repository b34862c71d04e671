"""Compiling, timing and reading the configurations of one call of a Triton kernel."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import driver
from triton.runtime.errors import OutOfResources, PTXASError

from tunedinia_power.gpu import replay
from tunedinia_power.gpu.device import Device
from tunedinia_power.observers.meter import Meter
from tunedinia_power.observers.timer import Work
from tunedinia_power.rows import Row
from tunedinia_power.sensors import timebase
from tunedinia_power.triton.compiling import Call, compile_ahead
from tunedinia_power.workloads.function_work import FunctionWork

_CANNOT_RUN = (OutOfResources, CompileTimeAssertionFailure, PTXASError)
"""The errors for which Triton's autotuner skips a configuration. Any other is a bug in the kernel, and is raised."""
_QUANTILES = (0.5, 0.2, 0.8)
# A GPU that has waited for the compilers may have lowered its clocks.
_LEAD_IN_S = 0.05


class TritonBench:
    """Close it when it is done with.

    Args:
        launcher: Gives the function that launches a configuration once, with its hooks.
        compiler: Gives a function that compiles one without launching it. None where kernels are interpreted.
        restore: Puts the arguments back as they were.
        device: None where the kernel does not run on a CUDA device.
        do_bench: A timer like `triton.testing.do_bench`, to use in place of ours.
    """

    def __init__(
        self,
        launcher: Callable[[int], Call],
        compiler: Callable[[int], Call] | None,
        restore: Call,
        device: Device | None,
        do_bench: Callable[..., Any] | None,
        cold_l2: bool,
    ) -> None:
        self.meter: Meter | None = None
        self.times_once = do_bench is not None
        self._launcher, self._compiler, self._restore = launcher, compiler, restore
        self._device, self._do_bench = device, do_bench
        self._evictor = replay.Scratch(2 * device.limits.l2_bytes) if device and cold_l2 else None
        self._has_rested = True

    def compile(self, places: Sequence[int], meanwhile: Call) -> None:
        self._has_rested = True
        if self._compiler:
            compile_ahead([self._compiler(place) for place in places], meanwhile)

    def time_ms(self, place: int) -> float:
        try:
            if self._do_bench:
                self._restore()
                found = self._do_bench(self._launcher(place), quantiles=_QUANTILES)
                return float(found[0] if isinstance(found, Sequence) else found)
            with self._work(place) as work:
                return 1000 * self._seconds(work) / work.launches_per_call
        except _CANNOT_RUN:
            return math.inf

    def window(self, place: int) -> Row:
        assert self.meter
        with self._work(place) as work:
            return self.meter.read(work).row()

    def close(self) -> None:
        if self._evictor:
            self._evictor.close()

    @contextmanager
    def _work(self, place: int) -> Iterator[Work]:
        self._restore()
        launch = self._launcher(place)
        if self._device is None and self._compiler is not None:
            yield _queued_on_another_gpu(launch)
            return
        with closing(FunctionWork(launch, self._device, evictor=self._evictor, follows_torch=True)) as made:
            yield made.work

    def _seconds(self, work: Work) -> float:
        work.launch(work.stream)  # It warms up, and keeps the GPU busy while the timed launch is enqueued.
        began_s = timebase.now_s()
        if self._device is None:
            work.launch(work.stream)
            return timebase.now_s() - began_s
        while self._has_rested and timebase.now_s() < began_s + _LEAD_IN_S:
            replay.wait_for_stream(work.stream)
            work.launch(work.stream)
        self._has_rested = False
        return replay.time_once_s(work.launch, work.stream)


def _queued_on_another_gpu(launch: Call) -> Work:
    from tunedinia_power.observers.host_timer import queued_work

    return queued_work(launch, driver.active.get_device_interface().synchronize)
