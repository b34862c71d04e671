"""A first estimate of a launch's power from its demand: a warp's energy, over the time that its busiest units need.

Its constants start from round figures for a data-centre GPU, and are fitted to the training set.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import least_squares

from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.predict.models.ptx.accesses import SECTOR_BYTES
from tunedinia_power.predict.models.ptx.bottleneck import instruction_w, tempered_misses
from tunedinia_power.predict.models.ptx.demand import DEMAND
from tunedinia_power.predict.models.ptx.launches import DEMAND_PREFIX, Spread
from tunedinia_power.predict.models.ptx.operations import TENSOR
from tunedinia_power.predict.models.tables.table import Floats, Table

# For each unit, the cycles of an SM that one of these takes.
_CYCLES = {
    "issue": {"varying": 0.25, "uniform": 0.12},
    "FP64": {"fp64": 0.5},
    "integer": {"integer": 0.3},
    "special functions": {"special": 1.6},
    "tensor cores": {"mma": 1.6, "wgmma": 1.0, "mma_fp64": 2.0},
    "L1 and shared memory": {
        "shared_passes": 1.0,
        "cache_passes": 1.0,
        "matrix_passes": 1.0,
        "shuffles": 2.0,
        "shared_atomic_passes": 2.0,
        "copied_words": 0.5,
    },
    "texture": {"texture_reads": 8.0},
    "an SM's way to memory": {
        "placed_sectors": 0.5,
        "unplaced_sectors": 0.5,
        "store_sectors": 1.0,
        "atomic_requests": 2.0,
    },
}
# The same for what all SMs share, when all of them are at work.
_SHARED_CYCLES = {
    "DRAM": {"far_sectors": 2.8, "unplaced_sectors": 1.3, "lone_sectors": 0.7},
    "L2": {"loaded_sectors": 1.0, "store_sectors": 1.6},
    "atomics": {"atomic_requests": 2.5},
    "contention": {"contended_requests": 300.0},
}
# The cycles for which a warp waits, or keeps its quarter of the SM to itself.
_WAITS = {
    "chain_cycles": 1.0,
    "chain_loads": 300.0,
    "far_loads": 200.0,
    "copy_waits": 200.0,
    "barriers": 20.0,
    "instructions": 1.0,
}
_OTHERS = {"own units": 1.5, "block start": 100.0, "launch": 3000.0, "sharpness": 3.0}
# Power when every SM does one of these in each cycle, relative to that of an instruction.
_ENERGIES = {
    "issue": {"lanes": 0.7, "varying": 0.3, "on_data": 0.4},
    "FP32": {"fp32": 0.6, "fp32_products": 0.6, "half": 1.2},
    "FP64": {"fp64": 2.0, "fp64_products": 2.0},
    "integer": {"integer": 0.5, "integer_products": 0.5},
    "special functions": {"special": 2.0},
    "tensor cores": {"tensor": 14.0},
    "L1 and shared memory": {
        "shared_passes": 0.5,
        "cache_passes": 0.8,
        "shared_words": 2.6,
        "cache_words": 2.6,
        "matrix_passes": 3.0,
        "shuffles": 3.0,
        "shared_atomic_passes": 2.0,
        "copied_words": 2.0,
    },
    "texture": {"texture_reads": 20.0},
    "atomics": {"atomic_requests": 6.0},
    "L2": {"loaded_sectors": 4.0, "store_sectors": 5.0},
    "DRAM": {"far_sectors": 10.0, "unplaced_sectors": 4.0, "lone_sectors": 2.0},
}
_ACTIVE = 0.8
_BY_LANES = ("FP32", "FP64", "integer")
_TRUST_IN_ROUND_FIGURES = 0.25
_STEP = 1e-6
_USABLE_SHARE_OF_L2 = 0.6


def _named(role: str, units: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    return {f"{role}: {unit}: {name}": figure for unit, figures in units.items() for name, figure in figures.items()}


_TIME_FIGURES = _named("cycles", {**_CYCLES, **_SHARED_CYCLES, "latency": _WAITS}) | _OTHERS
_POWER_FIGURES = _named("watts", _ENERGIES) | {"active": _ACTIVE}


@dataclass(frozen=True)
class Demands:
    """The static columns of a table."""

    work: dict[str, Floats]
    spread: Spread

    @classmethod
    def of(cls, table: Table, device: DeviceLimits) -> Self:
        work, spread = {name: table.at_least(DEMAND_PREFIX + name, 0) for name in DEMAND}, Spread.of(table, device)
        work["instructions"] = work["instructions"] + 1
        streamed = work["own_sectors"] + work["store_sectors"] + work["common_sectors"] / 4
        # The bytes that the launch moves, over those of L2, as far as the code shows them.
        footprint = streamed * SECTOR_BYTES * spread.blocks * spread.warps_per_block / device.l2_bytes
        is_open = work["in_open_loops"] > work["instructions"] / 2
        # A launch that is repeated finds what fits in L2 still there.
        missing = np.where(is_open, 1.0, np.clip(footprint / _USABLE_SHARE_OF_L2 - 1, 0, 1))
        unplaced = work["gathered_sectors"] + work["wrapped_sectors"]
        loaded = work["own_sectors"] + work["common_sectors"] + unplaced
        far_share = (missing * work["own_sectors"] + unplaced / 2) / np.where(loaded > 0, loaded, 1)
        derived = {
            "varying": (work["instructions"] - work["uniform"]).clip(1),
            "integer": (work["integer"] - work["uniform"] / 2).clip(0),
            "tensor": np.sum([work[name] for name in TENSOR], axis=0),
            "loaded_sectors": loaded,
            "far_loads": far_share * work["chain_loads"],
            "far_sectors": missing * (work["own_sectors"] + work["store_sectors"]),
            "placed_sectors": loaded - unplaced,
            "unplaced_sectors": unplaced,
            "is_short": 1.0 - is_open,
        }
        return cls(work | derived, spread)

    @property
    def busy_share(self) -> Floats:
        """Of the SMs, over the time of a launch."""
        waves = self.spread.warps_per_sm / self.spread.warps_per_block
        return self.spread.sm_share * waves / np.ceil(waves)

    def context(self) -> dict[str, Floats]:
        """What else may tell how the estimate errs."""
        work = self.work
        sectors = work["loaded_sectors"] + work["store_sectors"] + 1e-3 * work["instructions"]
        of_instructions = ("in_open_loops", "under_data", "on_data", "lanes", "barriers", "branches")
        of_sectors = ("common_sectors", "gathered_sectors", "wrapped_sectors", "store_sectors", "lone_sectors")
        return {
            **self.spread.context(),
            "instructions per thread": np.log(work["instructions"]),
            **{f"share {name.replace('_', ' ')}": work[name] / work["instructions"] for name in of_instructions},
            **{f"share of {name.replace('_', ' ')}": work[name] / sectors for name in of_sectors},
        }


@dataclass(frozen=True)
class Balance:
    figures: dict[str, float]
    base_w: float
    most_w: float

    @classmethod
    def fit(cls, demands: Demands, measured_w: Floats) -> Self:
        least_w, most_w = float(measured_w.min()), float(measured_w.max())
        unit_w = instruction_w(least_w, most_w)

        def figures(log_factors: Floats) -> tuple[dict[str, Any], Any]:
            base, scale, *factors = np.exp(log_factors)
            start = _TIME_FIGURES | {name: figure * scale * unit_w for name, figure in _POWER_FIGURES.items()}
            return {
                name: each * factor for (name, each), factor in zip(start.items(), factors, strict=True)
            }, base * least_w

        def errors(log_factors: Floats) -> Floats:
            """A row for each column of factors."""
            constants, base_w = figures(log_factors[:, :, None])
            misses = tempered_misses(np.minimum(base_w + _added_w(constants, demands)[0], most_w), measured_w)
            return np.hstack([misses, _TRUST_IN_ROUND_FIGURES * log_factors[2:].T])

        def slopes(log_factors: Floats) -> Floats:
            moved = errors(log_factors[:, None] + _STEP * np.eye(len(log_factors), len(log_factors) + 1, 1))
            return np.asarray((moved[1:] - moved[0]).T / _STEP)

        start = np.zeros(2 + len(_TIME_FIGURES) + len(_POWER_FIGURES))
        best = least_squares(lambda each: errors(each[:, None])[0], start, slopes, bounds=(-3, 3), ftol=1e-3).x
        constants, base_w = figures(best)
        return cls({name: float(figure) for name, figure in constants.items()}, float(base_w), most_w)

    def estimate(self, demands: Demands) -> tuple[Floats, dict[str, Floats]]:
        """Watts, and how it came to them: each unit's load, and its share of the most power."""
        added_w, loads, parts = _added_w(self.figures, demands)
        reasons = {f"load on {unit}": load for unit, load in loads.items()}
        reasons |= {f"power of {unit}": watts / self.most_w for unit, watts in parts.items()}
        return np.minimum(self.base_w + added_w, self.most_w), reasons


def _added_w(figures: Mapping[str, Any], demands: Demands) -> tuple[Floats, dict[str, Floats], dict[str, Floats]]:
    """The power above the base, the load on each unit, and its watts. Figures may be columns, to try many at once."""
    work, spread, share = demands.work, demands.spread, demands.busy_share

    def total(role: str, unit: str, names: Mapping[str, float]) -> Any:
        return sum(figures[f"{role}: {unit}: {name}"] * work[name] for name in names)

    busy = {unit: total("cycles", unit, names) for unit, names in _CYCLES.items()}
    own = figures["own units"] * sum(
        busy[unit] for unit in ("FP64", "special functions", "tensor cores", "L1 and shared memory")
    )
    busy |= {unit: share * total("cycles", unit, names) for unit, names in _SHARED_CYCLES.items()}
    busy["latency"] = (total("cycles", "latency", _WAITS) + own) / spread.resident_warps
    busy["starting blocks"] = figures["block start"] / spread.warps_per_block
    # Units overlap imperfectly, so one that is nearly as busy as the busiest adds to the time.
    sharpness = figures["sharpness"]
    per_warp = sum((cycles / work["instructions"]) ** sharpness for cycles in busy.values()) ** (1 / sharpness)
    # Only without open loops is the length of a launch known, and the weight of the gap between launches.
    per_warp = per_warp * work["instructions"] + work["is_short"] * figures["launch"] / spread.warps_per_sm

    lane_share = (work["lanes"] + 1) / work["instructions"]
    parts = {
        unit: total("watts", unit, names) * (share * lane_share if unit in _BY_LANES else share) / per_warp
        for unit, names in _ENERGIES.items()
    }
    loads = {unit: cycles / per_warp for unit, cycles in busy.items()}
    return share * figures["active"] + sum(parts.values()), loads, parts
