"""A PTX function as blocks of instructions, the jumps between them, and how often each block runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

ASSUMED_TURNS = 32
"""Of a loop whose bound is known only at run time. Power follows the mix in the hottest loop, not its length."""
_MOST_TURNS = 1024
_DEEPEST_LOOP = 8

_STATEMENT = re.compile(r"([\w$]+)\s*:(?!:)|(@!?%?\w+\s+)?([a-z][\w.:]*)([^;]*);|\.[^;\n]*")
_OPERAND = re.compile(r"\{[^{}]*\}|\[[^\[\]]*\]|[^,\s][^,]*")
_WORD = re.compile(r"-?[%\w$.]+")
ENDS = ("bra", "ret", "exit")


@dataclass(frozen=True)
class Instruction:
    guard: str
    negated: bool
    parts: tuple[str, ...]
    """The opcode, split at its dots."""
    groups: tuple[tuple[str, ...], ...]
    """The words of each operand. A vector or an address has several."""

    @property
    def opcode(self) -> str:
        return self.parts[0]

    @cached_property
    def operands(self) -> tuple[str, ...]:
        return tuple(word for group in self.groups for word in group)


@dataclass(frozen=True, slots=True)
class Block:
    label: str
    instructions: list[Instruction]


@dataclass(frozen=True, slots=True)
class Loop:
    members: set[int]
    turns: float | None
    """None if the code alone does not show it."""


@dataclass(frozen=True, slots=True)
class Flow:
    blocks: list[Block]
    jumps: dict[int, int]
    """From a block that ends in a branch to its target."""
    falls: set[int]
    """The blocks that may run on into the next."""

    @classmethod
    def of(cls, body: str) -> "Flow":
        blocks = _blocks(body)
        numbers: dict[str, list[int]] = {}
        for number, block in enumerate(blocks):
            numbers.setdefault(block.label, []).append(number)
        jumps, falls = {}, set()
        for number, block in enumerate(blocks):
            last = block.instructions[-1] if block.instructions else None
            if last and last.opcode == "bra" and last.operands and last.operands[0] in numbers:
                # Inline assembly repeats its labels, each time in a short scope of their own.
                jumps[number] = min((abs(target - number), target) for target in numbers[last.operands[0]])[1]
            if number + 1 < len(blocks) and (not last or last.opcode not in ENDS or last.guard):
                falls.add(number)
        return cls(blocks, jumps, falls)

    def successors(self, number: int) -> list[int]:
        return [*([self.jumps[number]] if number in self.jumps else []), *([number + 1] * (number in self.falls))]

    def in_order(self) -> list[int]:
        """The blocks that can be reached, each after all that lead to it other than round a loop."""
        finished, seen, path = [], {0}, [(0, iter(self.successors(0)))]
        while path:
            successor = next((each for each in path[-1][1] if each not in seen), None)
            if successor is None:
                finished.append(path.pop()[0])
            else:
                seen.add(successor)
                path.append((successor, iter(self.successors(successor))))
        return finished[::-1]

    def loops(self) -> dict[int, Loop]:
        """By their entries. A loop is a cycle of blocks; its inner loops remain once its entry is taken out."""
        count, loops = len(self.blocks), {}
        pending = [([(source, target) for source in range(count) for target in self.successors(source)], 0)]
        while pending:
            edges, depth = pending.pop()
            if not edges or depth == _DEEPEST_LOOP:
                continue
            graph = csr_array((np.ones(len(edges)), tuple(np.array(edges).T)), shape=(count, count))
            component = connected_components(graph, connection="strong")[1]
            for cycle in {component[source] for source, target in edges if component[source] == component[target]}:
                members = {int(number) for number in np.flatnonzero(component == cycle)}
                entries = [target for source, target in edges if target in members and source not in members]
                entry = min(entries or members)
                loops[entry] = Loop(members, _turns(self.blocks, members))
                pending.append(([edge for edge in edges if members.issuperset(edge) and edge[1] != entry], depth + 1))
        return loops

    def weights(self) -> list[float]:
        """How often each block runs."""
        weights = [1.0] * len(self.blocks)
        for loop in self.loops().values():
            for number in loop.members:
                weights[number] *= loop.turns or ASSUMED_TURNS
        return weights


def _blocks(body: str) -> list[Block]:
    blocks = [Block("", [])]
    for label, guard, opcode, operands in _STATEMENT.findall(body):
        if label:
            blocks.append(Block(label, []))
        elif opcode:
            parts = tuple(part.partition("::")[0] for part in opcode.split("."))
            groups = tuple(tuple(_WORD.findall(operand)) for operand in _OPERAND.findall(operands))
            blocks[-1].instructions.append(Instruction(guard.strip("@! \t\r\n"), "!" in guard, parts, groups))
            if parts[0] in ENDS:
                blocks.append(Block("", []))
    return blocks


def _turns(blocks: Sequence[Block], members: set[int]) -> float | None:
    """Exact for a counter that steps by a constant from one constant to another."""
    inside = [instruction for number in sorted(members) for instruction in blocks[number].instructions]
    if not inside:
        return None
    tests = [each for each in inside if each.opcode == "setp" and each.operands[:1] == (inside[-1].guard,)]
    if not tests or len(tests[-1].operands) < 3:
        return None
    _, counter, bound = tests[-1].operands[:3]
    steps = [each.operands[-1] for each in inside if each.opcode == "add" and each.operands[:2] == (counter, counter)]
    earlier = [instruction for block in blocks[: min(members)] for instruction in block.instructions]
    start = counter
    for instruction in reversed(earlier):
        if instruction.operands[:1] == (start,):
            if instruction.opcode != "mov":
                break
            start = instruction.operands[-1]
    try:
        (step,) = steps
        turns = (int(bound) - int(start)) / int(step)
    except (ValueError, ZeroDivisionError):
        return None
    return min(turns, _MOST_TURNS) if turns >= 1 else None
