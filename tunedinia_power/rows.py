"""Reading result rows, ours or those of any version of Kernel Tuner."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from numbers import Real
from statistics import median
from typing import Any

Row = Mapping[str, Any]
"""A configuration's parameters, and what was measured of it."""
Config = Mapping[str, Any]
"""A value for each tunable parameter: a number, a boolean or a string."""

UNITS = {
    "time": "ms",
    "steady_time": "ms",
    "power": "W",
    "energy": "J",
    "edp": "J s",
    "energy_above_idle": "J",
    "reset_energy": "J",
    "reset_time": "ms",
}
MAIN_COLUMNS = ("time", "steady_time", "power", "energy", "edp")
TUNING_COSTS = ("compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time")
PLAIN_QUANTITY = re.compile(r"(\w+_)?(time|energy|power)")
"""How Kernel Tuner and its observers name their columns, which are in ms, J and W."""

_QUANTITY_WORDS = {
    "edp": {"edp", "ed2p"},
    "energy": {"energy", "joule", "joules"},
    "power": {"power", "watt", "watts"},
    "time": {"time", "runtime", "duration", "latency", "seconds", "ms"},
}
_NOT_AN_AMOUNT = re.compile(
    r"\b(error|err|std|stddev|delta|diff|difference|change|log|saving|savings|saved|efficiency|score|ratio|neg|negative"
    r"|samples|window|flags|limit|steps?|tile|factor|per (watt|joule|second|ms))\b"
)

ERROR_KEY = "__error__"
DROPPED_KEY = "__dropped__"
"""Marks the row of a configuration that ran well, but too slowly for its energy to be worth reading."""
_SLOWEST_READINGS = 3
KERNEL_TUNER_FAILURES = frozenset({"ErrorConfig", "InvalidConfig", "CompilationFailedConfig", "RuntimeFailedConfig"})
_OLD_FAILURE_TIME = 1e20
"""What early versions of Kernel Tuner stored as the time of a configuration that did not run."""


def failure_reason(row: Row) -> str | None:
    """Why the configuration failed, or None if it ran."""
    # Kernel Tuner's error objects are empty strings, which only str() turns into their names.
    if ERROR_KEY in row:
        return str(row[ERROR_KEY]) or "failed"
    for value in row.values():
        if isinstance(value, str) and str(value) in KERNEL_TUNER_FAILURES:
            return str(value)
    time = row.get("time")
    if isinstance(time, str):
        return f"its time is the text {time!r}"
    if isinstance(time, float) and _OLD_FAILURE_TIME <= time < math.inf:
        return "failed"
    return None


def failed(row: Row) -> bool:
    return failure_reason(row) is not None


def is_dropped(row: Row) -> bool:
    return DROPPED_KEY in row and objective_value(row, "time") is not None


def flags_with(row: Row, flag: str) -> str:
    """Its `power_flags`, with one more."""
    return ",".join(filter(None, [row.get("power_flags"), flag]))


def with_assumed_energy(dropped: Row, readings: Iterable[tuple[float, float]]) -> Row:
    """For a search to learn from, and never stored. `readings` are others' times, each with its power in watts."""
    time_s = (objective_value(dropped, "time") or math.nan) / 1000
    # Slow configurations mostly draw less than the rest.
    energy_j = median(power_w for _, power_w in sorted(readings)[-_SLOWEST_READINGS:]) * time_s
    return {**dropped, "energy": energy_j, "edp": energy_j * time_s}


def objective_value(row: Row, objective: str) -> float | None:
    """The row's value, or None if it failed or has no real one. "time" prefers `steady_time` to `time`."""
    if failed(row):
        return None
    if objective == "time" and row.get("steady_time") is not None:
        return measured_value(row, "steady_time")
    return measured_value(row, objective)


def measured_value(row: Row, column: str) -> float | None:
    """None for what is no finite number, and for a missed reading."""
    return None if is_missed(row, column) else finite_number(row.get(column))


def is_missed(row: Row, column: str) -> bool:
    """Meters write 0 where they got no sample, and less where a counter wrapped. No run takes so little.

    A metric of the user's own may well be 0 or less, unless it sits beside a missed reading, which it was made from.
    """
    if not _is_zero_or_less(row.get(column)):
        return False
    metered = (key for key in row if PLAIN_QUANTITY.fullmatch(key) and is_reading(key))
    return quantity_of(column) is not None or any(_is_zero_or_less(row[key]) for key in metered)


def is_reading(column: str) -> bool:
    """Whether every run has some of this, as opposed to a part that may be nil, such as its time to compile."""
    may_be_nil = column in TUNING_COSTS or column.startswith("reset_") or "idle" in column
    return not may_be_nil and quantity_of(column) is not None


@lru_cache(maxsize=1024)
def quantity_of(column: str) -> str | None:
    """Which of time, energy, power and edp a column's name says that it holds: nvml_energy, "Power (W)", timeMs."""
    words = re.findall(r"[a-z]+(?:2p)?", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower().replace("/", " per "))
    if not PLAIN_QUANTITY.fullmatch(column) and _NOT_AN_AMOUNT.search(" ".join(words)):
        return None
    if words[:1] in (["log"], ["delta"], ["neg"]):
        return None
    amount = words[: words.index("per")] if "per" in words else words
    return next((name for word in reversed(amount) for name, known in _QUANTITY_WORDS.items() if word in known), None)


def missed_readings(rows: Collection[Row], columns: Iterable[str]) -> str | None:
    """A sentence on those in these columns, if there are any."""
    counts = {column: sum(is_missed(row, column) and not failed(row) for row in rows) for column in columns}
    listed = ", ".join(f"{count} of {column}" for column, count in counts.items() if count)
    return f"readings of 0 or less count as missed, and cannot win: {listed}" if listed else None


def numeric_columns(rows: Iterable[Row], parameters: Collection[str]) -> list[str]:
    """Those besides the parameters in which some row has a number."""
    columns: dict[str, None] = {}
    for row in rows:
        columns |= {key: None for key in row if key not in columns and finite_number(row[key]) is not None}
    return [column for column in columns if column not in parameters]


def _is_zero_or_less(value: object) -> bool:
    number = finite_number(value)
    return number is not None and number <= 0


def finite_number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, Real):
        return None
    try:
        number = float(value)
    except OverflowError:
        return None
    return number if math.isfinite(number) else None


def printed_unit(column: str) -> str:
    """For people rather than files; empty where the unit is unknown."""
    return UNITS.get(column, "").replace(" ", "·")
