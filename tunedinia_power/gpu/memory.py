"""The device memory behind a plan's inputs and buffers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.errors import CudaError
from tunedinia_power.gpu.driver import call
from tunedinia_power.gpu.plan import POISON_WORD, Buffer, Input, View

OUT_OF_MEMORY = "CUDA_ERROR_OUT_OF_MEMORY"


@dataclass(frozen=True, slots=True)
class _Allocation:
    address: int
    nbytes: int
    itemsize: int


class Workspace:
    """Named allocations, which outlive the configurations that use them. All traffic is ordered on one stream."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._held: dict[tuple[type, str], _Allocation] = {}

    def upload(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name, array in arrays.items():
            address = self._hold(Input, name, max(array.nbytes, 1), array.itemsize)
            if array.nbytes:
                contiguous = np.ascontiguousarray(array)
                call("cuMemcpyHtoDAsync", address, contiguous.ctypes.data, array.nbytes, self._stream)
                call("cuStreamSynchronize", self._stream)

    def reserve(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            self._hold(Buffer, buffer.name, buffer.nbytes, buffer.itemsize)

    def release_except(self, names: Iterable[str]) -> None:
        """Free the work buffers that have other names."""
        kept = set(names)
        for kind, name in list(self._held):
            if kind is Buffer and name not in kept:
                call("cuMemFree", self._held.pop((kind, name)).address)

    def poison(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            held = self._held[Buffer, buffer.name]
            call("cuMemsetD32Async", held.address, POISON_WORD, held.nbytes // 4, self._stream)

    def address(self, reference: Input | Buffer) -> int:
        held = self._held[type(reference), reference.name]
        return held.address + reference.offset * held.itemsize

    def read(self, view: View) -> NDArray[Any]:
        span = np.empty(view.span, view.buffer.dtype)
        if span.size:
            call("cuMemcpyDtoHAsync", span.ctypes.data, self.address(view.buffer), span.nbytes, self._stream)
            call("cuStreamSynchronize", self._stream)
        return view.unpack(span)

    def close(self) -> None:
        while self._held:
            call("cuMemFree", self._held.popitem()[1].address)

    def _hold(self, kind: type, name: str, nbytes: int, itemsize: int) -> int:
        held = self._held.pop((kind, name), None)
        if held and held.nbytes == nbytes:
            address = held.address
        else:
            if held:
                call("cuMemFree", held.address)
            address = _allocate(name, nbytes)
        self._held[kind, name] = _Allocation(address, nbytes, itemsize)
        return address


def _allocate(name: str, nbytes: int) -> int:
    try:
        return int(call("cuMemAlloc", nbytes))
    except CudaError as error:
        if error.status != OUT_OF_MEMORY:
            raise
        free_bytes, total_bytes = call("cuMemGetInfo")
        raise CudaError(
            f"the array {name!r} needs {nbytes / 2**30:,.2f} GiB of GPU memory, "
            f"and {free_bytes / 2**30:,.2f} of {total_bytes / 2**30:,.2f} GiB are free",
            OUT_OF_MEMORY,
        ) from error
