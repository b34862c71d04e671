"""Running plans on a GPU."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from tunedinia_power.gpu.compiler import Cubin
from tunedinia_power.gpu.device import Device
from tunedinia_power.gpu.driver import call, cuda
from tunedinia_power.gpu.graph import PlanGraph
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.memory import Workspace
from tunedinia_power.gpu.module import Module
from tunedinia_power.gpu.occupancy import require_launchable
from tunedinia_power.gpu.plan import Plan, View


class GpuExecutor:
    """One problem's memory on a device, and the code of one configuration at a time."""

    def __init__(self, device: Device, *, keep_code: bool = False) -> None:
        """With `keep_code`, earlier configurations stay loaded until it is closed."""
        device.activate()
        self._limits = device.limits
        self.stream = int(call("cuStreamCreate", int(cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)))
        self.workspace = Workspace(self.stream)
        self._keep_code = keep_code
        self._kept: list[Module] = []
        self._module: Module | None = None
        self._graph: PlanGraph | None = None

    @property
    def device(self) -> DeviceLimits:
        return self._limits

    def load(self, cubin: Cubin) -> None:
        if self._keep_code and self._module:
            self._kept.append(self._module)
            self._module = None
        self._unload()
        self._module = Module(cubin)

    def upload(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.workspace.upload(arrays)

    def instantiate(self, plan: Plan) -> PlanGraph:
        """The plan, ready to launch until the next is instantiated."""
        assert self._module, "load a cubin first"
        self._drop_graph()
        self.workspace.reserve(plan.buffers().values())
        self._graph = PlanGraph(plan, self._module, self.workspace, self._limits)
        return self._graph

    def run(self, plan: Plan) -> None:
        assert self._module, "load a cubin first"
        require_launchable(plan, self._module.cubin, self._limits)
        self.finish(self.instantiate(plan))

    def finish(self, graph: PlanGraph) -> None:
        """Launch the graph once, and wait for it."""
        graph.launch(self.stream)
        call("cuStreamSynchronize", self.stream)

    def read(self, view: View) -> NDArray[Any]:
        return self.workspace.read(view)

    def close(self) -> None:
        self._unload()
        while self._kept:
            self._kept.pop().close()
        self.workspace.close()
        call("cuStreamDestroy", self.stream)

    def _drop_graph(self) -> None:
        graph, self._graph = self._graph, None
        if graph:
            call("cuCtxSynchronize")  # An observer may have replayed it on a stream of its own.
            graph.close()

    def _unload(self) -> None:
        self._drop_graph()
        module, self._module = self._module, None
        if module:
            module.close()
