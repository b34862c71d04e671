"""`model collect`: what to measure, in which order and for how long."""

import itertools
import math
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tunedinia_power.apps.registry import APP_NAMES
from tunedinia_power.collect.applications import prepare_app
from tunedinia_power.collect.campaign import Campaign, Window
from tunedinia_power.collect.process import Start, start_worker
from tunedinia_power.collect.recipes import FAMILIES
from tunedinia_power.collect.specimen import Prepared, Specimen, save_inputs
from tunedinia_power.collect.suite import MOST_SHAPES, prepare_suite, suite_inputs
from tunedinia_power.engine.gpu_lock import exclusive_use
from tunedinia_power.errors import InputError, TunediniaError
from tunedinia_power.gpu.clocks import CORE_CLOCK, MEMORY_CLOCK, check_settings, supported_settings
from tunedinia_power.gpu.device import Device, find_device
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.ncu import find_ncu

COUNTER_SOURCES = ("auto", "ncu", "gpm", "none")

_POWER_SHARE_OF_TIME = 0.5
_SHAPES_BEFORE_APPS = 2


@dataclass(frozen=True, slots=True)
class Order:
    out: Path
    device: int = 0
    families: Sequence[str] = ()
    """Of microbenchmarks, or apps; all when empty."""
    shapes: int = 4
    window_s: float = 0.5
    skip_capped: bool = False
    counters: str = "auto"
    core_clocks_mhz: Sequence[int] = ()
    memory_clocks_mhz: Sequence[int] = ()
    most_seconds: float = math.inf


@dataclass(frozen=True, slots=True)
class Collected:
    rows: list[dict[str, Any]]
    counters: str
    """Where they came from: ncu, gpm or none."""
    skipped: list[str]


def collect(
    order: Order, tell: Callable[[str], None], start: Start = start_worker, others: Sequence[Specimen] = ()
) -> Collected:
    """`others` are kernels from elsewhere, which are measured with the apps."""
    _check(order)
    device = find_device(order.device)
    clocks = _clock_settings(order, device)
    with exclusive_use(device, tell), tempfile.TemporaryDirectory(prefix="tunedinia-power-") as folder:
        campaign = Campaign(device, order.out, Path(folder), Window(order.window_s, not order.skip_capped), start, tell)
        began_s = time.time()
        power_end_s = began_s + order.most_seconds * (1.0 if order.counters == "none" else _POWER_SHARE_OF_TIME)
        with closing(_batches(order, device.limits, Path(folder), others, campaign)) as batches:
            for specimens in batches:
                campaign.measure_power(specimens, clocks, power_end_s)
        if not campaign.rows:
            raise TunediniaError(f"nothing could be measured: {(campaign.skipped or ['the time ran out'])[0]}")
        source = _count(campaign, order, began_s + order.most_seconds, tell)
        if campaign.cut_short:
            tell("the time limit left out some launch shapes, apps or counters")
        return Collected(campaign.rows, source, campaign.skipped)


def _batches(
    order: Order, device: DeviceLimits, folder: Path, others: Sequence[Specimen], campaign: Campaign
) -> Generator[list[Specimen], None, None]:
    """The first shapes of the microbenchmarks, then the apps, then the later shapes, which a time limit may cut."""
    families = list(dict.fromkeys(order.families)) or [*FAMILIES, *APP_NAMES]
    apps, inputs = [name for name in families if name in APP_NAMES], folder / "suite"
    # The apps build their problems and compile while the first batch is measured.
    processes = max(1, min(len(apps), (os.cpu_count() or 1) // 2))
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
    try:
        suite = _specimens(prepare_suite(families, order.shapes, device, inputs), campaign)
        jobs = {name: pool.submit(prepare_app, name, order.shapes, device, folder) for name in apps}
        if suite:
            save_inputs(inputs, suite_inputs(device))
        first = _SHAPES_BEFORE_APPS * len({each.kernel for each in suite}) if apps or others else len(suite)
        yield suite[:first]
        specimens = []
        for name, job in jobs.items():
            try:
                specimens += _specimens(job.result(), campaign)
            except Exception as error:  # One app that lacks memory, say, must not cost the rest.
                campaign.skip(f"{name}: {error or type(error).__name__}")
    finally:
        pool.shutdown(cancel_futures=True)
    yield [*specimens, *others, *suite[first:]]


def _specimens(prepared: Prepared, campaign: Campaign) -> list[Specimen]:
    for line in prepared.skipped:
        campaign.skip(line)
    return prepared.specimens


def _count(campaign: Campaign, order: Order, end_s: float, tell: Callable[[str], None]) -> str:
    for source in ("ncu", "gpm"):
        if order.counters not in ("auto", source):
            continue
        tell(f"reading counters through {source}")
        try:
            if source == "gpm":
                campaign.count_with_gpm(end_s)
            elif program := find_ncu():
                campaign.count_with_ncu(program, end_s)
            else:
                raise TunediniaError("ncu is not on the PATH")
        except TunediniaError as error:
            if order.counters == source:
                raise TunediniaError(f"{source} failed: {error}. What was measured is in {order.out}") from error
            tell(f"{source} failed: {error}")
        else:
            return source
    return "none"


def _check(order: Order) -> None:
    known = [*FAMILIES, *APP_NAMES]
    if unknown := [name for name in order.families if name not in known]:
        raise InputError(f"there is no family {unknown[0]!r}; choose from {', '.join(known)}")
    if not 1 <= order.shapes <= MOST_SHAPES:
        raise InputError(f"--shapes must be from 1 to {MOST_SHAPES}, not {order.shapes}")
    if not 0 < order.window_s < math.inf or not order.most_seconds > 0:
        raise InputError("--window and --max-seconds must be positive numbers of seconds")
    if order.counters not in COUNTER_SOURCES:
        raise InputError(f"--counters must be one of {', '.join(COUNTER_SOURCES)}, not {order.counters!r}")
    if order.counters == "ncu" and not find_ncu():
        raise InputError("ncu is not on the PATH; install Nsight Compute, or pass --counters gpm")
    if order.out.exists():
        raise InputError(f"{order.out} exists, and measurements are never overwritten; name another file")


def _clock_settings(order: Order, device: Device) -> list[dict[str, int]]:
    """Every pair, the highest first."""
    axes = {CORE_CLOCK: order.core_clocks_mhz, MEMORY_CLOCK: order.memory_clocks_mhz}
    wanted = {name: sorted(set(values), reverse=True) for name, values in axes.items() if values}
    check_settings(device, wanted)
    return [dict(zip(wanted, values, strict=True)) for values in itertools.product(*wanted.values())]


def spread_core_clocks(ordinal: int, count: int) -> list[int]:
    """Evenly from the top clock down to 40% of it."""
    offered = supported_settings(find_device(ordinal)).core_clocks_mhz
    if not offered:
        raise InputError("this GPU does not list its clocks; give them in MHz, as in --clocks 900,1200,1500")
    aims = (offered[-1] * (1 - 0.6 * step / (count - 1)) for step in range(count))
    return sorted({min(offered, key=lambda mhz: abs(mhz - aim)) for aim in aims})
