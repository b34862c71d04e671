"""A first estimate of a launch's power: a warp's energy, over the time that its busiest unit needs for it.

Its constants start from round figures for a data-centre GPU, and are fitted to the training set.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.predict.models.launches import WARP_PREFIX
from tunedinia_power.predict.models.tables import Floats, Table
from tunedinia_power.predict.models.tally import WORK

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
    blocks: Floats
    warps_per_block: Floats
    sm_share: Floats
    warps_per_sm: Floats
    resident_warps: Floats

    @classmethod
    def of(cls, table: Table, device: DeviceLimits) -> Self:
        work = {name: table.at_least(WARP_PREFIX + name, 0) for name in WORK}
        blocks, warps = table.at_least("blocks", 1), np.ceil(table.at_least("threads_per_block", 1) / 32)
        blocks_per_sm = np.maximum(1, blocks / device.sm_count)
        resident = np.minimum(blocks_per_sm, table.at_least("blocks_per_sm", 1))
        return cls(
            work, blocks, warps, np.minimum(1, blocks / device.sm_count), blocks_per_sm * warps, resident * warps
        )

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
        unit_w = _INSTRUCTION_SHARE_OF_RANGE * max(most_w - least_w, 0.01 * least_w)

        def model(log_factors: Floats) -> Bottleneck:
            base, scale, *factors = np.exp(log_factors).tolist()
            each = iter(factors)
            cycles = {name: figure * next(each) for name, figure in _CYCLES.items()}
            watts = {name: figure * next(each) * scale * unit_w for name, figure in _ENERGIES.items()}
            return cls(cycles, watts, base * least_w, most_w)

        def errors(log_factors: Floats) -> Floats:
            misses = np.log(model(log_factors).estimate(launches)[0] / measured_w)
            # Large misses count only in proportion, since the code does not show where a kernel's data lies.
            robust = misses / (1 + (misses / _USUAL_ERROR) ** 2) ** 0.25
            return np.concatenate([robust, _TRUST_IN_ROUND_FIGURES * log_factors[2:]])

        start = np.zeros(2 + len(_CYCLES) + len(_ENERGIES))
        return model(least_squares(errors, start, bounds=(-3, 3), ftol=1e-4).x)

    def estimate(self, launches: Launches) -> tuple[Floats, dict[str, Floats]]:
        """Watts, and how it came to them: each unit's load, and its share of the most power."""
        busy, per_warp = self._time(launches)
        parts = {unit: launches.sm_share * energy / per_warp for unit, energy in self._energy(launches).items()}
        total = self.base_w + launches.sm_share * self.watts["active"] + np.sum(list(parts.values()), axis=0)
        loads = {f"load on {unit}": cycles / per_warp for unit, cycles in busy.items()}
        return np.minimum(total, self.most_w), loads | {
            f"power of {unit}": w / self.most_w for unit, w in parts.items()
        }

    def _time(self, launches: Launches) -> tuple[dict[str, Floats], Floats]:
        work, cost = launches.work, self.cycles
        sectors = work["load_sectors"] + work["store_sectors"]
        waiting = cost["chain"] * work["chain_cycles"] + cost["load"] * work["chain_loads"]
        busy = {
            "issue": cost["issue"] * launches.instructions,
            "FP64": cost["FP64"] * work["fp64"],
            "integer": cost["integer"] * work["integer"],
            "special functions": cost["special"] * work["special"],
            "tensor cores": work["tensor"],
            "L1 and shared memory": cost["pass"] * _passes(work),
            "texture": cost["texture"] * work["texture_reads"],
            "atomics": cost["atomic"] * work["atomic_sectors"] * launches.sm_share,
            "memory": (cost["sector"] * sectors + cost["lone sector"] * work["lone_sectors"]) * launches.sm_share,
            "an SM's way to memory": cost["sector at the SM"] * sectors,
            "latency": (waiting + cost["own issue"] * launches.instructions) / launches.resident_warps,
            "starting blocks": cost["block start"] / launches.warps_per_block,
        }
        each = np.array(list(busy.values()))
        most = each.max(axis=0)
        # Units overlap imperfectly, so one that is nearly as busy as the busiest adds to the time.
        together = most * ((each / most) ** cost["sharpness"]).sum(axis=0) ** (1 / cost["sharpness"])
        # Only without open loops is the length of a launch known, and the weight of the gap between launches.
        return busy, together + (launches.open_share < 0.5) * cost["launch"] / launches.warps_per_sm

    def _energy(self, launches: Launches) -> dict[str, Floats]:
        work, cost = launches.work, self.watts
        lane_share = (work["lanes"] + 1) / launches.instructions
        words = work["shared_words"] + work["cache_words"] + work["shuffles"]
        sectors = work["load_sectors"] + work["store_sectors"]
        return {
            "issue": cost["instruction"] * work["lanes"],
            "FP32": lane_share * cost["FP32"] * work["fp32"],
            "FP64": lane_share * (cost["FP64"] * work["fp64"] + cost["FP64 product"] * work["fp64_products"]),
            "integer": lane_share * cost["integer"] * work["integer"],
            "special functions": cost["special"] * work["special"],
            "L1 and shared memory": cost["pass"] * _passes(work) + cost["word"] * words,
            "texture": cost["texture"] * work["texture_reads"],
            "atomics": cost["atomic"] * work["atomic_sectors"],
            "memory": cost["sector"] * sectors + cost["lone sector"] * work["lone_sectors"],
        }


def _passes(work: dict[str, Floats]) -> Floats:
    return work["shared_passes"] + work["cache_passes"] + work["shuffles"]


def context(launches: Launches) -> dict[str, Floats]:
    """What else the trees may use to mend the estimate."""
    return {
        "share of SMs": launches.sm_share,
        "resident warps": np.log(launches.resident_warps),
        "warps": np.log(launches.blocks * launches.warps_per_block),
        "warps per block": np.log(launches.warps_per_block),
        "instructions per thread": np.log(launches.instructions),
        "share in open loops": launches.open_share,
    }
