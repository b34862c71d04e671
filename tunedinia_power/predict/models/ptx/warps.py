"""What a mean warp of a launch does: the code is followed with all the threads of one block."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from tunedinia_power.predict.models.ptx.flow import ENDS, Flow, Instruction, Loop
from tunedinia_power.predict.models.ptx.lanes import Lanes, Threads
from tunedinia_power.predict.models.ptx.program import Program
from tunedinia_power.predict.models.ptx.tally import Tally

_MOST_FOLLOWED_TURNS = 64


class Assumptions(NamedTuple):
    outer_turns: float = 128
    """Of a loop whose bound is an argument or data. The outermost is taken to be the kernel's main work."""
    inner_turns: float = 16
    most_instructions: int = 20_000
    """That are followed one by one."""


def warp_work(program: Program, kernel: str, grid: tuple[int, ...], block: tuple[int, ...]) -> dict[str, float]:
    """An amount for each of `tally.WORK`. A branch that the thread's place does not decide goes both ways."""
    lanes = Lanes(grid, block)
    tally = Tally(program, lanes)
    Walk(program.flow(kernel), lanes, tally, Assumptions()).run()
    return tally.per_warp()


class Counting(Protocol):
    def add_block(
        self, instructions: Sequence[Instruction], threads: Threads, weight: float, *, open_loop: bool
    ) -> None: ...


class Walk:
    def __init__(self, flow: Flow, lanes: Lanes, tally: Counting, assumed: Assumptions) -> None:
        self._flow, self._lanes, self._tally, self._assumed = flow, lanes, tally, assumed
        self._loops = flow.loops()
        self._waiting = {0: Threads(lanes.present)}
        self._instructions_left = assumed.most_instructions

    def run(self) -> None:
        self._run_blocks(self._flow.in_order(), 1.0, open_loop=False)

    def _run_blocks(self, numbers: Sequence[int], weight: float, *, open_loop: bool, entry: int | None = None) -> None:
        for number in numbers:
            if number not in self._waiting:
                continue
            if number in self._loops and number != entry:
                inside = [each for each in numbers if each in self._loops[number].members and each != number]
                self._run_loop([number, *inside], weight, open_loop=open_loop)
            else:
                self._run_block(number, weight, open_loop=open_loop)

    def _run_loop(self, numbers: Sequence[int], weight: float, *, open_loop: bool) -> None:
        """Turn by turn while its end is certain. After that, one more turn stands for all the rest."""
        entry, loop = numbers[0], self._loops[numbers[0]]
        entered = self._waiting[entry]
        for done in itertools.count():
            if entry not in self._waiting:
                return
            certain = self._waiting[entry].guesses <= entered.guesses
            if not certain or done == _MOST_FOLLOWED_TURNS or self._instructions_left < 0:
                break
            self._run_blocks(numbers, weight, open_loop=open_loop, entry=entry)
        turns = loop.turns or (self._assumed.inner_turns if open_loop else self._assumed.outer_turns)
        self._run_rest(numbers, loop, max(1, turns - done), weight, open_loop=open_loop)
        self._waiting.pop(entry, None)
        for target in {target for number in numbers for target in self._flow.successors(number)} - loop.members:
            self._send(target, entered)

    def _run_rest(self, numbers: Sequence[int], loop: Loop, turns: float, weight: float, *, open_loop: bool) -> None:
        self._run_blocks(numbers, weight * turns, open_loop=open_loop or not loop.turns, entry=numbers[0])

    def _run_block(self, number: int, weight: float, *, open_loop: bool) -> None:
        threads, instructions = self._waiting.pop(number), self._flow.blocks[number].instructions
        self._instructions_left -= 1 + len(instructions)
        self._tally.add_block(instructions, threads, weight, open_loop=open_loop)
        last = instructions[-1] if instructions else None
        if not (last and last.guard and last.opcode in ENDS):
            for target in self._flow.successors(number):
                self._send(target, threads)
        elif (taken := self._lanes.guard(last)) is None:
            for target in self._flow.successors(number):
                self._send(target, Threads(threads.mask, threads.guesses | {(number, target)}))
        else:
            if number in self._flow.jumps:
                self._send(self._flow.jumps[number], Threads(threads.mask & taken, threads.guesses))
            if number in self._flow.falls:
                self._send(number + 1, Threads(threads.mask & ~taken, threads.guesses))

    def _send(self, target: int, threads: Threads) -> None:
        if threads.mask.any():
            self._waiting[target] = self._waiting.get(target, threads) | threads
