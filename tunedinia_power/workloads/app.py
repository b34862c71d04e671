"""An app and one of its problems as a workload."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from tunedinia_power.apps.contract import App, Arrays
from tunedinia_power.apps.registry import APP_NAMES
from tunedinia_power.apps.verify import check_outputs
from tunedinia_power.errors import CudaError, InputError, TunediniaError, WrongAnswerError
from tunedinia_power.gpu.compare import KnownOutputs
from tunedinia_power.gpu.compiler import Compiler, Cubin, nvrtc_version
from tunedinia_power.gpu.device import Device
from tunedinia_power.gpu.executor import GpuExecutor
from tunedinia_power.gpu.graph import PlanGraph
from tunedinia_power.gpu.memory import OUT_OF_MEMORY
from tunedinia_power.gpu.occupancy import plan_features, require_launchable
from tunedinia_power.gpu.plan import Plan
from tunedinia_power.gpu.source_text import SourceText
from tunedinia_power.observers.timer import Work
from tunedinia_power.results.recordings import recording_path, shipped_folder
from tunedinia_power.rows import Config, Row, flags_with
from tunedinia_power.workloads.protocol import Description, Workload

_PLANS_KEPT = 64
_SHIPPED_APPS_PATIENCE = 25
"""Their spaces are wide but smooth. A user's may hide an isolated optimum, and takes the default."""


class AppWorkload(Workload):
    device: Device

    def __init__(
        self, app: App[Any], problem: Any, device: Device, settings: Mapping[str, Any], fingerprint: str | None = None
    ) -> None:
        self._app, self._problem, self.device, self._limits = app, problem, device, device.limits
        self._compiler = Compiler(SourceText.of_file(app.kernels), device.limits.compute_capability)
        self.compiles_slowly = app.compiles_slowly
        self._inputs: Arrays | None = None
        self._spaces: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
        # A configuration is asked for several times, and a plan of many launches takes as long as a short timing.
        self._built = lru_cache(_PLANS_KEPT)(self._build_anew)
        # The launch plan is as much a part of what was measured as the kernels are.
        host_code = b"".join(path.read_bytes() for path in sorted(app.kernels.parent.glob("*.py")))
        recordings = {stage: recording_path(shipped_folder(app), app, stage) for stage in app.stages}
        self.description = Description(
            name=app.name,
            source=app.source,
            tune_params=app.tune_params,
            baseline=app.baseline,
            stages={stage: [each.name for each in app.parameters if each.stage == stage] for stage in app.stages},
            problem_size=app.size(problem),
            size_axes=app.size_axes,
            fingerprint=fingerprint,
            glossary=app.glossary,
            optimisations=app.optimisations,
            conditions={"settings": dict(settings), "compiler": "NVRTC {}.{}".format(*nvrtc_version())},
            identity={"source_sha256": app.source_sha256, "host_code_sha256": hashlib.sha256(host_code).hexdigest()},
            priors={stage: path for stage, path in recordings.items() if path.is_file()},
            patience=_SHIPPED_APPS_PATIENCE if app.name in APP_NAMES else None,
        )

    def configurations(self, stage: str, anchor: Config) -> list[dict[str, Any]]:
        key = stage, *(anchor[each.name] for each in self._app.parameters if each.stage != stage)
        if key not in self._spaces:
            self._spaces[key] = self._app.configurations(self._problem, self._limits, stage, anchor)
        return self._spaces[key]

    def admits(self, config: Config) -> bool:
        return self._app.fits(config, self._problem, self._limits)

    def get_ready(self) -> None:
        app, problem = self._app, self._problem
        self.prepare([app.baseline])
        self._small_problem = app.small_problem(problem)
        self._small_answer = app.expected(self._small_problem)
        self._inputs = app.inputs(problem)

    def start(self) -> None:
        app, device = self._app, self.device
        if self._inputs is None:
            self.get_ready()
        self._small, self._full = GpuExecutor(device), GpuExecutor(device)
        self._known: KnownOutputs | None = None
        try:
            self._small.upload(app.inputs(self._small_problem))
            self._full.upload(self._inputs or {})
            self._inputs = None
            self.verified(app.baseline)
        except WrongAnswerError as error:
            raise TunediniaError(f"the baseline fails verification, so nothing can be tuned: {error}") from error
        except CudaError as error:
            if error.status == OUT_OF_MEMORY:
                raise InputError(f"the problem is too big for {device.limits.name}: {error}") from error
            raise

    def prepare(self, configs: Sequence[Config]) -> None:
        for config in configs:
            self._compiler.start(self._app.defines(config, self._problem))

    def features(self, config: Config) -> Mapping[str, float]:
        """Raises CompileError if the compiler, or its report, rules the configuration out."""
        cubin, plan = self._build(config)
        return plan_features(plan, cubin, self._limits)

    def columns(self, config: Config) -> Row:
        cost = self._app.cost(config, self._problem)
        return {"least_bytes": cost.memory_bytes, "flop": cost.flop}

    def derived(self, row: Row) -> Row:
        return {"power_flags": flags_with(row, "placement")} if self._app.depends_on_placement(row) else {}

    def verified(self, config: Config) -> Work:
        """Its full-size graph, once it is right on the small problem and agrees with the baseline at full size."""
        cubin, plan = self._build(config)
        self._check_small(config, cubin)
        graph = self._instantiate(cubin, plan)
        self._full.workspace.poison(plan.buffers().values())
        self._full.finish(graph)
        if self._known is None:
            self._known = KnownOutputs(self._full, plan.outputs, self._app.tolerances(self._problem))
        self._known.check(plan.outputs)
        # What is measured is a replay, which must do all the work again.
        self._full.workspace.poison(view.buffer for view in plan.outputs.values())
        self._full.finish(graph)
        self._known.check(plan.outputs)
        return Work(graph.launch, self._full.stream)

    def loaded(self, config: Config) -> Work:
        return Work(self._instantiate(*self._build(config)).launch, self._full.stream)

    def abandon(self) -> None:
        self._compiler.close()

    def close(self) -> None:
        self._compiler.close()
        self._small.close()
        self._full.close()

    def _build(self, config: Config) -> tuple[Cubin, Plan]:
        return self._built(tuple(config[name] for name in self._app.baseline))

    def _build_anew(self, settings: tuple[int, ...]) -> tuple[Cubin, Plan]:
        config = dict(zip(self._app.baseline, settings, strict=True))
        cubin = self._compiler.get(self._app.defines(config, self._problem))
        plan = self._app.plan(config, self._problem, self._limits)
        require_launchable(plan, cubin, self._limits)
        return cubin, plan

    def _instantiate(self, cubin: Cubin, plan: Plan) -> PlanGraph:
        self._full.load(cubin)
        kept = [buffer.name for buffer in self._known.buffers] if self._known else []
        self._full.workspace.release_except([*plan.buffers(), *kept])
        return self._full.instantiate(plan)

    def _check_small(self, config: Config, cubin: Cubin) -> None:
        plan = self._app.plan(config, self._small_problem, self._limits)
        self._small.load(cubin)
        graph = self._small.instantiate(plan)
        self._small.workspace.poison(plan.buffers().values())
        self._small.finish(graph)
        outputs = {name: self._small.read(view) for name, view in plan.outputs.items()}
        check_outputs(outputs, self._small_answer, self._app.tolerances(self._small_problem))
