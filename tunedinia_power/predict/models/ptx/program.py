"""What one thread of a kernel executes, estimated from its PTX: instructions by kind, weighted by their loops."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tunedinia_power.predict.models.ptx.flow import ASSUMED_TURNS as ASSUMED_TURNS
from tunedinia_power.predict.models.ptx.flow import Flow, Instruction

KINDS = (
    *("fp32", "fp64", "integer", "special", "tensor"),
    *("global_loads", "global_stores", "global_load_bytes", "global_store_bytes", "global_atomics"),
    *("shared_accesses", "shared_bytes", "shared_atomics", "local_accesses", "constant_loads", "texture_reads"),
    *("shuffles", "barriers", "branches"),
)

# These become register names, operands or nothing at all in machine code.
_FREE = frozenset({"mov", "cvta", "ret", "exit", "trap", "call", "nop", "prefetch", "griddepcontrol"})
_SPECIAL = frozenset({"sin", "cos", "ex2", "lg2", "tanh", "rsqrt", "rcp", "sqrt", "div", "rem"})
_WARP_WIDE = frozenset({"shfl", "vote", "match", "redux"})
_WAITS = frozenset({"bar", "barrier", "membar", "fence", "mbarrier", "nanosleep"})
# Exact division and roots refine an approximation with about this many ordinary instructions.
_REFINEMENT = 8

_FUNCTION = re.compile(r"\.(entry|func)\s*(?:\([^)]*\)\s*)?([\w$]+)[^{;]*\{")


@dataclass(frozen=True, slots=True)
class _Function:
    is_kernel: bool
    head: str
    body: str


class Program:
    def __init__(self, ptx: str) -> None:
        code = re.sub(r"//[^\n]*|/\*.*?\*/", "", ptx, flags=re.DOTALL)
        self._functions = {
            found[2]: _Function(found[1] == "entry", found[0], _body(code, found.end()))
            for found in _FUNCTION.finditer(code)
        }
        self._dynamic_shared = re.findall(r"\.extern\s+\.shared[^;]*\s([\w$]+)\s*\[\s*\]", code)
        self._mixes: dict[str, dict[str, float]] = {}

    @property
    def kernels(self) -> list[str]:
        return [name for name, function in self._functions.items() if function.is_kernel]

    def static_shared_bytes(self, kernel: str) -> int:
        arrays = re.findall(r"\.shared[^;]*\.[bfsu](\d+)\s+[\w$]+\s*(?:\[(\d+)\])?\s*;", self._functions[kernel].body)
        return sum(int(bits) // 8 * int(length or 1) for bits, length in arrays)

    def uses_dynamic_shared(self, kernel: str) -> bool:
        return not set(self._dynamic_shared).isdisjoint(re.findall(r"[\w$]+", self._functions[kernel].body))

    def required_threads(self, kernel: str) -> int | None:
        """Of a block, if the code fixes them."""
        found = re.search(r"\.reqntid\s+(\d+(?:\s*,\s*\d+)*)", self._functions[kernel].head)
        return math.prod(map(int, found[1].split(","))) if found else None

    def flow(self, name: str) -> Flow:
        return Flow.of(self._functions[name].body)

    def mix(self, name: str) -> dict[str, float]:
        """A count for each of KINDS. Both sides of a branch count, as they do in a warp that diverges."""
        if name not in self._mixes:
            self._mixes[name] = counts = dict.fromkeys(KINDS, 0.0)  # Set first, which ends a recursion.
            flow = self.flow(name)
            for block, weight in zip(flow.blocks, flow.weights(), strict=True):
                for instruction in fused(block.instructions):
                    for kind, amount in list(self.amounts(instruction)):
                        counts[kind] += weight * amount
        return self._mixes[name]

    def amounts(self, instruction: Instruction) -> Iterator[tuple[str, float]]:
        if instruction.opcode == "call":
            # The compiler's own helpers are the rare slow paths of mathematical functions.
            for name in instruction.operands:
                if name in self._functions and not name.startswith("__internal"):
                    yield from self.mix(name).items()
        yield from classify(instruction.parts).items()


def _body(code: str, start: int) -> str:
    depth = 1
    for brace in re.compile(r"[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return code[start : brace.start()]
    raise ValueError("a function's closing brace is missing, so the text was cut short")


def fused(instructions: Sequence[Instruction]) -> Iterator[Instruction]:
    """The assembler makes one instruction of a product and the sum that takes it."""
    products: set[str] = set()
    for instruction in instructions:
        if instruction.opcode in ("mul", "shl"):
            products.update(instruction.operands[:1])
        elif instruction.opcode in ("add", "sub") and (taken := products.intersection(instruction.operands[1:])):
            products -= taken
            continue
        yield instruction


@functools.cache
def classify(parts: tuple[str, ...]) -> Mapping[str, int]:
    opcode = parts[0]
    if opcode in ("ld", "ldu", "st", "atom", "red", "ldmatrix", "stmatrix", "cp"):
        return _memory_access(parts)
    pipe = "fp64" if "f64" in parts else "fp32" if any(re.match("b?f(16|32)", part) for part in parts) else "integer"
    if opcode in _FREE:
        return Counter()
    if opcode in _SPECIAL:
        return Counter({"special": 1, pipe: 0 if "approx" in parts else _REFINEMENT})
    if opcode == "cvt" and pipe != "integer":
        return Counter(["special"])
    for kind, opcodes in (
        ("texture_reads", ("tex", "tld4", "suld")),
        ("tensor", ("mma", "wmma", "wgmma")),
        ("shuffles", _WARP_WIDE),
        ("barriers", _WAITS),
        ("branches", ("bra", "brx")),
        ("integer", ("setp", "selp", "set", "slct")),
    ):
        if opcode in opcodes:
            return Counter([kind])
    return Counter([pipe])


@functools.cache
def access_bytes(parts: tuple[str, ...]) -> int:
    elements = next((int(part[1:]) for part in parts if re.fullmatch(r"v[248]", part)), 1)
    bits = next((int(part[1:]) for part in parts if re.fullmatch(r"[bfsu](8|16|32|64|128)", part)), 128)
    return elements * bits // 8


def _memory_access(parts: tuple[str, ...]) -> Counter[str]:
    opcode = parts[0]
    size = access_bytes(parts)
    if "param" in parts or (opcode == "cp" and "global" not in parts):
        return Counter()
    if opcode in ("atom", "red"):
        return Counter(["shared_atomics" if "shared" in parts else "global_atomics"])
    if opcode == "cp":
        return Counter(global_loads=1, global_load_bytes=size, shared_bytes=size)
    if "shared" in parts or opcode.endswith("matrix"):
        return Counter(shared_accesses=1, shared_bytes=size)
    if "local" in parts or "const" in parts:
        return Counter(["local_accesses" if "local" in parts else "constant_loads"])
    if opcode == "st":
        return Counter(global_stores=1, global_store_bytes=size)
    return Counter(global_loads=1, global_load_bytes=size)
