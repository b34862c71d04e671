"""What each thread of one block holds in its registers, as far as that follows from the launch shape.

Arguments and memory are unknown. They get stand-ins that keep the pattern: threads that compute or load the same thing
hold the same value, and others hold scattered ones. That is enough to see how a warp's addresses lie.
"""

import functools
import math
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.gpu.plan import round_up, xyz
from tunedinia_power.predict.models.ptx.flow import Instruction

WARP = 32
Words = NDArray[np.int64]
Mask = NDArray[np.bool_]
Guesses = frozenset[tuple[int, int]]
"""Jumps, from block to block, that were followed although their condition is unknown."""

# Large and round, as widths, pitches and counts tend to be.
_INTEGER_ARGUMENT = 2**20
_WITHOUT_RESULT = frozenset({"st", "red", "bra", "brx", "ret", "exit", "bar", "barrier", "call", "cp", "prefetch"})
_SMOOTH = frozenset({"mov", "cvt", "add", "sub", "mul", "fma", "neg"})
_INTEGER_TYPE = re.compile(r"[bsu](16|32|64)|pred")
_COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "lo": np.less,
    "ls": np.less_equal,
    "hi": np.greater,
    "hs": np.greater_equal,
}
_OPERATIONS: dict[tuple[str, int], Callable[..., Any]] = {
    **{(opcode, 1): lambda value: value for opcode in ("mov", "cvt", "cvta")},
    ("neg", 1): np.negative,
    ("abs", 1): np.abs,
    ("not", 1): np.invert,
    ("add", 2): np.add,
    ("sub", 2): np.subtract,
    ("mul", 2): np.multiply,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
    ("and", 2): np.bitwise_and,
    ("or", 2): np.bitwise_or,
    ("xor", 2): np.bitwise_xor,
    ("shl", 2): lambda value, bits: value << (bits & 63),
    ("shr", 2): lambda value, bits: value >> (bits & 63),
    ("div", 2): lambda value, divisor: value // np.maximum(divisor, 1),
    ("rem", 2): lambda value, divisor: value % np.maximum(divisor, 1),
    ("mad", 3): lambda first, second, addend: first * second + addend,
    ("selp", 3): lambda first, second, which: np.where(which & 1, first, second),
}


@dataclass(frozen=True, slots=True)
class Value:
    words: Words
    """One for each thread, or one for all."""
    exact: bool = False
    """It is no stand-in, and is the same in every block."""
    guesses: Guesses = frozenset()
    """Those under which it was written."""


@dataclass(frozen=True, slots=True)
class Threads:
    """Those that may have come to a place in the code."""

    mask: Mask
    guesses: Guesses = frozenset()

    def __or__(self, other: "Threads") -> "Threads":
        return Threads(self.mask | other.mask, self.guesses & other.guesses)


def split(instruction: Instruction) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The registers that it writes, and the words that it reads."""
    if instruction.opcode in _WITHOUT_RESULT or not instruction.groups:
        return (), instruction.operands
    return instruction.groups[0], instruction.operands[len(instruction.groups[0]) :]


class Lanes:
    def __init__(self, grid: tuple[int, ...], block: tuple[int, ...]) -> None:
        threads = np.arange(round_up(math.prod(block), WARP))
        self.present: Mask = threads < math.prod(block)
        x, y, _ = xyz(block)
        places = threads % x, threads // x % y, threads // (x * y)
        self._values = {"%laneid": Value(threads % WARP, exact=True)}
        for axis, place, width, blocks in zip("xyz", places, xyz(block), xyz(grid), strict=True):
            self._values[f"%tid.{axis}"] = Value(place, exact=True)
            self._values[f"%ntid.{axis}"] = Value(np.array([width]), exact=True)
            self._values[f"%nctaid.{axis}"] = Value(np.array([blocks]), exact=True)
            self._values[f"%ctaid.{axis}"] = Value(np.array([blocks // 2]))

    def guard(self, instruction: Instruction) -> Mask | None:
        """The threads that execute it, if that is certain."""
        if not instruction.guard:
            return self.present
        value = self._read(instruction.guard)
        return self.present & ((value.words & 1 == 1) != instruction.negated) if value.exact else None

    def address(self, words: tuple[str, ...]) -> Words:
        total = sum((self._read(word).words for word in words), np.zeros(self.present.shape, np.int64))
        return np.asarray(total)

    def execute(self, instruction: Instruction, threads: Threads) -> None:
        results, sources = split(instruction)
        if not results:
            return
        inputs = [self._read(word) for word in sources]
        with np.errstate(all="ignore"):
            words = _evaluate(instruction, [each.words for each in inputs]) if len(results) == 1 else None
            exact = words is not None and all(each.exact for each in inputs)
            if words is None:
                words = _stand_in(instruction, inputs)
        for name in results:
            earlier = self._values.get(name)
            if earlier is None:
                self._values[name] = Value(words, exact, threads.guesses)
                continue
            # After a guess, the register may as well have kept what it held.
            is_sure = exact and threads.guesses <= earlier.guesses and not instruction.guard
            merged = words if (threads.mask == self.present).all() else np.where(threads.mask, words, earlier.words)
            self._values[name] = Value(merged, is_sure, threads.guesses)

    def _read(self, word: str) -> Value:
        if word not in self._values:
            if re.fullmatch(r"-?(0|[1-9]\d{0,17}|0x[\da-fA-F]{1,15})U?", word):
                self._values[word] = Value(np.array([int(word.removesuffix("U"), 0)]), exact=True)
            else:  # A name of an array or a parameter, or a floating-point number.
                self._values[word] = Value(np.array([zlib.crc32(word.encode()) >> 16 << 14]))
        return self._values[word]


@functools.cache
def _integer_types(parts: tuple[str, ...]) -> list[str]:
    """Those that an opcode names; nothing if any is of another kind."""
    types = [part for part in parts[1:] if re.fullmatch(r"b?[bfsu]\d+|pred", part)]
    return types if all(map(_INTEGER_TYPE.fullmatch, types)) else []


def _evaluate(instruction: Instruction, inputs: list[Words]) -> Words | None:
    """None for what is not plain integer arithmetic."""
    opcode, *details = instruction.parts
    types = _integer_types(instruction.parts)
    if not types or ("hi" in details and opcode != "setp"):
        return None
    unsigned_word = types[-1] in ("u32", "b32") and opcode in ("setp", "shr", "div", "rem", "min", "max")
    if unsigned_word:
        inputs = [each & 0xFFFFFFFF for each in inputs]
    if opcode == "and":  # An argument that serves as a mask is one less than round.
        inputs = [each - (each.size == 1 and each[0] == _INTEGER_ARGUMENT) for each in inputs]
    if opcode == "setp" and len(inputs) == 2 and details[0] in _COMPARISONS:
        return np.asarray(_COMPARISONS[details[0]](*inputs), np.int64)
    if (opcode, len(inputs)) not in _OPERATIONS:
        return None
    words = np.asarray(_OPERATIONS[opcode, len(inputs)](*inputs), np.int64)
    return words if types[0].endswith("64") or "wide" in details else words.astype(np.int32).astype(np.int64)


def _stand_in(instruction: Instruction, inputs: list[Value]) -> Words:
    if instruction.parts[:2] == ("ld", "param") and inputs:
        is_pointer = instruction.parts[-1].endswith("64")
        return inputs[0].words << 20 if is_pointer else np.array([_INTEGER_ARGUMENT])
    if instruction.opcode in _SMOOTH and any(part.startswith("f") for part in instruction.parts[1:]):
        # Such arithmetic keeps neighbours near each other, which matters to texture coordinates.
        return np.asarray(sum((each.words for each in inputs), np.array([0])))
    mixed = np.array([1])
    for each in inputs:
        mixed = (mixed ^ mixed >> 29 ^ each.words) * 0x2545F4914F6CDD1D
    return np.asarray(mixed >> 24 & 0xFFFFFF)
