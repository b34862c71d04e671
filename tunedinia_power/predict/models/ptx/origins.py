"""The registers of a few neighbouring blocks at once, and what each value was made from."""

import itertools
import math
import re
import struct
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tunedinia_power.gpu.plan import xyz
from tunedinia_power.predict.models.ptx.flow import Flow, Instruction
from tunedinia_power.predict.models.ptx.lanes import Lanes, Threads, Value, Words, split

THREAD, DATA, FLOAT, WRAPPED = 1, 2, 4, 8
"""Flags. A value is wrapped by a mask that is an argument, so it may span a small table or a large array."""

_LARGEST_SIZE = 45 * 1024
"""Stands for integer arguments. It is a round width of a matrix, and its square is still an int."""
_WIDE_MASK, _MOST_LEFT_OVER = 2**26 - 1, 7
_READS = frozenset({"ld", "ldu", "tex", "tld4", "suld", "atom", "ldmatrix", "mma", "wmma", "wgmma"})
_FLOAT_LITERAL = re.compile(r"0f[\da-f]{8}|0d[\da-f]{16}", re.IGNORECASE)
_WORD = 0xFFFFFFFF
_OPERATIONS: dict[tuple[str, ...], Callable[..., Any]] = {
    ("bfe", "u32"): lambda value, first, bits: (value & _WORD) >> (first & 31) & (1 << (bits & 63)) - 1,
    ("bfe", "s32"): lambda value, first, bits: value << (64 - first - bits & 63) >> (64 - bits & 63),
    ("mul", "hi", "u32"): lambda one, other: ((one & _WORD) * (other & _WORD)) >> 32 & _WORD,
    ("mul", "hi", "s32"): lambda one, other: one * other >> 32,
    ("mul", "wide", "u32"): lambda one, other: (one & _WORD) * (other & _WORD),
}


class Neighbours(Lanes):
    """Two blocks side by side in the middle of the grid, and the two in the next row. They stand for all blocks."""

    def __init__(self, grid: tuple[int, ...], block: tuple[int, ...], flow: Flow) -> None:
        super().__init__(grid, block)
        places, self._size = _places(xyz(grid), math.prod(block))
        self.block_of_thread: Words = np.arange(len(places)).repeat(self.present.size)
        self.present = np.tile(self.present, len(places))
        self._origins = dict.fromkeys(("%laneid", "%tid.x", "%tid.y", "%tid.z"), THREAD)
        for name in self._origins:
            self._values[name] = Value(np.tile(self._values[name].words, len(places)), exact=True)
        for axis, place in zip("xyz", places.T, strict=True):
            self._values[f"%ctaid.{axis}"] = Value(place[self.block_of_thread], exact=True)
        # That a loop goes on is a guess, but it casts no doubt on what the next turn computes.
        self._going_on = {
            (number, target)
            for loop in flow.loops().values()
            for number in loop.members
            for target in loop.members.intersection(flow.successors(number))
            if not loop.members.issuperset(flow.successors(number))
        }
        self._loop_tests = {flow.blocks[number].instructions[-1].guard for number, _ in self._going_on}

    def origin(self, words: tuple[str, ...]) -> int:
        """The flags that any of them has."""
        flags = 0
        for word in words:
            flags |= self._origins.get(word, 0)
        return flags

    def execute(self, instruction: Instruction, threads: Threads) -> None:
        (results, sources), parts = split(instruction), instruction.parts
        if not results or not _writes_a_register(instruction):
            return
        origin, threads = self.origin(sources), Threads(threads.mask, threads.guesses - self._going_on)
        if parts[0] in _READS and "param" not in parts:
            origin = DATA | origin & THREAD
        elif parts[0] not in ("mov", "ld") and parts[-1].startswith(("f", "bf")):
            origin |= FLOAT
        known = self._known(instruction, sources) if len(results) == 1 else None
        if known:
            # As a move, so that idle lanes keep what they held.
            self._values["<known>"], origin = known[0], origin | known[1]
            instruction = replace(instruction, parts=("mov", "b64"), groups=(results, ("<known>",)))
        super().execute(instruction, threads)
        if parts[0] == "ld" and parts[-1] in ("u8", "s8"):
            self._values |= {name: Value(self._read(name).words & 0xFF) for name in results}
        self._origins |= dict.fromkeys(results, origin)

    def _known(self, instruction: Instruction, sources: tuple[str, ...]) -> tuple[Value, int] | None:
        """The result and its further flags, where more can be said than `Lanes` does."""
        parts, inputs = instruction.parts, [self._read(word) for word in sources]
        if parts[:2] == ("ld", "param") and parts[-1] in ("u32", "s32", "b32"):
            return Value(np.array([self._size])), 0
        if parts[0] == "shfl" and inputs and not self.origin(sources) & (DATA | FLOAT):
            # Compilers pass the number of a warp through a shuffle, to show that its lanes agree.
            return inputs[0], 0
        if parts[0] in ("mul", "fma") and self.origin(sources[:2]) & DATA and (bins := _bins(sources[:2])):
            return Value(np.asarray(sum(each.words for each in inputs)) % bins), 0
        if parts in _OPERATIONS and len(inputs) == 2 + (parts[0] == "bfe"):
            words = _OPERATIONS[parts](*(each.words for each in inputs))
            return Value(words, all(each.exact for each in inputs)), 0
        if len(inputs) != 2 or parts[-1][0] not in "bsu":
            return None
        for (word, value), (other_word, other) in itertools.permutations(zip(sources, inputs, strict=True)):
            if parts[0] == "and" and other_word.isdigit() and not value.exact and not self.origin((word,)) & DATA:
                if other.words[0] <= _MOST_LEFT_OVER:  # The turns that an unrolled loop leaves over: any size will do.
                    return Value(value.words & other.words, exact=True), 0
                if self._is_size(word) and other.words[0] & other.words[0] + 1 == 0:
                    return Value(other.words), 0
            elif self._is_size(word) and other.words.size > 1:
                if parts[0] == "and":
                    return Value(other.words & _WIDE_MASK), WRAPPED
                if parts[0] == "min":  # Most threads lie within the bounds.
                    return Value(other.words), 0
                if parts[0] == "setp" and parts[1] in ("lt", "le", "gt", "ge"):
                    within = np.array([int((word == sources[1]) == (parts[1][0] == "l"))])
                    is_of_place = other.exact and instruction.operands[0] not in self._loop_tests
                    return Value(within, exact=is_of_place), 0
        return None

    def _is_size(self, word: str) -> bool:
        """Whether it was made of arguments alone, and is about as large as one or larger."""
        value = self._read(word)
        return (
            not value.exact and value.words.size == 1 and not self.origin((word,)) and value.words[0] > self._size / 2
        )


def _bins(factors: tuple[str, ...]) -> int:
    """How many values an index takes that is data times a large constant, as in a histogram. 0 for other products."""
    for word in factors:
        if _FLOAT_LITERAL.fullmatch(word):
            (scale,) = struct.unpack(">" + word[1].lower(), bytes.fromhex(word[2:]))
            # Data is taken to lie between -1 and 1.
            return round(2 * abs(scale)) if 1 < abs(scale) < _WIDE_MASK else 0
    return 0


def _writes_a_register(instruction: Instruction) -> bool:
    parts = instruction.parts
    return not (parts[0] == "stmatrix" or {"store", "init", "inval"} & {*parts} or instruction.operands[0].isdigit())


def _places(grid: tuple[int, int, int], threads: int) -> tuple[Words, int]:
    """The blocks, and a width by which those of a one-dimensional grid are a row apart."""
    middle, axes, size = np.array(grid) // 2, np.eye(3, dtype=np.int64)[np.array(grid) > 1], _LARGEST_SIZE
    steps = list(axes[:2])
    if len(axes) == 1:
        blocks_in_a_row = max(2, min(max(grid) // 4, _LARGEST_SIZE // threads))
        steps, size = [axes[0], axes[0] * blocks_in_a_row], max(blocks_in_a_row * threads, 1024)
    corners = [middle - sum(taken) for count in range(3) for taken in itertools.combinations(steps, count)]
    return np.array([corner for corner in corners if (corner >= 0).all()]), size
