"""Any kernel that Kernel Tuner takes, as a workload."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

from tunedinia_power.bridge.backends import foreign_device
from tunedinia_power.bridge.kernel_arguments import KernelArguments
from tunedinia_power.bridge.kernel_backend import KernelBackend, symbol_of, with_metrics
from tunedinia_power.bridge.kernel_call import variants_of
from tunedinia_power.bridge.kernel_compilers import KernelCompilers
from tunedinia_power.bridge.kernel_launch import launch_of
from tunedinia_power.bridge.kernel_variants import CUDA_LANGUAGES, HOST_LANGUAGES, KernelVariants, Variant
from tunedinia_power.config_space import ConfigSpace
from tunedinia_power.errors import CompileError, InputError, RunError
from tunedinia_power.gpu.binary_cache import Binary
from tunedinia_power.gpu.clocks import TUNABLES, ClockControl, check_settings
from tunedinia_power.gpu.compile_pool import CompileJob, CompilePool, spare_cores
from tunedinia_power.gpu.compiler import Cubin, parse_resources
from tunedinia_power.gpu.device import find_device
from tunedinia_power.gpu.occupancy import plan_features, refusal
from tunedinia_power.gpu.plan import Launch, Plan
from tunedinia_power.gpu.replay import CapturedLaunches, Scratch
from tunedinia_power.observers.drift import TimedLaunch, departed_from_s
from tunedinia_power.observers.graphs import capture_for_replay
from tunedinia_power.observers.reading import MeasurementWarning
from tunedinia_power.observers.timer import Work
from tunedinia_power.rows import Config, Row, flags_with
from tunedinia_power.sensors import timebase
from tunedinia_power.store.sources import source_sha256
from tunedinia_power.workloads.code_identity import sha256_of
from tunedinia_power.workloads.kernel_check import KernelCheck
from tunedinia_power.workloads.kernel_task import KernelTask
from tunedinia_power.workloads.protocol import Description, Workload
from tunedinia_power.workloads.restrictions import build_space, choose_baseline

_MOST_THREADS_PER_BLOCK = 1024
_USUAL_ITERATIONS = 7
_OWN_TIMING_S = 0.02
_SPARE_BASELINES = 23
_SAMPLED_TEXTS = 16


class KernelWorkload(Workload):
    adopts_baseline = True
    compiles_slowly = True

    def __init__(self, task: KernelTask, device_ordinal: int) -> None:
        self._task, self._call = task, replace(task.call, device=device_ordinal)
        self.least_patience_s = task.timeout_s
        self._variants = KernelVariants(self._call, list(task.tune_params))
        lang = self._variants.lang
        self.device = find_device(device_ordinal) if lang in CUDA_LANGUAGES else None
        if axes := {name: values for name, values in task.tune_params.items() if name in TUNABLES}:
            if self.device is None:
                raise InputError(f"{next(iter(axes))} can be tuned only for a CUDA kernel")
            check_settings(self.device, axes)
        # Other backends must be opened to learn their device.
        self._opened = None if lang in (*CUDA_LANGUAGES, *HOST_LANGUAGES) else self._open_backend()
        most_threads = self._opened.dev.max_threads if self._opened else _MOST_THREADS_PER_BLOCK
        fits = [lambda config: math.prod(self._variants.threads(config)) <= most_threads]
        self._space = build_space(task.tune_params, task.restrictions, *([] if lang in HOST_LANGUAGES else fits))
        self._compilers = KernelCompilers(self._call, self._variants, self.device)
        self._pool = CompilePool(spare_cores() + (lang in HOST_LANGUAGES))
        self._built: dict[int | None, tuple[Variant, CompileJob | None]] = {}
        self._launch_s: dict[int | None, float] = {}
        self._graph: CapturedLaunches | None = None
        self._evictor: Scratch | None = None
        self._verified_by: str | None = None
        self._timed: list[TimedLaunch] = []
        self._drifted: set[int | None] = set()
        self.description = self._described(choose_baseline(self._space, task.baseline))
        self.prepare([self.description.baseline])

    def configurations(self, stage: str, anchor: Config) -> ConfigSpace:
        return self._space

    def admits(self, config: Config) -> bool:
        return config in self._space

    def start(self) -> None:
        if self.device:
            self.device.activate()
        self._backend = backend = self._opened or self._open_backend()
        on_host = self._variants.lang in HOST_LANGUAGES
        with backend.failing_as(InputError):
            self._arguments = KernelArguments(
                self._call.arguments, backend.dev, on_cuda=backend.on_cuda, on_host=on_host
            )
        self._variants.check_arguments()
        count = len(self._call.arguments)
        self._check = KernelCheck(self._task.verification, self._arguments, count, backend.output_observers, self._run)
        arrays = self._arguments.array_positions(self.description.baseline)
        for position in () if isinstance(self._task.restore, bool) else self._task.restore:
            if position not in arrays:
                raise InputError(f"restore names argument {position}, and the kernel's arrays are {arrays}")
        if self._task.cold_l2 and self.device:
            # Twice the cache's size, because it does not evict strictly the oldest line.
            self._evictor = Scratch(2 * self.device.limits.l2_bytes)

    def baselines(self) -> Iterator[Config]:
        yield self.description.baseline
        if not self._task.baseline:
            spare = [config for config in self._space.spread(_SPARE_BASELINES) if config != self.description.baseline]
            self.prepare(spare[: spare_cores()])
            yield from spare

    def adopt_baseline(self, config: Config) -> None:
        baseline = self._own(config)

        def same_problem(other: Config) -> bool:
            sizes = [self._build(each)[0].problem_size for each in (baseline, other)]
            return sizes[0] == sizes[1] and self._arguments.choices(baseline) == self._arguments.choices(other)

        self._load(baseline)
        self._check.adopt(self._space, baseline, same_problem)

    def prepare(self, configs: Sequence[Config]) -> None:
        for config in configs:
            with suppress(CompileError):
                if job := self._build(config)[1]:
                    self._pool.start(job)

    def features(self, config: Config) -> Mapping[str, float]:
        variant, binary = self._compiled(config)
        if self.device is None:
            self._pool.rest()  # Compilers would slow down what the host's clock times.
        if self.device is None or binary is None:
            return {}
        plan = Plan((Launch(symbol_of(variant, binary), variant.grid, variant.threads, (), variant.shared_bytes),))
        cubin = Cubin(binary.image, parse_resources(binary.log))
        if reason := refusal(plan, cubin, self.device.limits):
            raise CompileError(reason.replace(symbol_of(variant, binary), variant.name))
        return plan_features(plan, cubin, self.device.limits)

    def verified(self, config: Config) -> Work:
        self._load(config)
        self._verified_by = self._check.verify(self._own(config))
        return self._work(config)

    def probe(self, config: Config) -> None:
        self._load(config)
        self._check.probe(self._own(config))

    def loaded(self, config: Config) -> Work:
        self._load(config)
        if self._space.position(config) in self._launch_s:
            self._arguments.restore(config, self._check.written, self._backend.stream)
        else:
            self._run(config, self._check.written)
        return self._work(config)

    def columns(self, config: Config) -> Row:
        quick_ones = int(_OWN_TIMING_S / self._launch_s[self._space.position(config)])
        usual = _USUAL_ITERATIONS if self._task.observers else min(max(quick_ones, 1), _USUAL_ITERATIONS)
        self._arguments.restore(config, self._check.written, self._backend.stream)
        with ExitStack() as stack:
            if self.device:
                stack.enter_context(ClockControl(self.device)).apply(config)
            row = self._backend.benchmark(self._task.iterations or usual)
        self._timed = [
            TimedLaunch(ms / 1000, s) for ms, s in zip(row["times"], self._backend.enqueue_times_s, strict=True)
        ]
        if not row["time"] > 0:  # Host code that does not time itself.
            row = {name: value for name, value in row.items() if name not in ("time", "times")}
        return {**row, **({"verified": self._verified_by} if self._verified_by else {})}

    def derived(self, row: Row) -> Row:
        flags = self._drift_flags(row)
        return {**flags, **(with_metrics({**row, **flags}, self._task.metrics) if self._task.metrics else {})}

    def findings(self) -> Mapping[str, Any]:
        return {"verification": self._check.statement(), "compiler_wait_s": round(self._pool.waited_s, 2)}

    def launches(self, configs: Sequence[Config]) -> Mapping[str, Any] | None:
        if self._variants.lang not in CUDA_LANGUAGES:
            return None
        shapes = [launch_of(self._call, self._variants, self._own(config)) for config in configs]
        return {"symbols": list(self._call.cmem_args or ()), "shapes": shapes}

    def environment(self) -> Mapping[str, Any]:
        return dict(self._backend.dev.env)

    def abandon(self) -> None:
        self._pool.close()

    def close(self) -> None:
        self._pool.close()
        self._drop_graph()
        if self._evictor:
            self._evictor.close()
        self._arguments.close(self._backend.stream, restore=True)
        self._backend.close()

    def _described(self, baseline: Config) -> Description:
        task, call = self._task, self._call
        try:
            variant = self._build(baseline)[0]
        except CompileError as error:
            raise InputError(str(error)) from error
        source = self._variants.identifying_text(baseline)
        launched = replace(call, kernel_source=None, device=0)
        identity = {
            "source_sha256": source_sha256(source),
            "call_sha256": sha256_of([launched, self._compilers.named_files, task.restore, task.cold_l2]),
            "checks_sha256": sha256_of(
                [task.verification, task.metrics, task.iterations, list(map(type, task.observers))]
            ),
            "parameters": list(task.tune_params),
        }
        if callable(call.kernel_source):
            # The function may read a template that has changed, and only its text would show that.
            texts = []
            for config in self._space.spread(_SAMPLED_TEXTS):
                with suppress(CompileError):
                    texts.append(self._build(config)[0].includes_sha256)
            identity["generator_sha256"] = sha256_of([call.kernel_source, texts])
        conditions = {"kernel": call.kernel_name, "compiler": self._compilers.version(variant)}
        if call.compiler_options:
            conditions["compiler_options"] = " ".join(call.compiler_options)
        return Description(
            name=task.name,
            source=source,
            tune_params=task.tune_params,
            baseline=baseline,
            stages={"": list(task.tune_params)},
            problem_size=self._stated_size(),
            fingerprint=task.fingerprint,
            journal_name=f"{task.name[:60]}_{task.fingerprint[:8]}",
            foreign=foreign_device(self._opened.dev) if self._opened else None,
            conditions=conditions,
            identity=identity,
        )

    def _stated_size(self) -> tuple[int, ...]:
        """Where the size depends on the configuration, the length of the largest array stands for it."""
        size = self._call.problem_size
        sides = size if isinstance(size, list | tuple) else (size,)
        if all(isinstance(side, Integral) for side in sides):
            return tuple(map(int, sides))
        arrays = (each for argument in self._call.arguments for each in variants_of(argument))
        return (max((math.prod(getattr(each, "shape", ())) for each in arrays), default=1),)

    def _open_backend(self) -> KernelBackend:
        return KernelBackend(self._call, self._variants, self._task.observers)

    def _own(self, config: Config) -> dict[str, Any]:
        return {name: config[name] for name in self._task.tune_params}

    def _build(self, config: Config) -> tuple[Variant, CompileJob | None]:
        position = self._space.position(config)
        if position not in self._built:
            try:
                variant = self._variants.variant(self._own(config))
            except Exception as error:  # The user's functions and expressions run here.
                raise CompileError(f"its source or launch shape fails with {type(error).__name__}: {error}") from error
            self._built[position] = variant, self._compilers.job(variant)
        return self._built[position]

    def _compiled(self, config: Config) -> tuple[Variant, Binary | None]:
        variant, job = self._build(config)
        return variant, self._pool.get(job) if job else None

    def _load(self, config: Config) -> None:
        variant, binary = self._compiled(config)
        self._drop_graph()
        self._verified_by, self._timed = None, []
        self._backend.load(variant, self._own(config), binary, self._arguments.placed(config))

    def _run(self, config: Config, restored: Sequence[int]) -> None:
        backend = self._backend
        with backend.failing_as(RunError):
            self._arguments.restore(config, restored, backend.stream)
            backend.wait()
            began_s = timebase.now_s()
            backend.launch()
            backend.wait()
        self._launch_s[self._space.position(config)] = timebase.now_s() - began_s

    def _work(self, config: Config) -> Work:
        backend, arguments, evictor, restore = self._backend, self._arguments, self._evictor, self._task.restore
        restored = self._check.written if restore is True else restore or ()

        def launch(stream: int) -> None:
            if restored:
                arguments.restore(config, restored, stream)
            if evictor:
                evictor.overwrite(stream)
            backend.launch()
            if not backend.on_cuda:
                backend.wait()

        if backend.on_cuda:
            # What cannot be captured is launched one by one, and flagged if the host then holds it up.
            try:
                self._graph, count = capture_for_replay(
                    launch, backend.stream, self._launch_s[self._space.position(config)]
                )
            except Exception:
                backend.wait()  # After a fault, this says so.
            else:
                return Work(self._graph, backend.stream, count)
        return Work(launch, backend.stream)

    def _drop_graph(self) -> None:
        graph, self._graph = self._graph, None
        if graph:
            self._backend.wait()
            graph.close()

    def _drift_flags(self, row: Row) -> Row:
        """A kernel that changes its own input may do other work in replay than in its first launch."""
        if not self.device or self._task.restore or self._evictor:
            return {}
        first_s = departed_from_s(self._timed, row["steady_time"] / 1000, 0.0, bool(row.get("throttled")))
        if first_s is None and self._space.position(row) not in self._drifted:
            return {}
        if first_s is not None and not self._drifted:
            warnings.warn(
                f"the kernel took {1000 * first_s:.4g} ms at first but {row['steady_time']:.4g} ms in replay, with "
                f"{self._own(row)}. If it changes its own input, pass restore=True",
                MeasurementWarning,
                stacklevel=1,
            )
        self._drifted.add(self._space.position(row))
        return {"power_flags": flags_with(row, "drifted")}
