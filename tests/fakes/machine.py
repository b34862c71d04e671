"""Putting the fakes in place of the real libraries for the length of a test."""

import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import pynvml
import pytest
from cuda.bindings import driver as cuda
from cuda.bindings import runtime
from kernel_tuner import core
from kernel_tuner.backends.nvcuda import CudaFunctions

from tests.fakes.driver import FakeDriver, FakeError
from tests.fakes.gpu import FakeGpu, VirtualClock
from tests.fakes.nvml import FakeNvml
from tunedinia_power.gpu import driver as checked_driver
from tunedinia_power.sensors import timebase

_HAS_REAL_DRIVER = checked_driver.driver_installed()
_signatures_checked = set()


@dataclass
class Machine:
    clock: VirtualClock
    driver: FakeDriver
    nvml: FakeNvml

    @property
    def gpu(self):
        return self.nvml.gpus[0]


@contextmanager
def fake_machine(*gpus, driver_class=FakeDriver):
    """With no arguments, one H100. No call reaches a real GPU, even on a machine that has one."""
    clock, gpus = VirtualClock(), list(gpus) or [FakeGpu()]
    machine = Machine(clock, driver_class(clock, gpus), FakeNvml(clock, gpus))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("now_s", "unix_s", "sleep", "spin", "repeat_in_background"):
            patch.setattr(timebase, name, getattr(clock, name))
        patch.setattr(checked_driver, "ctypes", SimpleNamespace(CDLL=lambda name: None))
        for name in dir(pynvml):
            if name.startswith(("nvmlDevice", "nvmlSystem", "nvmlInit", "nvmlShutdown")):
                patch.setattr(pynvml, name, partial(machine.nvml.answer, name))
        for name in dir(machine.driver):
            module = runtime if name.startswith("cuda") else cuda
            if name.startswith("cu") and hasattr(module, name):
                patch.setattr(module, name, _binding(module, name, getattr(machine.driver, name)))
        backends = _adapt_kernel_tuner(patch, machine)
        try:
            yield machine
        finally:
            _disarm_destructors(backends)


def _binding(module, name, method):
    real = getattr(module, name)
    success = runtime.cudaError_t.cudaSuccess if module is runtime else cuda.CUresult.CUDA_SUCCESS

    def fake(*arguments):
        signature = (name, *map(type, arguments))
        if not _HAS_REAL_DRIVER and signature not in _signatures_checked:
            # The real binding converts its arguments, and raises TypeError for bad ones, before it misses its library.
            with suppress(RuntimeError):
                real(*arguments)
            _signatures_checked.add(signature)
        try:
            values = method(*arguments)
        except FakeError as error:
            status = type(success)(int(error.status))
            return (status, None) if name.endswith("ElapsedTime") else (status,)
        if values is None:
            return (success,)
        return (success, *values) if isinstance(values, tuple) else (success, values)

    return fake


def _adapt_kernel_tuner(patch, machine):
    backends = []
    construct = CudaFunctions.__init__

    def construct_and_note(backend, *arguments, **options):
        backends.append(backend)
        construct(backend, *arguments, **options)

    def wait_for_kernel(seconds):
        machine.clock.sleep(max(seconds, machine.driver.gpu.busy_until_s - machine.clock.time_s))

    patch.setattr(CudaFunctions, "__init__", construct_and_note)
    patch.setattr(CudaFunctions, "last_selected_device", None)
    patch.setattr(core, "time", SimpleNamespace(sleep=wait_for_kernel, perf_counter=time.perf_counter))
    return backends


def _disarm_destructors(backends):
    """They would otherwise hand fake handles to the real driver, whenever the garbage collector runs."""
    for backend in backends:
        backend.allocations, backend.green_ctx_cache = [], {}
        for observer in getattr(backend, "observers", []):
            if hasattr(observer, "close"):
                observer.close()
            elif hasattr(observer, "nvml"):
                observer.nvml.pwr_limit_default, observer.nvml.modified_clocks = None, False
