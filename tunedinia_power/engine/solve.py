"""Solving a problem on the GPU with the best configuration that is known to fit it."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tunedinia_power.apps.contract import App, Arrays, Config
from tunedinia_power.apps.verify import check_outputs
from tunedinia_power.errors import CompileError, TunediniaError, WrongAnswerError
from tunedinia_power.gpu.compiler import Compiler
from tunedinia_power.gpu.device import Device
from tunedinia_power.gpu.executor import GpuExecutor
from tunedinia_power.gpu.plan import execute
from tunedinia_power.gpu.source_text import SourceText
from tunedinia_power.results.ranking import having, value
from tunedinia_power.results.recordings import recording_path, shipped_folder
from tunedinia_power.store.caches import read_cache
from tunedinia_power.store.choice import choose
from tunedinia_power.store.results import read_results


@dataclass(frozen=True, slots=True)
class Solution:
    arrays: Arrays
    config: Config
    origin: str


def prepare_executor(app: App[Any], config: Config, problem: Any, device: Device) -> GpuExecutor:
    """An executor with the configuration loaded and the problem's inputs uploaded."""
    compiler = Compiler(SourceText.of_file(app.kernels), device.limits.compute_capability)
    cubin = compiler.get(app.defines(config, problem))
    compiler.close()
    executor = GpuExecutor(device)
    executor.load(cubin)
    executor.upload(app.inputs(problem))
    return executor


def solve(
    app: App[Any], problem: Any, fingerprint: str | None, results: Path, device: Device, note: Callable[[str], None]
) -> Solution:
    """A configuration may have been tuned on another problem or GPU, so it is first verified on this one."""
    small = app.small_problem(problem)
    expected = app.expected(small)
    for config, origin in _candidates(app, problem, fingerprint, results, device, note):
        try:
            with closing(prepare_executor(app, config, small, device)) as trial:
                outputs = execute(trial, app.plan(config, small, device.limits))
            check_outputs(outputs, expected, app.tolerances(small))
            with closing(prepare_executor(app, config, problem, device)) as executor:
                return Solution(app.solve(executor, config, problem), config, origin)
        except (CompileError, WrongAnswerError) as error:
            note(f"not using the configuration from {origin}: {error}")
    raise TunediniaError(f"no configuration of {app.name} passes verification on {device.limits.name}")


def _candidates(
    app: App[Any], problem: Any, fingerprint: str | None, results: Path, device: Device, note: Callable[[str], None]
) -> Iterator[tuple[Config, str]]:
    def fits(config: Config) -> bool:
        known = all(config.get(each.name) in each.values for each in app.parameters)
        return known and app.fits(config, problem, device.limits)

    if results.is_file():
        stored = read_results(results)
        # A parameter that is newer than the file starts from its baseline, which is what the kernels did without it.
        config = {**app.baseline, **choose(stored, device.limits.name, app.size(problem), fingerprint).config}
        if stored.source_sha256 != app.source_sha256:
            remedy = f"`tunedinia-power tune {app.name}` may find a better configuration"
            note(f"{results} was tuned for other kernels; {remedy}")
        if config.keys() == app.baseline.keys() and fits(config):
            yield {name: config[name] for name in app.baseline}, str(results)
        else:
            note(f"the configuration in {results} does not fit this problem or GPU")
    try:
        # The last stage was recorded with the others at their best. An outdated recording is still a fair hint.
        recording = read_cache(recording_path(shipped_folder(app), app, app.stages[-1]))
    except TunediniaError:
        pass
    else:
        ranked = sorted(having(recording.rows, "energy"), key=lambda row: value(row, "energy"))
        if row := next(filter(fits, ranked), None):
            yield {name: row[name] for name in app.baseline}, f"the shipped recording of an {recording.device_name}"
    yield app.baseline, "the baseline"
