"""Whether a kernel is like those that a model learned from, and how much wider its interval is if not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tunedinia_power.gpu.ncu import HALF_FMAS
from tunedinia_power.predict.models.kinds.protocol import Estimate, joined
from tunedinia_power.predict.models.ptx.program import KINDS
from tunedinia_power.predict.models.regressors.forest import Integers
from tunedinia_power.predict.models.tables.columns import cap_w
from tunedinia_power.predict.models.tables.table import Floats, Table

_LEAST_FAMILIES = 5
"""That must do as much of some work, for a kernel to count as like them."""
_WIDER_OUTSIDE, _WIDER_UNLIKE, _WIDER_UNLIKE_BEFORE_FORMAT_5 = 1.5, 2.0, 3.0
"""The powers to which the interval's factors are raised."""


@dataclass(frozen=True, slots=True)
class _Work:
    """Work whose cost depends on what no input shows: the shapes of matrices, or which threads contend."""

    parts: tuple[str, ...]
    """Columns. A table needs only one of them."""
    whole: tuple[str, ...]
    slight_share: float
    other: tuple[str, ...] = ()
    """Columns of other work that the parts count too."""

    def shares(self, table: Table) -> Floats:
        """0 where the table cannot tell."""
        parts = [name for name in self.parts if table.find(name)]
        if not parts or not all(map(table.find, self.whole)):
            return np.zeros(len(table))
        part, other, whole = (_total(table, names) for names in (parts, self.other, self.whole))
        return np.asarray((part - other) / np.where(whole > 0, whole, np.inf))


def _total(table: Table, names: Sequence[str]) -> Floats:
    return sum((np.nan_to_num(table.numbers(name)) for name in names if table.find(name)), np.zeros(len(table)))


_TENSOR_CORES = "tensor cores"
_INSTRUCTIONS = tuple(f"ptx_{kind}" for kind in KINDS if not kind.endswith("bytes"))
_IN_CODE = {
    _TENSOR_CORES: _Work(("ptx_tensor",), _INSTRUCTIONS, 0.0),
    "global atomics": _Work(("ptx_global_atomics",), _INSTRUCTIONS, 0.005),
    "shared atomics": _Work(("ptx_shared_atomics",), _INSTRUCTIONS, 0.005),
}
_IN_COUNTERS = {
    # The compiler loads constants through the tensor pipe, so ordinary kernels count some.
    _TENSOR_CORES: _Work(("sm__inst_executed_pipe_tensor.sum",), ("sm__inst_executed.sum",), 0.03, (HALF_FMAS,)),
    "global atomics": _Work(("lts__t_sectors_op_red.sum", "lts__t_sectors_op_atom.sum"), ("lts__t_sectors.sum",), 0.1),
}
_WORK = {"static": _IN_CODE, "counters": _IN_COUNTERS}


@dataclass(frozen=True, slots=True)
class Interval:
    low: Floats
    high: Floats
    warnings: list[str]


@dataclass(frozen=True)
class Likeness:
    usual_shares: dict[str, float]
    """Of each kind of work that the training set could show: the most that several of its families have."""
    never_done: list[str]
    lowest: float
    highest: float
    """Of the target."""
    wider_unlike: float | None = None
    cap_w: float | None = None
    """No interval goes above it. Files before format 5 have neither of these."""

    @classmethod
    def fit(cls, kind: str, table: Table, families: Integers, targets: Floats) -> Self:
        usual, never = {}, []
        for name, work in _WORK.get(kind, {}).items():
            if not table.find(*work.parts):
                continue
            most = np.zeros(max(families.max() + 1, _LEAST_FAMILIES))
            np.maximum.at(most, families, work.shares(table))
            usual[name] = max(work.slight_share, float(np.sort(most)[-_LEAST_FAMILIES]))
            never += [name] * bool(most.max() <= work.slight_share)
        return cls(usual, never, float(targets.min()), float(targets.max()), _WIDER_UNLIKE, cap_w(table, targets))

    def blind_to_tensor_cores(self, kind: str) -> Self:
        """For a model whose inputs count their instructions, but not how large those are."""
        slight = {_TENSOR_CORES: _WORK[kind][_TENSOR_CORES].slight_share}
        return replace(self, usual_shares=self.usual_shares | slight, never_done=[*self.never_done, _TENSOR_CORES])

    def interval(self, kind: str, table: Table, estimate: Estimate, factors: tuple[float, float]) -> Interval:
        """`factors` give the interval of a kernel that is like the training set."""
        values = estimate.values
        unlike = {name: _WORK[kind][name].shares(table) > usual for name, usual in self.usual_shares.items()}
        reasons = [[name for name, rows in unlike.items() if rows[row]] for row in range(len(table))]
        powers = np.array([_WIDER_OUTSIDE if warning else 1.0 for warning in estimate.warnings])
        low, high = (values * factor**powers for factor in factors)
        wider = self.wider_unlike or _WIDER_UNLIKE_BEFORE_FORMAT_5
        for row, names in enumerate(reasons):
            if names:
                widest = [0.0, np.inf] if {*names} & {*self.never_done} else np.power(factors, wider)
                # The training set spans what the GPU can draw, so this widening ends there.
                ends = np.clip(values[row] * np.array(widest), self.lowest, self.highest)
                low[row], high[row] = np.minimum(low[row], ends[0]), np.maximum(high[row], ends[1])
        warnings = [
            joined(f"unlike the training set in its use of {' and '.join(names)}" if names else "", warning)
            for names, warning in zip(reasons, estimate.warnings, strict=True)
        ]
        return Interval(low, np.minimum(high, np.maximum(values, self.cap_w or np.inf)), warnings)
