"""Taking specimens through their measurements, first power and then counters, and saving after each."""

import math
import operator
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tunedinia_power.collect.describe import kernel_name, main_launch
from tunedinia_power.collect.instruments import Item, Mode, Task, Values
from tunedinia_power.collect.process import Start
from tunedinia_power.collect.specimen import Specimen
from tunedinia_power.collect.suite import MOST_SHAPES
from tunedinia_power.errors import TunediniaError
from tunedinia_power.gpu import gpm, ncu
from tunedinia_power.gpu.clocks import CORE_CLOCK, MEMORY_CLOCK
from tunedinia_power.gpu.device import Device
from tunedinia_power.predict.models.ptx.launches import all_columns
from tunedinia_power.predict.models.ptx.program import Program
from tunedinia_power.predict.models.tables.table import SET_VERSION, VERSION_COLUMN, write_table

_FROM_READING = (
    *("power", "steady_time", "energy", "energy_error", "power_flags", "throttled"),
    *("gpu_temperature", "core_clock", "memory_clock"),
)
_CLOCK_COLUMNS = {CORE_CLOCK: "core_clock", MEMORY_CLOCK: "memory_clock"}
# The profiler disturbs the caches, so a short plan is repeated until that no longer shows.
_PROFILED_MS = 0.5
_MOST_REPEATS = 64
_FIRST_PASS_SHARE = 0.7
_CAP_SETTLED_S = 2.0
_HURRIED_EXTRA_S = 0.15


@dataclass(frozen=True, slots=True)
class Window:
    least_s: float
    waits: bool
    """For a reading to settle, as one at the power cap does only after a second. If not, such a reading is dropped."""

    @property
    def most_s(self) -> float:
        return max(self.least_s, _CAP_SETTLED_S) if self.waits else self.least_s + _HURRIED_EXTRA_S


class Campaign:
    def __init__(
        self, device: Device, out: Path, folder: Path, window: Window, start: Start, tell: Callable[[str], None]
    ) -> None:
        self._device, self._out, self._folder, self._window = device, out, folder, window
        self._start, self._tell = start, tell
        self._workers = 0
        self._measured: list[tuple[Specimen, dict[str, Any]]] = []
        self._described: dict[str, dict[str, Any]] = {}
        self._counters: dict[str, dict[str, float]] = {}
        self.skipped: list[str] = []
        self.cut_short = False

    @property
    def rows(self) -> list[dict[str, Any]]:
        limits = asdict(self._device.limits)
        constant = {"device": limits.pop("name"), **limits, VERSION_COLUMN: SET_VERSION}
        return [
            {name: self._described[specimen.name][name] for name in ("family", "kernel", "shape")}
            | {**reading, **self._described[specimen.name], **self._counters.get(specimen.name, {}), **constant}
            for specimen, reading in self._measured
        ]

    def skip(self, line: str) -> None:
        self.skipped.append(line)
        self._tell(f"skipped {line}")

    def measure_power(self, specimens: Sequence[Specimen], clocks: Sequence[Mapping[str, int]], end_s: float) -> None:
        items = [Item(specimen, setting) for specimen in specimens for setting in clocks]
        for item, values in self._run("power", items, end_s):
            # Under the power cap a GPU runs below its locked clock, and that is how the setting behaves.
            if values["not_granted"] and not values["throttled"]:
                self.skip(f"{item.specimen.name}: asked for {dict(item.clocks)}, the GPU held {values['not_granted']}")
                continue
            if not self._window.waits and (values["throttled"] or "imprecise" in values["power_flags"]):
                self.skip(f"{item.specimen.name}: its power had not settled, at about {values['power']:.0f} W")
                continue
            reading = {name: values.get(name) for name in _FROM_READING}
            reading |= {_CLOCK_COLUMNS[name]: mhz for name, mhz in item.clocks.items()}
            if item.specimen.name not in self._described:
                self._described[item.specimen.name] = self._describe(item.specimen, values["launch_seconds"])
            self._measured.append((item.specimen, reading))
            self._tell(f"{item.specimen.name}: {values['power']:.0f} W, {values['steady_time']:.4g} ms")
            self._save()

    def count_with_gpm(self, end_s: float) -> None:
        for item, values in self._run("gpm", self._to_profile(), end_s):
            self._counters[item.specimen.name] = dict(values)
            self._save()
        self._report_absent("GPM", gpm.METRIC_IDS)

    def count_with_ncu(self, program: str, end_s: float) -> None:
        self._profile("ncu", program, self._to_profile(), time.time() + _FIRST_PASS_SHARE * (end_s - time.time()))
        self._report_absent("ncu", ncu.metrics_of(self._device.limits.compute_capability))
        counted = [Item(item.specimen) for item in self._to_profile() if item.specimen.name in self._counters]
        try:
            # Variants of a kernel go together, so that their code is patched once.
            self._profile("patched", program, sorted(counted, key=lambda item: item.specimen.kernel), end_s)
        except TunediniaError as error:
            self.skip(f"counting multiply-adds: {error}")
        self._report_absent("ncu", ncu.PATCHED_METRIC_UNITS)

    def _report_absent(self, source: str, wanted: Collection[str]) -> None:
        """Launches that the source failed on have been reported already, and have none of these counters."""
        counted = [values for values in self._counters.values() if values.keys() & set(wanted)]
        for name in wanted:
            if absent := sum(math.isnan(values.get(name, math.nan)) for values in counted):
                self.skip(f"the counter {name}: {source} gave no value for {absent} of {len(counted)} launches")

    def _profile(self, mode: Mode, program: str, items: list[Item], end_s: float) -> None:
        patched, fruitless, any_results = mode == "patched", 0, False
        while items and time.time() < end_s:
            log, offered = self._folder / f"ncu-{self._workers}.log", list(items)
            command = ncu.ncu_command(program, log, self._device.limits.compute_capability, patched=patched)
            done = [item for item, _ in self._one_worker(mode, items, end_s, command)]
            text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
            results, error = ncu.read_results(text), ncu.first_error(text)
            # One kernel may bring the profiler down. Several in a row mean that it does not work here.
            fruitless, any_results = 0 if results else fruitless + 1, any_results or bool(results)
            gives_up = error and not results and (fruitless > MOST_SHAPES or not (items or any_results))
            # Only their order ties results to specimens. If just the last one failed, its share may follow in part.
            owners = [item for item in done for _ in (item.specimen.plan.launches() if patched else [item])]
            if len(offered) - len(items) == len(done) + 1 and all(map(operator.is_, done, offered)):
                results = results[: len(owners)]
            if len(results) != len(owners) or gives_up or "ERR_NVGPUCTRPERM" in text:
                raise TunediniaError(error or f"ncu gave {len(results)} results for {len(owners)} launches")
            for item in done:
                own = [metrics for owner, metrics in zip(owners, results, strict=True) if owner is item]
                if patched and not all(metrics.pop(ncu.PROOF_OF_PATCHING, 0) for metrics in own):
                    self.skip(f"{item.specimen.name}, counting multiply-adds: ncu did not patch its code")
                    continue
                names = dict.fromkeys(name for metrics in own for name in metrics)
                if not names:
                    self.skip(f"{item.specimen.name}, reading {mode}: ncu gave no value for any counter")
                    continue
                sums = {name: sum(metrics.get(name, math.nan) for metrics in own) / item.repeats for name in names}
                self._counters.setdefault(item.specimen.name, {}).update(sums)
            self._save()
        self.cut_short |= bool(items)

    def _describe(self, specimen: Specimen, launch_seconds: Sequence[float]) -> dict[str, Any]:
        """A row of several kernels stands for the one that takes the most time."""
        launches = list(specimen.plan.launches())
        launch = main_launch(launches, launch_seconds) if launch_seconds else launches[0]
        kernel = kernel_name(specimen.family, launch.kernel) if launch_seconds else specimen.kernel
        columns = all_columns(launch, Program(specimen.ptx), specimen.cubin.kernels[launch.kernel], self._device.limits)
        return {"family": specimen.family, "kernel": kernel, "shape": specimen.shape, **columns}

    def _to_profile(self) -> list[Item]:
        """In the order of measuring, so that a time limit falls on the later shapes."""
        items = {}
        for specimen, reading in self._measured:
            repeats = min(_MOST_REPEATS, math.ceil(_PROFILED_MS / reading["steady_time"]))
            items[specimen.name] = Item(specimen, repeats=repeats)
        return list(items.values())

    def _run(self, mode: Mode, items: list[Item], end_s: float) -> Iterator[tuple[Item, Values]]:
        while items and time.time() < end_s:
            yield from self._one_worker(mode, items, end_s, ())
        self.cut_short |= bool(items)

    def _one_worker(
        self, mode: Mode, items: list[Item], end_s: float, prefix: Sequence[str]
    ) -> Iterator[tuple[Item, Values]]:
        """Takes from `items` those that it got to, be it with success or not."""
        self._workers += 1
        task = Task(mode, self._device.ordinal, list(items), self._window.least_s, self._window.most_s, end_s)
        running = None
        with closing(self._start(task, prefix)) as entries:
            for entry in entries:
                if "fatal" in entry:
                    raise TunediniaError(entry["fatal"])
                if "started" in entry:
                    running = items.pop(0)
                elif running:
                    if "values" in entry:
                        yield running, entry["values"]
                    else:
                        self.skip(f"{running.specimen.name}, reading {mode}: {entry.get('skipped') or entry['ended']}")
                    running = None
                elif len(items) == len(task.items) and time.time() < end_s:
                    raise TunediniaError(entry["ended"])

    def _save(self) -> None:
        rows = self.rows
        columns = list(dict.fromkeys(name for row in rows for name in row))
        write_table(self._out, columns, ([row.get(name) for name in columns] for row in rows))
