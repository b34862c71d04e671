"""What a mean warp of a launch asks of each unit of the chip, from following a few neighbouring blocks.

`tally` and `warps` do the same more coarsely. They stay as they are, since the models of formats 2 to 4 read them.
"""

import math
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
from tunedinia_power.predict.models.ptx.flow import Flow, Instruction, Loop
from tunedinia_power.predict.models.ptx.lanes import WARP, Mask, Threads, Words, split
from tunedinia_power.predict.models.ptx.operations import ARITHMETIC, TENSOR, demand_of, fragment_of
from tunedinia_power.predict.models.ptx.origins import DATA, FLOAT, THREAD, Neighbours
from tunedinia_power.predict.models.ptx.program import Program, access_bytes, fused
from tunedinia_power.predict.models.ptx.tally import Chain
from tunedinia_power.predict.models.ptx.traffic import TRAFFIC, Traffic
from tunedinia_power.predict.models.ptx.warps import Assumptions, Walk

_COUNTED = (*ARITHMETIC, *TENSOR, "matrix_passes", "shuffles", "texture_reads", "barriers", "branches", "copy_waits")
DEMAND = (
    *("instructions", "lanes", "in_open_loops", "under_data", "on_data", "uniform", *_COUNTED),
    *("shared_passes", "shared_words", "shared_atomic_passes", "cache_passes", "cache_words", "copied_words"),
    *(*TRAFFIC, "chain_cycles", "chain_loads"),
)
"""As in `tally.WORK`. Instructions are `under_data` if data decides whether they run. Arithmetic is `on_data`, which
flips more bits than that on indices, or `uniform` in a warp. Words are `copied` if they bypass the registers."""

# The fewer threads a launch has, the more of its work is left to their loops.
_TURNS_OF_A_GRID, _MOST_OUTER_TURNS, _INNER_TURNS = 2**27, 4096, 6
_MOST_FOLLOWED_INSTRUCTIONS = 6000
_SAMPLED_TURNS = 4
_MOST_BULK_BYTES = 2**16
_POLLS = {"try_wait", "test_wait", "nanosleep", "acquire", "cas"}
_LONGEST_WAIT = 24
"""Instructions in a loop that only waits."""


def warp_demand(program: Program, kernel: str, grid: tuple[int, ...], block: tuple[int, ...]) -> dict[str, float]:
    """An amount for each of `DEMAND`."""
    flow = program.flow(kernel)
    lanes = Neighbours(grid, block, flow)
    meter = _Meter(program, flow, lanes)
    outer_turns = float(np.clip(_TURNS_OF_A_GRID / math.prod((*grid, *block)), _INNER_TURNS, _MOST_OUTER_TURNS))
    _SamplingWalk(flow, lanes, meter, Assumptions(outer_turns, _INNER_TURNS, _MOST_FOLLOWED_INSTRUCTIONS)).run()
    return meter.per_warp()


class _SamplingWalk(Walk):
    def _run_rest(self, numbers: Sequence[int], loop: Loop, turns: float, weight: float, *, open_loop: bool) -> None:
        """Several turns stand for the rest, since a thread may stay in one sector for a few."""
        code = [instruction for number in numbers for instruction in self._flow.blocks[number].instructions]
        if len(code) <= _LONGEST_WAIT and any(_POLLS.intersection(instruction.parts) for instruction in code):
            return
        for left in range(_SAMPLED_TURNS, 0, -1):
            share = turns / left if self._instructions_left > 0 and turns >= left else turns
            if share and numbers[0] in self._waiting:
                super()._run_rest(numbers, loop, share, weight, open_loop=open_loop)
            turns -= share


class _Meter:
    def __init__(self, program: Program, flow: Flow, lanes: Neighbours) -> None:
        self._program, self._flow, self._lanes = program, flow, lanes
        self._warps = lanes.present.size // WARP
        self._totals = dict.fromkeys(DEMAND, 0.0)
        self._traffic, self._chain = Traffic(), Chain()
        self._read = {word for block in flow.blocks for each in block.instructions for word in split(each)[1]}
        self._expected_bytes = 0

    def per_warp(self) -> dict[str, float]:
        return {name: max(0.0, total / self._warps) for name, total in (self._totals | self._traffic.totals()).items()}

    def add_block(
        self, instructions: Sequence[Instruction], threads: Threads, weight: float, *, open_loop: bool
    ) -> None:
        """Executes the instructions, too."""
        lanes, totals = self._lanes, self._totals
        warps = weight * int(threads.mask.reshape(-1, WARP).any(axis=1).sum())
        counted, before = set(map(id, fused(instructions))), totals["instructions"]
        for instruction in instructions:
            amounts = self._amounts(instruction) if id(instruction) in counted else {}
            guard = lanes.guard(instruction) if instruction.guard else None
            active = threads.mask if guard is None else threads.mask & guard
            issued, new_data = amounts.get("issued", 0), False
            if issued:
                busy = weight * np.count_nonzero(active) / WARP
                totals["instructions"] += warps * issued
                totals["lanes"] += busy * issued
                for kind in amounts.keys() & _COUNTED:
                    totals[kind] += warps * amounts[kind]
                if not amounts.keys().isdisjoint(ARITHMETIC):
                    origin = lanes.origin(instruction.operands[1:])
                    totals["on_data"] += busy * issued * bool(origin & (DATA | FLOAT))
                    totals["uniform"] += warps * issued * (not origin)
                elif busy:
                    new_data = self._access(instruction, amounts, active, weight)
            self._chain.extend(instruction, _for_the_chain(amounts), waits_for_memory=new_data)
            lanes.execute(instruction, threads)
        added = totals["instructions"] - before
        guards = tuple(self._flow.blocks[number].instructions[-1].guard for number, _ in threads.guesses)
        totals["in_open_loops"] += added * open_loop
        totals["under_data"] += added * bool(lanes.origin(guards) & (DATA | FLOAT))
        # A block holds its place until its slowest warp ends, so every warp is charged the wait.
        for name, amount in zip(("chain_cycles", "chain_loads"), self._chain.end_block(), strict=True):
            totals[name] += weight * self._warps * amount

    def _amounts(self, instruction: Instruction) -> Mapping[str, float]:
        if instruction.opcode != "call":
            return demand_of(instruction.parts)
        amounts = {kind: amount for kind, amount in self._program.amounts(instruction) if "bytes" not in kind}
        return amounts | {"issued": sum(amounts.values()), "integer": amounts.get("integer", 0)}

    def _access(self, instruction: Instruction, amounts: Mapping[str, float], active: Mask, weight: float) -> bool:
        """Whether a result has to come from beyond the SM."""
        parts, groups, lanes = instruction.parts, instruction.groups, self._lanes
        place = 0 if parts[0] in ("st", "red") or "store" in parts else 1
        if len(groups) <= place:
            return False
        if "expect_tx" in parts:
            self._expected_bytes = self._byte_count(groups[-1], active)
        elif "bulk" in parts:
            self._copy_bulk(instruction, active, weight)
        elif parts[0] == "wgmma":
            # The first matrix is read from shared memory too, unless it is given as registers.
            self._totals["matrix_passes"] += weight * active.sum() / WARP * 4 * (len(groups[1]) == 1)
        elif parts[0] == "wmma" and "mma" not in parts and "shared" not in parts:
            rows, row_bytes = fragment_of(parts)
            pitch = lanes.address(groups[-1]) * max(1, access_bytes(parts) % 16) if len(groups) > 2 else row_bytes
            lane, across = np.arange(active.size) % WARP, max(1, WARP // max(1, rows))
            addresses = lanes.address(groups[place]) + lane // across * pitch + lane % across * (row_bytes // across)
            return self._move(addresses, 0, active, 0, weight, stores=place == 0)
        elif "texture_reads" in amounts:
            texels, origin = texel_addresses(lanes, groups[1]), lanes.origin(groups[1][1:])
            return self._traffic.move(lanes.block_of_thread[active], texels[active], origin, weight, stores=False)
        elif "shared_accesses" in amounts or "shared_atomics" in amounts:
            self._use_shared(lanes.address(groups[place]), active, parts, weight)
        elif "global_atomics" in amounts:
            addresses, warps = lanes.address(groups[place])[active], np.flatnonzero(active) // WARP
            combined = not lanes.origin(groups[place]) & THREAD and "f" not in parts[-1]
            self._traffic.update(lanes.block_of_thread[active], warps, addresses, weight, combined=combined)
            return parts[0] == "atom" and not self._read.isdisjoint(groups[0])
        elif "global_loads" in amounts or "global_stores" in amounts:
            copies = parts[0] == "cp"
            size = self._byte_count(groups[2], active) if copies and len(groups) > 2 else access_bytes(parts)
            self._totals["copied_words"] += weight * copies * size * active.sum() / LINE_BYTES
            addresses, origin = lanes.address(groups[place]), lanes.origin(groups[place])
            return self._move(addresses, origin, active, size * (not copies), weight, stores=place == 0) and not copies
        elif "local_accesses" in amounts:
            for name in ("cache_passes", "cache_words"):
                self._totals[name] += weight * access_bytes(parts) * active.sum() / LINE_BYTES
        return False

    def _move(self, addresses: Words, origin: int, active: Mask, size: int, weight: float, *, stores: bool) -> bool:
        addresses, warps = addresses[active], np.flatnonzero(active) // WARP
        self._totals["cache_passes"] += weight * distinct(warps, addresses // LINE_BYTES)[0].size
        if size:
            self._totals["cache_words"] += weight * distinct(warps, addresses // size)[0].size * size / LINE_BYTES
        blocks = self._lanes.block_of_thread[active]
        return self._traffic.move(blocks, addresses, origin, weight, stores=stores) and not stores

    def _use_shared(self, addresses: Words, active: Mask, parts: tuple[str, ...], weight: float) -> None:
        width, is_atomic = ceil_div(access_bytes(parts), 4), parts[0] in ("atom", "red")
        warps, elements = np.flatnonzero(active) // WARP, addresses[active] // (4 * width)
        if not is_atomic:  # Lanes that read one word get it together.
            warps, elements = distinct(warps, elements)
        passes = shared_passes(warps, elements, width)
        self._totals["shared_atomic_passes" if is_atomic else "shared_passes"] += weight * passes
        self._totals["shared_words"] += weight * elements.size * width / WARP

    def _copy_bulk(self, instruction: Instruction, active: Mask, weight: float) -> None:
        parts, groups, lanes = instruction.parts, instruction.groups, self._lanes
        if "shared" not in parts or "global" not in parts or ("tensor" not in parts and len(groups) < 3):
            return
        stores = parts.index("global") < parts.index("shared")
        words = groups[0 if stores else 1]
        # One thread of a block issues it, even where the code does not show which.
        blocks, first = np.unique(lanes.block_of_thread[active], return_index=True)
        if "tensor" in parts:
            # Its size is in a descriptor, but the barrier was told what to expect. Its coordinates name the tile.
            size, self._expected_bytes = self._expected_bytes, 0
            places = (lanes.address((word,)) << 11 * axis for axis, word in enumerate(words))
            starts = sum(places, np.zeros(active.shape, np.int64)) * _MOST_BULK_BYTES
        else:
            size, starts = self._byte_count(groups[2], active), lanes.address(words)
        offsets = np.arange(0, size, SECTOR_BYTES)
        addresses = (starts[active][first, None] + offsets).ravel()
        self._traffic.move(blocks.repeat(len(offsets)), addresses, lanes.origin(words), weight, stores=stores)
        self._totals["copied_words"] += weight * len(blocks) * size / LINE_BYTES

    def _byte_count(self, words: tuple[str, ...], active: Mask) -> int:
        return int(self._lanes.address(words)[active][0].clip(0, _MOST_BULK_BYTES))


def _for_the_chain(amounts: Mapping[str, float]) -> dict[str, float]:
    """Under the names whose latencies it knows."""
    names = {"half": "fp32", "mma": "tensor", "mma_fp64": "tensor", "copy_waits": "barriers"}
    own = ("issued", "wgmma", "matrix_passes")
    known = {
        names.get(kind, kind): each for kind, each in amounts.items() if kind not in own and "_products" not in kind
    }
    return known | {"shared_accesses": 1} if amounts.keys() == {"issued", "matrix_passes"} else known
