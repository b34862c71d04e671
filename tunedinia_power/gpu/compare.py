"""Checking full-size outputs on the device, against a copy of outputs that are known to be right."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from tunedinia_power.errors import WrongAnswerError
from tunedinia_power.gpu.compiler import Compiler
from tunedinia_power.gpu.driver import call
from tunedinia_power.gpu.executor import GpuExecutor
from tunedinia_power.gpu.module import Module
from tunedinia_power.gpu.plan import POISON_WORD, Buffer, Launch, View
from tunedinia_power.gpu.tolerance import Tolerance, largest_magnitude

_COUNTS = Buffer("<counts>", "uint64", 2)


class KnownOutputs:
    def __init__(self, executor: GpuExecutor, outputs: Mapping[str, View], tolerances: Mapping[str, Tolerance]) -> None:
        """Keep a copy of `outputs`, which the executor has just computed."""
        self._executor, self._tolerances = executor, tolerances
        compiler = Compiler(
            Path(__file__).with_name("compare.cu").read_text(encoding="utf-8"), executor.device.compute_capability
        )
        self._module = Module(compiler.get({"POISON_WORD": POISON_WORD}))
        compiler.close()
        self._copies = {
            name: replace(view, buffer=Buffer(f"<known {name}>", view.buffer.dtype, view.span))
            for name, view in outputs.items()
        }
        self.buffers = [_COUNTS, *(copy.buffer for copy in self._copies.values())]
        workspace = executor.workspace
        workspace.reserve(self.buffers)
        self._floors = {}
        for name, view in outputs.items():
            target, source = workspace.address(self._copies[name].buffer), workspace.address(view.buffer)
            call("cuMemcpyDtoDAsync", target, source, view.span * view.buffer.itemsize, executor.stream)
            largest = largest_magnitude(executor.read(view)) if tolerances[name].of_largest else 0.0
            self._floors[name] = tolerances[name].floor(largest)

    def check(self, outputs: Mapping[str, View]) -> None:
        """Raise WrongAnswerError unless the outputs match. NaN matches nothing, not even itself."""
        for name, known in self._copies.items():
            view = outputs.get(name)
            if view is None or (view.shape, view.buffer.dtype) != (known.shape, known.buffer.dtype):
                raise WrongAnswerError(f"{name} is missing, or differs from the baseline's in shape or type")
            misses, unwritten = self._count_misses(name, view)
            if not self._tolerances[name].admits(misses, unwritten, math.prod(view.shape)):
                raise WrongAnswerError(
                    f"at full size, {name} differs from the baseline's in {misses} of {math.prod(view.shape)} places"
                    + (f", {unwritten} of them unwritten or NaN" if unwritten else "")
                )

    def _count_misses(self, name: str, view: View) -> tuple[int, int]:
        known, stream, address = self._copies[name], self._executor.stream, self._executor.workspace.address
        values: list[np.generic] = []
        for each in (view, known):
            values += [np.uint64(address(each.buffer)), np.int64(each.row_pitch)]
        values += [np.int64(view.rows), np.int64(view.columns)]
        values += [np.float64(self._floors[name]), np.float64(self._tolerances[name].relative)]
        launch = Launch(f"compare_{view.buffer.dtype}", (8 * self._executor.device.sm_count,), (256,), ())
        call("cuMemsetD32Async", address(_COUNTS), 0, _COUNTS.nbytes // 4, stream)
        self._module.launch(launch, [*values, np.uint64(address(_COUNTS))], stream)
        misses, unwritten = self._executor.read(View(_COUNTS, (2,))).tolist()
        return misses, unwritten
