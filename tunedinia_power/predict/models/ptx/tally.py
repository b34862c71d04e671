"""Adding up what the warps of one block ask of each unit of the chip."""

from collections.abc import Mapping, Sequence

import numpy as np

from tunedinia_power.gpu.plan import ceil_div
from tunedinia_power.predict.models.ptx.accesses import (
    LINE_BYTES,
    SECTOR_BYTES,
    distinct,
    shared_passes,
    texel_addresses,
)
from tunedinia_power.predict.models.ptx.flow import Instruction
from tunedinia_power.predict.models.ptx.lanes import WARP, Lanes, Mask, Threads, Words, split
from tunedinia_power.predict.models.ptx.program import Program, access_bytes, fused

_PIPES = ("fp32", "fp64", "integer", "special", "tensor", "shuffles", "texture_reads", "barriers", "branches")
WORK = (
    *("instructions", "lanes", "in_open_loops", *_PIPES, "fp64_products"),
    *("shared_passes", "shared_words", "cache_passes", "cache_words"),
    *("load_sectors", "store_sectors", "atomic_sectors", "lone_sectors", "chain_cycles", "chain_loads"),
)
"""Counts for a warp. `lanes` weighs instructions by their share of active threads, and an open loop has a bound that is
not known. A pass is one turn of shared memory or L1, and `words` are in whole warps. Sectors have 32 bytes and count
once for the block; a lone one lacks its neighbour. The chain is the instructions that wait for each other."""

_SECTORS = {
    "global_loads": "load_sectors",
    "texture_reads": "load_sectors",
    "global_stores": "store_sectors",
    "global_atomics": "atomic_sectors",
}
# Round figures, which only decide which path through the code is the longest.
_LATENCY_CYCLES = {"fp32": 4, "integer": 4, "fp64": 8, "special": 20, "tensor": 30, "branches": 10}
_LATENCY_CYCLES |= dict.fromkeys(("shuffles", "shared_accesses", "constant_loads", "local_accesses", "barriers"), 25)
_LOAD_CYCLES = 300


class Tally:
    def __init__(self, program: Program, lanes: Lanes) -> None:
        self._program, self._lanes = program, lanes
        self._warps = lanes.present.size // WARP
        self._totals = dict.fromkeys(WORK, 0.0)
        self._touched: dict[str, set[int]] = {name: set() for name in _SECTORS.values()}
        self._chain = Chain()

    def per_warp(self) -> dict[str, float]:
        return {name: max(0.0, total / self._warps) for name, total in self._totals.items()}

    def add_block(
        self, instructions: Sequence[Instruction], threads: Threads, weight: float, *, open_loop: bool
    ) -> None:
        """Executes the instructions, too."""
        warps = int(threads.mask.reshape(-1, WARP).any(axis=1).sum())
        counted = set(map(id, fused(instructions)))
        sums = dict.fromkeys(WORK, 0.0)
        for instruction in instructions:
            amounts = self._amounts(instruction) if id(instruction) in counted else {}
            guard = self._lanes.guard(instruction)
            active = threads.mask if guard is None else threads.mask & guard
            issued = sum(amount for kind, amount in amounts.items() if not kind.endswith("bytes"))
            sums["instructions"] += warps * issued
            sums["lanes"] += np.count_nonzero(active) / WARP * issued
            for kind in amounts.keys() & _PIPES:
                sums[kind] += warps * amounts[kind]
            if instruction.opcode not in ("add", "sub"):
                sums["fp64_products"] += warps * amounts.get("fp64", 0)
            new_data = False
            if active.any() and instruction.opcode != "call":
                for name, amount in self._traffic(instruction, amounts, active).items():
                    sums[name] += amount
                    new_data |= name == "load_sectors" and amount > 0
            self._chain.extend(instruction, amounts, waits_for_memory=new_data)
            self._lanes.execute(instruction, threads)
        sums["in_open_loops"] = sums["instructions"] * open_loop
        # A block holds its place until its slowest warp ends, so every warp is charged the wait.
        sums["chain_cycles"], sums["chain_loads"] = (self._warps * part for part in self._chain.end_block())
        for name, amount in sums.items():
            self._totals[name] += weight * amount

    def _amounts(self, instruction: Instruction) -> dict[str, float]:
        # The `ptx_` columns count this conversion as a special function, and models of format 1 rely on that.
        if instruction.opcode == "cvt" and instruction.parts[-2:] in (("f32", "u32"), ("f32", "s32")):
            return {"integer": 1}
        return dict(self._program.amounts(instruction))

    def _traffic(self, instruction: Instruction, amounts: Mapping[str, float], active: Mask) -> dict[str, float]:
        is_shared = "shared_accesses" in amounts or "shared_atomics" in amounts
        name = next((name for kind, name in _SECTORS.items() if kind in amounts), None)
        place = 0 if instruction.opcode in ("st", "red") else 1
        if not (is_shared or name) or len(instruction.groups) <= place:
            return {}
        words = instruction.groups[place]
        if "texture_reads" in amounts:
            return self._sectors("load_sectors", texel_addresses(self._lanes, words)[active])
        addresses, warp = self._lanes.address(words)[active], np.flatnonzero(active) // WARP
        width = ceil_div(access_bytes(instruction.parts), 4)
        owners, elements = distinct(warp, addresses // (4 * width))
        moved = elements.size * width / WARP
        if name:
            passes = distinct(warp, addresses // LINE_BYTES)[0].size
            return {"cache_passes": passes, "cache_words": moved, **self._sectors(name, addresses)}
        return {"shared_passes": shared_passes(owners, elements, width), "shared_words": moved}

    def _sectors(self, name: str, addresses: Words) -> dict[str, float]:
        sectors, touched = set(np.unique(addresses // SECTOR_BYTES).tolist()), self._touched[name]
        if name == "atomic_sectors":  # No cache of the SM holds these.
            touched = set()
        sectors -= touched
        touched |= sectors
        return {name: len(sectors), "lone_sectors": sum(sector ^ 1 not in touched for sector in sectors)}


class Chain:
    """When instructions can start, if the compiler orders each block at will. A time is its cycles and its loads."""

    def __init__(self) -> None:
        self._ready: dict[str, tuple[float, float]] = {}
        self._reported = self._floor = self._last_start = (0.0, 0.0)

    def extend(self, instruction: Instruction, amounts: Mapping[str, float], *, waits_for_memory: bool) -> None:
        results, sources = split(instruction)
        # Exact division and roots hide a branch to their slow path.
        in_order = bool(amounts.keys() & {"barriers", "branches"}) or (
            "special" in amounts and sum(amounts.values()) > 1
        )
        inputs = filter(None, map(self._ready.get, (*sources, instruction.guard)))
        cycles, loads = start = max((self._last_start if in_order else self._floor, *inputs))
        own = sum(amount * _LATENCY_CYCLES.get(kind, 0) for kind, amount in amounts.items())
        if waits_for_memory:
            done = cycles + _LOAD_CYCLES, loads + 1
        else:
            done = cycles + own + _LATENCY_CYCLES["shared_accesses"] * ("global_loads" in amounts), loads
        self._ready |= dict.fromkeys(results, done)
        self._last_start = max(self._last_start, done if in_order else start)
        if in_order:
            self._floor = done

    def end_block(self) -> tuple[float, float]:
        """What the block added: cycles other than those of loads, and loads."""
        before, self._reported = self._reported, self._last_start
        self._floor = self._last_start
        loads = self._reported[1] - before[1]
        return self._reported[0] - before[0] - _LOAD_CYCLES * loads, loads
