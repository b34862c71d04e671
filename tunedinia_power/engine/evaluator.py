"""Trying one configuration at a time: telling the supervisor which is in flight, and journalling how it went."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from tunedinia_power.engine.costs import Costs
from tunedinia_power.engine.events import Listener, Measured, Trying
from tunedinia_power.engine.paired import Rounds
from tunedinia_power.errors import (
    CompileError,
    CudaError,
    DeviceFaultError,
    InputError,
    RunError,
    UndecidedError,
    WrongAnswerError,
)
from tunedinia_power.gpu.clocks import ClockControl
from tunedinia_power.observers.haste import Haste
from tunedinia_power.observers.meter import Meter
from tunedinia_power.observers.time_limit import SHORT_TIMING_ERROR, TooSlow
from tunedinia_power.observers.timer import Work
from tunedinia_power.results.history import History
from tunedinia_power.results.ranking import value
from tunedinia_power.rows import (
    DROPPED_KEY,
    MAIN_COLUMNS,
    Config,
    Row,
    failed,
    finite_number,
    is_dropped,
    numeric_columns,
)
from tunedinia_power.workloads.protocol import Workload

# What a configuration may take beyond the workload's least patience, in the baseline's runs and screenings.
_PATIENCE_IN_RUNS = 300
_PATIENCE_IN_SCREENINGS = 5
_PATIENCE_WITHOUT_BASELINE = 10
_REFUSALS = (CompileError, RunError, WrongAnswerError, CudaError)


class Evaluator:
    """Measures for the search and for confirmation, and serves as the search's scout."""

    def __init__(
        self,
        workload: Workload,
        meter: Meter,
        history: History,
        baseline: Config,
        objective: str,
        listen: Listener,
        costs: Costs,
    ) -> None:
        self._workload, self._meter, self._costs = workload, meter, costs
        self._objective, self.is_slow = objective, workload.compiles_slowly
        self._compile_s = 0.0
        self._history, self._baseline, self._listen = history, baseline, listen

    def config_of(self, row: Row) -> dict[str, Any]:
        return {name: row[name] for name in self._baseline}

    def prepare(self, configs: Sequence[Config]) -> None:
        self._workload.prepare(configs)

    def features(self, config: Config) -> Mapping[str, float] | None:
        try:
            with self._costs.of("compile"):
                return self._workload.features(config)
        except CompileError as error:
            self._listen(Measured(self._history.add_failure(config, str(error))))
            return None

    def adopts(self, config: Config) -> bool:
        """Make it the baseline, unless it fails now or has failed before."""
        known = self._history.row(config)
        self._baseline = config
        if known and (failed(known) or not self._workload.adopts_baseline):
            return not failed(known)
        with self._trying(config):
            self._workload.adopt_baseline(config)
            if known is None:
                self._history.add(self._screened(config))
        return not failed(self._history.known_row(config))

    def screen(self, config: Config, haste: Haste | None = None) -> Row:
        """Verify it and take one short reading. One that fails gives a row too, as does one that is dropped."""
        try:
            with self._trying(config):
                row = self._screened(config, haste)
                (self._history.add_dropped if is_dropped(row) else self._history.add)(row)
                self._listen(Measured(row))
        except UndecidedError as undecided:
            self._probe(undecided.probes)
            known = self._history.row(config)
            return known if known and failed(known) else self.screen(config, haste)
        return self._history.row(config) or row

    def works(self, config: Config) -> bool:
        """Whether it passes verification, now or earlier."""
        return not failed(self._history.row(config) or self.screen(config))

    def window(self, config: Config, window_s: float | None = None) -> Row | None:
        """One more window of a configuration that was screened, or None if it fails now."""
        row = self._history.known_row(config)
        config = self.config_of(row)
        with self._trying(config):
            work = self._workload.loaded(config)
            # An objective that the meter does not give must be measured again too.
            own = {} if self._objective in MAIN_COLUMNS else self._workload.columns(config)
            read = self._read(config, work, window_s)
            timed = {"time": read["steady_time"]} if row.get("time") == row.get("steady_time") else {}
            measured = {**config, **timed, **own, **read}
            return {**measured, **self._workload.derived({**row, **measured})}
        return None

    def rounds(self, series: str, seed: int) -> Rounds[tuple[Any, ...]]:
        """Paired rounds that go through the journal. An arm is a configuration's `identity`."""
        return Rounds(
            lambda arm: self.window(dict(zip(self._history.names, arm, strict=True))),
            seed,
            self._history.open_rounds(series),
            partial(self._history.add_paired_window, series),
        )

    def _probe(self, configs: Sequence[Config]) -> None:
        """Each under its own name, so that a fault is blamed on the right one."""
        self.prepare(configs)
        for config in configs:
            known = self._history.row(config)
            if not (known and failed(known)):
                with self._trying(config):
                    self._workload.probe(config)

    @contextmanager
    def _trying(self, config: Config) -> Iterator[None]:
        """While the supervisor knows whom to blame. A failure becomes the configuration's row."""
        began_s = time.perf_counter()
        with suppress(CompileError), self._costs.of("compile"):
            self._workload.features(config)  # A slow compile is no hang.
        self._compile_s = time.perf_counter() - began_s
        self._listen(Trying(self.config_of(config), self._patience_s()))
        try:
            yield
        except _REFUSALS as error:
            row = self._history.add_failure(config, str(error))
            if isinstance(error, DeviceFaultError):
                raise
            self._listen(Measured(row))
        self._listen(Trying(None))

    def _screened(self, config: Config, haste: Haste | None = None) -> Row:
        compiled = {f"kernel_{name}": figure for name, figure in self._workload.features(config).items()}
        compiled_s = time.perf_counter()
        with self._costs.of("verify"):
            work = self._workload.verified(config)
        verified_s = time.perf_counter()
        with self._costs.of("screen"):
            own = self._workload.columns(config)
            try:
                reading = self._read(config, work, haste=haste or Haste())
            except TooSlow as slow:
                reading = {"steady_time": 1000 * slow.launch_s, "time_error": SHORT_TIMING_ERROR, DROPPED_KEY: True}
        # Kernel Tuner's readers expect these of every row.
        usual = {
            "time": reading["steady_time"],
            "times": [reading["steady_time"]],
            "compile_time": 1000 * self._compile_s,
            "verification_time": 1000 * (verified_s - compiled_s),
            "benchmark_time": 1000 * (time.perf_counter() - verified_s),
            "strategy_time": 0,
            "framework_time": 0,
            "timestamp": str(datetime.now(UTC)),
        }
        row = {**config, **usual, **own, **reading, **compiled}
        return {**row, **(self._derived_from_time(row) if is_dropped(row) else self._workload.derived(row))}

    def _derived_from_time(self, dropped: Row) -> Row:
        """The metrics that need nothing of what was left unread."""
        unread = dict.fromkeys(numeric_columns([self._history.known_row(self._baseline)], ()), math.nan)
        with suppress(InputError, RunError):
            derived = self._workload.derived({**unread, **dropped})
            return {name: each for name, each in derived.items() if finite_number(each) is not None}
        return {}

    def _read(self, config: Config, work: Work, window_s: float | None = None, haste: Haste | None = None) -> Row:
        with ExitStack() as stack:
            if self._workload.device:
                stack.enter_context(ClockControl(self._workload.device)).apply(config)
            reading = self._meter.read(work, window_s=window_s, haste=haste)
            return self._meter.checked_for_settings(reading, config).row()

    def _patience_s(self) -> float:
        least_s, baseline = self._workload.least_patience_s, self._history.row(self._baseline)
        if baseline is None or failed(baseline):
            return _PATIENCE_WITHOUT_BASELINE * least_s
        screening_ms = sum(baseline.get(name, 0) for name in ("verification_time", "benchmark_time"))
        return float(
            least_s + (_PATIENCE_IN_RUNS * value(baseline, "time") + _PATIENCE_IN_SCREENINGS * screening_ms) / 1000
        )
