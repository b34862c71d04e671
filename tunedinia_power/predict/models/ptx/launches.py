"""The columns that describe a launch before it has run. Collection and prediction both take them from here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tunedinia_power.gpu.compiler import KernelResources
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.occupancy import resident_blocks
from tunedinia_power.gpu.plan import Launch
from tunedinia_power.predict.models.ptx.demand import warp_demand
from tunedinia_power.predict.models.ptx.lanes import WARP
from tunedinia_power.predict.models.ptx.program import Program
from tunedinia_power.predict.models.ptx.warps import warp_work
from tunedinia_power.predict.models.tables.table import Floats, Table

WARP_PREFIX, DEMAND_PREFIX = "ptx_warp_", "ptx_demand_"


def launch_columns(
    launch: Launch, mix: Mapping[str, float], resources: KernelResources, device: DeviceLimits
) -> dict[str, float]:
    return {
        "blocks": math.prod(launch.grid),
        "threads_per_block": launch.threads_per_block,
        "registers": resources.registers,
        "shared_bytes": resources.static_shared_bytes + launch.shared_bytes,
        "blocks_per_sm": resident_blocks(launch, resources, device),
        **{f"ptx_{kind}": count for kind, count in mix.items()},
    }


def all_columns(launch: Launch, program: Program, resources: KernelResources, device: DeviceLimits) -> dict[str, float]:
    """Those of `launch_columns`, and what a warp does, which takes a moment to follow."""
    work = warp_work(program, launch.kernel, launch.grid, launch.block)
    plain = launch_columns(launch, program.mix(launch.kernel), resources, device)
    demand = warp_demand(program, launch.kernel, launch.grid, launch.block)
    prefixed = ((WARP_PREFIX, work), (DEMAND_PREFIX, demand))
    return plain | {prefix + name: amount for prefix, amounts in prefixed for name, amount in amounts.items()}


@dataclass(frozen=True)
class Spread:
    """How the launches of a table lie on the SMs. What is per SM is of one that has work."""

    blocks: Floats
    threads_per_block: Floats
    warps_per_block: Floats
    sm_share: Floats
    warps_per_sm: Floats
    resident_warps: Floats

    @classmethod
    def of(cls, table: Table, device: DeviceLimits) -> Self:
        blocks, threads = table.at_least("blocks", 1), table.at_least("threads_per_block", 1)
        warps, waves = np.ceil(threads / WARP), blocks / device.sm_count
        blocks_per_sm = np.maximum(1, waves)
        resident = np.minimum(blocks_per_sm, table.at_least("blocks_per_sm", 1))
        return cls(blocks, threads, warps, np.minimum(1, waves), blocks_per_sm * warps, resident * warps)

    def context(self) -> dict[str, Floats]:
        """As inputs of the trees that mend a first estimate."""
        return {
            "share of SMs": self.sm_share,
            "resident warps": np.log(self.resident_warps),
            "warps": np.log(self.blocks * self.warps_per_block),
            "warps per block": np.log(self.warps_per_block),
        }
