"""Triton's autotuner with another way to pick the winner. A tuned call runs Triton's own code, and none of ours."""

import copy
import functools
import inspect
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import torch
import triton
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner

from tunedinia_power.engine.run_key import device_name
from tunedinia_power.errors import NoSensorError, TunediniaError
from tunedinia_power.gpu.device import Device, find_device
from tunedinia_power.sensors import timebase
from tunedinia_power.sensors.choice import listed
from tunedinia_power.triton import meters
from tunedinia_power.triton.bench import TritonBench
from tunedinia_power.triton.choice import choose
from tunedinia_power.triton.compiling import Call
from tunedinia_power.triton.record import Tuning, load_tuning, save_tuning
from tunedinia_power.triton.tensors import Snapshot
from tunedinia_power.triton.terms import Terms
from tunedinia_power.workloads.code_identity import describe, sha256_of
from tunedinia_power.workloads.function_identity import identify

if not hasattr(Autotuner, "check_disk_cache"):
    raise ImportError(f"tunedinia_power.triton needs Triton 3.4 or later, and this is {triton.__version__}")

# Autograd calls kernels from a thread of its own, and two tunings would share a meter.
_one_at_a_time = threading.RLock()


class EnergyAutotuner(Autotuner):  # type: ignore[misc]
    """For a new key, Triton's `run` calls `prune_configs`, and then `check_disk_cache` to fill `cache`."""

    def __init__(self, terms: Terms, kernel: Any, *args: Any, **options: Any) -> None:
        super().__init__(kernel, kernel.arg_names, *args, **options)
        self.terms = terms
        self.tunings: dict[tuple[Any, ...], Tuning] = {}
        """What was found for each key."""
        self.cache_results = True
        # `_bench` hands its timer a launch with all the hooks, and returns what the timer does.
        self.do_bench = lambda launch, quantiles: launch
        self._keywords = threading.local()

    def prune_configs(self, kwargs: dict[str, Any]) -> Any:
        self._keywords.given = kwargs
        return super().prune_configs(kwargs)

    def warmup(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().warmup(*args, **kwargs)
        finally:
            self._keywords.given = None

    def check_disk_cache(self, tuning_key: tuple[Any, ...], configs: Sequence[Any], bench_fn: object) -> bool:
        """Whether the winner was known already."""
        named, keywords, configs = self.nargs, self._keywords.given, list(configs)
        self._keywords.given = None  # It would keep the caller's tensors alive.
        with _one_at_a_time:
            tuning = self._tuning(tuning_key, configs, named, keywords)
        self.tunings[tuning_key] = tuning
        self.cache[tuning_key] = winner = configs[tuning.winner]
        self.configs_timings = {configs[place]: [ms] * 3 for place, ms in tuning.times_ms.items()}
        self.bench_time = tuning.seconds
        # Also for a winner from disk, so that the call's result does not depend on what is there.
        self.pre_hook({**named, **keywords, **winner.all_kwargs()}, reset_only=True)
        if triton.knobs.autotuning.print:
            print(tuning)
        return tuning.from_disk

    def _tuning(self, key: tuple[Any, ...], configs: list[Any], named: Any, keywords: Any) -> Tuning:
        terms, device = self.terms, None if self._is_interpreted else _cuda_device()
        known = self._stored(key, configs, terms, device)
        if known is None and terms.objective != "time" and meters.shared_meter(device, terms.sensor) is None:
            terms = _for_time(terms)
            known = self._stored(key, configs, terms, device)
        if known:
            return known
        if device and torch.cuda.is_current_stream_capturing():
            raise TunediniaError(
                f"{self.base_fn.__name__} cannot be tuned in a CUDA graph's capture; call it once before"
            )
        snapshot = Snapshot([*named.values(), *keywords.values()])
        try:
            try:
                tuning = self._measured(key, configs, terms, device, named, keywords, snapshot)
            except NoSensorError as error:
                meters.give_up(device, terms.sensor, error.cause)
                terms = _for_time(terms)
                tuning = self._measured(key, configs, terms, device, named, keywords, snapshot)
        finally:
            snapshot.restore()
        if terms.keeps_winners and tuning.times_ms.get(tuning.winner, math.inf) < math.inf:
            save_tuning(self._identity(key, configs, terms, device), tuning)
        return tuning

    def _measured(
        self,
        key: tuple[Any, ...],
        configs: list[Any],
        terms: Terms,
        device: Device | None,
        named: dict[str, Any],
        keywords: dict[str, Any],
        snapshot: Snapshot,
    ) -> Tuning:
        began_s = timebase.now_s()
        self.nargs = named

        @functools.cache
        def launcher(place: int) -> Any:
            return self._bench(*named.values(), config=configs[place], **keywords)

        def compiler(place: int) -> Call:
            launcher(place)  # It refuses a parameter that the caller gives too.
            return self._compiler(configs[place], named, keywords)

        do_bench = self._do_bench
        if do_bench is None and device is None and not self._is_interpreted:
            do_bench = driver.active.get_benchmarker()
        compiles = None if self._is_interpreted else compiler
        with closing(TritonBench(launcher, compiles, snapshot.restore, device, do_bench, terms.cold_l2)) as bench:
            bench.meter = None if terms.objective == "time" else meters.shared_meter(device, terms.sensor)
            choice = choose(bench, [config.all_kwargs() for config in configs], terms.goal, terms.budget)
        l2_cache = "flushed" if terms.cold_l2 and device else "warm"
        return Tuning(
            kernel=self.base_fn.__name__,
            key=f"({', '.join(map(_spelt, key))})",
            device_name=self._device_name(device),
            objective=terms.objective,
            l2_cache="as do_bench leaves it" if do_bench and not choice.rows else l2_cache,
            configs=list(map(str, configs)),
            winner=choice.winner,
            fastest=choice.fastest,
            times_ms=choice.times_ms,
            rows=choice.rows,
            against_fastest=choice.against_fastest,
            seconds=timebase.now_s() - began_s,
        )

    def _compiler(self, config: Any, named: dict[str, Any], keywords: dict[str, Any]) -> Call:
        """A configuration's hook may set the block shapes of tensor descriptors, so each compile gets its own."""
        named, keywords = (
            {name: copy.copy(each) if hasattr(each, "block_shape") else each for name, each in given.items()}
            for given in (named, keywords)
        )
        keywords |= config.all_kwargs()
        if config.pre_hook and any(hasattr(each, "block_shape") for each in (named | keywords).values()):
            config.pre_hook(named | keywords)
        return functools.partial(self.fn.run, *named.values(), **keywords | {"warmup": True})

    def _stored(self, key: tuple[Any, ...], configs: list[Any], terms: Terms, device: Device | None) -> Tuning | None:
        found = load_tuning(self._identity(key, configs, terms, device)) if terms.keeps_winners else None
        return found if found and len(found.configs) == len(configs) else None

    def _identity(self, key: tuple[Any, ...], configs: list[Any], terms: Terms, device: Device | None) -> str:
        *wrappers, jitted = self._layers()
        hooks = [self.pre_hook, self.post_hook, self._do_bench, *(config.pre_hook for config in configs)]
        heuristics = [each for wrapper in wrappers for each in getattr(wrapper, "values", {}).values()]
        return sha256_of(
            {
                "source": identify(jitted).sha256 if self._is_interpreted else jitted.cache_key,
                "functions": [getattr(each, "__code__", each) for each in (*hooks, *heuristics)],
                "resets": [self.reset_to_zero, self.restore_value],
                "key": [self.keys, list(map(_spelt, key))],
                "configs": [{name: _spelt(each) for name, each in config.all_kwargs().items()} for config in configs],
                "device": [self._device_name(device), device and (device.limits.sm_count, device.driver_cuda_version)],
                "triton": triton.__version__,
                "terms": [terms.goal, terms.cold_l2, terms.budget],
                "sensors": [
                    each if isinstance(each, str) else (each.name, each.scope) for each in listed(terms.sensor)
                ],
            }
        )

    def _layers(self) -> Iterator[Any]:
        """The decorators below this one, down to `triton.jit`."""
        layer = self.fn
        while not inspect.isfunction(layer):
            yield layer
            layer = layer.fn

    @property
    def _is_interpreted(self) -> bool:
        return not any(isinstance(layer, triton.JITFunction) for layer in self._layers())

    def _device_name(self, device: Device | None) -> str:
        if self._is_interpreted:
            return f"Triton's interpreter on {device_name(None)}"
        return device_name(device) if device else str(driver.active.get_current_target())


def _cuda_device() -> Device | None:
    if driver.active.get_current_target().backend != "cuda":
        return None
    device = find_device(driver.active.get_current_device())
    device.activate()  # A thread that has launched nothing yet has no context.
    return device


def _for_time(terms: Terms) -> Terms:
    return replace(terms, objective="time", max_slowdown=None, sensor=None)


def _spelt(value: Any) -> str:
    """The same in every process."""
    if isinstance(value, triton.JITFunction):
        return str(value.cache_key)
    return str(describe(value)) if isinstance(value, torch.Tensor) else repr(value)
