"""What a table's columns mean, judging by their names: ours, ncu's, nvprof's and those of published data sets."""

import logging
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.gpu.ncu import DURATION_NS, METRIC_UNITS, PATCHED_METRIC_UNITS, spellings
from tunedinia_power.predict.models.tables.table import VERSION_COLUMN, Floats, Table, key
from tunedinia_power.predict.models.tables.units import parts_of

POWER = ("power", "power/W", "nvml_power", "ps_power", "Avg", "mean HW_power", "watts")
TIME = ("steady_time", "time/ms", "time", DURATION_NS)
ENERGY = ("energy", "energy/J", "ps_energy", "nvml_energy")
CORE_CLOCK = ("nvml_gr_clock", "core_clock", "coreF", "core_mhz")
MEMORY_CLOCK = ("nvml_mem_clock", "memory_clock", "memF", "memory_mhz", "mem_clock")
_USERS_GROUP = "tunedinia_group"
FAMILY = (_USERS_GROUP, "family", "appName", "app", "Benchmark", "KernelName", "Kernel Name", "kernel")

ALIASES = {"power": POWER, "time": TIME, "energy": ENERGY}
_IDENTITY = (*FAMILY, "shape", "argNo")
_MEASURED = re.compile(
    r"(\w+_)?(times?|power|energy|edp|temperature)(_(pred|ms|us|s|w|j|error|flags|min|max|samples|window|method"
    r"|std|stdev|stddev|sd|var|err|mean|median|avg))*"
    r"|energy_above_idle|gpu_time_\w+|avg|watts(_\w+)?|throttled|predicted(_\w+)?|warning|[gt](b|flops?)_[sjw]|[gt]flops?|speedup"
)
_BOOKKEEPING = re.compile(r"|id|index|sr_no|unnamed_\d+|tunedinia_format|process_id|context|stream|device|cc|timestamp")

DRAM, ISSUE, ACTIVE = "DRAM", "instruction issue", "active SMs"
_UNIT_PATTERNS = {
    DRAM: r"dram",
    "L2": r"^(l2|lts)_|^noc$",
    "shared memory": r"shared|shrd",
    "texture": r"^tex",
    "L1": r"^(l1|gld|gst)",
    "special functions": r"special|_xu|sfu",
    "FP64": r"_dp|fp_?64",
    "FP32": r"_sp($|_)|fp_?(32|16)",
    "integer": r"integer",
    "tensor cores": r"tensor",
    "occupancy": r"occupancy|^warps$",
    ISSUE: r"inst_executed|inst_issued|cf_executed",
    ACTIVE: r"^sm_(efficiency|activity)|^gpm_sm$",
}
_LEVEL = re.compile(
    r"^gpm_|occupancy|^sm_(efficiency|activity)|pct|percent|duty|idle|utili[sz]ation|throughput|per_sec"
)
_RATIO = re.compile(r"throughput|_per_|rate$|(branch|execution)_efficiency|ipc|voltage")
_NOT_A_COUNTER = re.compile(
    r"ptx_.*|launch_.*|device_.*|profiler_.*|numa_.*|nvlink_.*|c2clink_.*|blocks(_per_sm)?|threads_per_(block|sm)|registers"
    r"|shared_bytes(_per_(block|sm))?|compute_capability|sm_count|l2_bytes|memory_bytes|elapsed_cycles"
)

log = logging.getLogger(__name__)


def find_target(table: Table, wanted: str) -> str:
    """`wanted` is a column, or one of power, time and energy, which go by several names."""
    return table.require("the target", *ALIASES.get(key(wanted), (wanted,)))


def quantity(target: str) -> str | None:
    """Power, time or energy, if the column is one of them."""
    return next((name for name, aliases in ALIASES.items() if key(target) in map(key, aliases)), None)


def is_measured(name: str) -> bool:
    parts = parts_of(name)
    # A latency may as well be a model's input, and a clock is set.
    by_quantity = bool(parts and parts[0] != "clock" and (parts[2] or "latency" not in parts[1]))
    return by_quantity or bool(_MEASURED.fullmatch(key(name)))


def measured(table: Table, name: str) -> Floats:
    """NaN where it is missing. No time, power or energy is zero or less, so that is a missed reading too."""
    values = table.numbers(name)
    return np.where(values > 0, values, np.nan)


def cap_w(table: Table, targets: Floats) -> float | None:
    """The highest of the targets, if they are the table's power and the power cap held some row back."""
    power = table.find(*POWER)
    capped = table.find("throttled") and any("power_cap" in reasons for reasons in table.text("throttled"))
    return float(targets.max()) if power and capped and np.array_equal(table.numbers(power), targets) else None


def time_ms(table: Table) -> Floats:
    """NaN where it is missing."""
    name = table.require("the time in ms", *TIME)
    values = measured(table, name)
    return values / 1e6 if key(name) == key(DURATION_NS) else values


def with_group(table: Table, group: str) -> Table:
    """The table with the user's column of groups under a name that marks it as naming kernels."""
    if not group or key(group) in map(key, _IDENTITY):
        return table
    return replace(table, names=[_USERS_GROUP if key(name) == key(group) else name for name in table.names])


def families(table: Table, group: str | None = None) -> list[str]:
    """What must be left out together. Without such a column, each row stands alone."""
    name = table.find(_USERS_GROUP) or table.require("the groups", group) if group else table.find(*FAMILY)
    return [cell.casefold() for cell in table.text(name)] if name else list(table.places)


def launches(table: Table) -> list[str]:
    """Rows with the same text here are one launch at different clocks."""
    names = dict.fromkeys(name for name in map(table.find, _IDENTITY) if name)
    if not names:
        return ["kernel"] * len(table)
    return [" ".join(dict.fromkeys(cells)).strip() for cells in zip(*map(table.text, names), strict=True)]


def known_before_running(table: Table, target: str) -> list[str]:
    """The columns that are neither measurements nor bookkeeping."""
    others = {key(target), *map(key, _marks_of_a_partial_run(table))}
    return [
        name
        for name in table.names
        if key(name) not in others and not _BOOKKEEPING.fullmatch(key(name)) and not is_measured(name)
    ]


def _marks_of_a_partial_run(table: Table) -> list[str]:
    """An export puts this after its version. Anywhere else, `partial` may well be a parameter."""
    version = table.find("export_csv_version", "csv_version")
    last = table.names[table.names.index(version) :] if version else []
    return [name for name in last if key(name).removeprefix("export_") == "partial"]


def note_unused(table: Table, target: str, used: Collection[str]) -> None:
    """Names the columns that could have been inputs, and are not."""
    roles = set(map(key, (*_IDENTITY, *CORE_CLOCK, *MEMORY_CLOCK)))
    names = [name for name in known_before_running(table, target) if name not in used and key(name) not in roles]
    # A collected set has columns for every kind of model.
    if table.find(VERSION_COLUMN):
        names = [name for name in names if "__" in name or key(name).startswith("gpm_")]
    if names:
        log.warning("%s: not taken as inputs: %s", table.source, ", ".join(names))


def note_unused_counters(table: Table, used: Collection[str]) -> None:
    """Names the counters of `model collect` that a profile has and a model lacks. A full profile has hundreds more."""
    known = {key(each) for name in used for each in spellings(name)}
    names = (find_input(table, name) for name in METRIC_UNITS | PATCHED_METRIC_UNITS if key(name) not in known)
    if unused := list(filter(None, names)):
        log.warning("%s: the model was fitted without these counters: %s", table.source, ", ".join(unused))


def counter_columns(table: Table, target: str) -> list[str]:
    others = set(map(key, (*_IDENTITY, *CORE_CLOCK, *MEMORY_CLOCK)))
    names = [
        name
        for name in known_before_running(table, target)
        if key(name) not in others and not _NOT_A_COUNTER.fullmatch(key(name)) and table.is_numeric(name)
    ]
    # Quotients of other counters add nothing to a linear model, and throughputs depend on the clocks.
    names = [name for name in names if not _RATIO.search(key(name))] or names
    return [name for name in names if np.isnan(table.numbers(name)).mean() < 0.75]


def unit_of(counter: str) -> str:
    """The part of the chip that it counts for. An unknown counter stands for itself."""
    ours = {key(name): unit for name, unit in (METRIC_UNITS | PATCHED_METRIC_UNITS).items()}
    found = (unit for unit, pattern in _UNIT_PATTERNS.items() if re.search(pattern, key(counter)))
    return ours.get(key(counter)) or next(found, counter)


def is_level(counter: str) -> bool:
    """Whether it is a share or a rate already, and not a count that grows with time."""
    return bool(_LEVEL.search(key(counter)) or _RATIO.search(key(counter)))


def find_input(table: Table, name: str) -> str | None:
    """A profile that asked for both names of a counter has values under one."""
    found = list(filter(None, map(table.find, spellings(name))))
    return next((each for each in found if len(found) == 1 or table.is_numeric(each)), table.find(name))


def matrix(table: Table, names: list[str]) -> Floats:
    """A row for each of the table's, with NaN where a value is missing."""
    if absent := [" or ".join(spellings(name)) for name in names if not find_input(table, name)]:
        raise InputError(f"{table.source} lacks columns that the model needs: {', '.join(absent)}")
    values = [table.numbers(find_input(table, name) or name) for name in names]
    return np.array(values).reshape(len(names), len(table)).T
