"""A first estimate of a launch's power: a warp's energy, over the time that its busiest unit needs for it.

Its constants start from round figures for a data-centre GPU, and are fitted to the training set.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.predict.models.ptx.launches import WARP_PREFIX, Spread
from tunedinia_power.predict.models.ptx.tally import WORK
from tunedinia_power.predict.models.tables.table import Floats, Table

# The cycles of an SM that a warp's operation, or a sector, takes. Memory and atomics are shared by all SMs.
_CYCLES = {
    "issue": 0.25,
    "FP64": 0.5,
    "integer": 0.4,
    "special": 1.0,
    "pass": 1.0,
    "texture": 6.0,
    "atomic": 6.0,
    "sector": 1.3,
    "lone sector": 1.0,
    "sector at the SM": 0.3,
    "chain": 1.0,
    "own issue": 1.0,
    "load": 400.0,
    "block start": 100.0,
    "launch": 3000.0,
    "sharpness": 3.0,
}
# Power when every SM does one of these in each cycle, relative to that of an instruction.
_ENERGIES = {
    "active": 0.8,
    "instruction": 1.0,
    "FP32": 1.0,
    "FP64": 2.0,
    "FP64 product": 2.0,
    "integer": 0.8,
    "special": 1.2,
    "pass": 0.3,
    "word": 2.6,
    "texture": 20.0,
    "atomic": 20.0,
    "sector": 8.0,
    "lone sector": 4.0,
}
_INSTRUCTION_SHARE_OF_RANGE = 0.1
_TRUST_IN_ROUND_FIGURES = 0.5
_USUAL_ERROR = 0.1


@dataclass(frozen=True)
class Launches:
    """The static columns of a table."""

    work: dict[str, Floats]
    spread: Spread

    @classmethod
    def of(cls, table: Table, device: DeviceLimits) -> Self:
        return cls({name: table.at_least(WARP_PREFIX + name, 0) for name in WORK}, Spread.of(table, device))

    @property
    def sectors(self) -> Floats:
        return self.work["load_sectors"] + self.work["store_sectors"]

    @property
    def passes(self) -> Floats:
        return self.work["shared_passes"] + self.work["cache_passes"] + self.work["shuffles"]

    @property
    def instructions(self) -> Floats:
        return self.work["instructions"] + 1

    @property
    def open_share(self) -> Floats:
        return self.work["in_open_loops"] / self.instructions


@dataclass(frozen=True)
class Bottleneck:
    cycles: dict[str, float]
    watts: dict[str, float]
    base_w: float
    most_w: float

    @classmethod
    def fit(cls, launches: Launches, measured_w: Floats) -> "Bottleneck":
        least_w, most_w = float(measured_w.min()), float(measured_w.max())
        unit_w = instruction_w(least_w, most_w)

        def model(log_factors: Floats) -> Bottleneck:
            base, scale, *factors = np.exp(log_factors).tolist()
            each = iter(factors)
            cycles = {name: figure * next(each) for name, figure in _CYCLES.items()}
            watts = {name: figure * next(each) * scale * unit_w for name, figure in _ENERGIES.items()}
            return cls(cycles, watts, base * least_w, most_w)

        def errors(log_factors: Floats) -> Floats:
            misses = tempered_misses(model(log_factors).estimate(launches)[0], measured_w)
            return np.concatenate([misses, _TRUST_IN_ROUND_FIGURES * log_factors[2:]])

        start = np.zeros(2 + len(_CYCLES) + len(_ENERGIES))
        return model(least_squares(errors, start, bounds=(-3, 3), ftol=1e-4).x)

    def estimate(self, launches: Launches) -> tuple[Floats, dict[str, Floats]]:
        """Watts, and how it came to them: each unit's load, and its share of the most power."""
        busy, per_warp = self._time(launches)
        parts = {unit: launches.spread.sm_share * energy / per_warp for unit, energy in self._energy(launches).items()}
        total = self.base_w + launches.spread.sm_share * self.watts["active"] + np.sum(list(parts.values()), axis=0)
        loads = {f"load on {unit}": cycles / per_warp for unit, cycles in busy.items()}
        return np.minimum(total, self.most_w), loads | {
            f"power of {unit}": w / self.most_w for unit, w in parts.items()
        }

    def _time(self, launches: Launches) -> tuple[dict[str, Floats], Floats]:
        work, cost = launches.work, self.cycles
        waiting = cost["chain"] * work["chain_cycles"] + cost["load"] * work["chain_loads"]
        memory = cost["sector"] * launches.sectors + cost["lone sector"] * work["lone_sectors"]
        busy = {
            "issue": cost["issue"] * launches.instructions,
            "FP64": cost["FP64"] * work["fp64"],
            "integer": cost["integer"] * work["integer"],
            "special functions": cost["special"] * work["special"],
            "tensor cores": work["tensor"],
            "L1 and shared memory": cost["pass"] * launches.passes,
            "texture": cost["texture"] * work["texture_reads"],
            "atomics": cost["atomic"] * work["atomic_sectors"] * launches.spread.sm_share,
            "memory": memory * launches.spread.sm_share,
            "an SM's way to memory": cost["sector at the SM"] * launches.sectors,
            "latency": (waiting + cost["own issue"] * launches.instructions) / launches.spread.resident_warps,
            "starting blocks": cost["block start"] / launches.spread.warps_per_block,
        }
        each = np.array(list(busy.values()))
        most = each.max(axis=0)
        # Units overlap imperfectly, so one that is nearly as busy as the busiest adds to the time.
        together = most * ((each / most) ** cost["sharpness"]).sum(axis=0) ** (1 / cost["sharpness"])
        # Only without open loops is the length of a launch known, and the weight of the gap between launches.
        return busy, together + (launches.open_share < 0.5) * cost["launch"] / launches.spread.warps_per_sm

    def _energy(self, launches: Launches) -> dict[str, Floats]:
        work, cost = launches.work, self.watts
        lane_share = (work["lanes"] + 1) / launches.instructions
        words = work["shared_words"] + work["cache_words"] + work["shuffles"]
        return {
            "issue": cost["instruction"] * work["lanes"],
            "FP32": lane_share * cost["FP32"] * work["fp32"],
            "FP64": lane_share * (cost["FP64"] * work["fp64"] + cost["FP64 product"] * work["fp64_products"]),
            "integer": lane_share * cost["integer"] * work["integer"],
            "special functions": cost["special"] * work["special"],
            "L1 and shared memory": cost["pass"] * launches.passes + cost["word"] * words,
            "texture": cost["texture"] * work["texture_reads"],
            "atomics": cost["atomic"] * work["atomic_sectors"],
            "memory": cost["sector"] * launches.sectors + cost["lone sector"] * work["lone_sectors"],
        }


def instruction_w(least_w: float, most_w: float) -> float:
    """A round figure for the power of one instruction in each cycle of every SM, from the range of a training set."""
    return _INSTRUCTION_SHARE_OF_RANGE * max(most_w - least_w, 0.01 * least_w)


def tempered_misses(estimated_w: Floats, measured_w: Floats) -> Floats:
    """Squared, large misses count only in proportion, since the code does not show where a kernel's data lies."""
    misses = np.log(estimated_w / measured_w)
    return np.asarray(misses / (1 + (misses / _USUAL_ERROR) ** 2) ** 0.25)


def context(launches: Launches) -> dict[str, Floats]:
    """What else the trees may use to mend the estimate."""
    return {
        **launches.spread.context(),
        "instructions per thread": np.log(launches.instructions),
        "share in open loops": launches.open_share,
    }
