"""Where the global accesses of a few neighbouring blocks go, which says how far they must travel."""

from collections import Counter

import numpy as np

from tunedinia_power.predict.models.ptx.accesses import LINE_BYTES, SECTOR_BYTES
from tunedinia_power.predict.models.ptx.lanes import Words
from tunedinia_power.predict.models.ptx.origins import DATA, WRAPPED

TRAFFIC = (
    *("own_sectors", "common_sectors", "gathered_sectors", "wrapped_sectors", "store_sectors", "lone_sectors"),
    *("atomic_requests", "contended_requests"),
)
"""A sector counts when a block first touches it. A load's sector is common if a neighbour loads it too, so that L2
serves most. It is gathered if data gave its address, and wrapped if a mask did: then its place is unknown. Otherwise it
is the block's own. A lone one lacks the other half of its 64 bytes. Contended requests are those to one busy line."""

_ADDRESS_BITS = 56


class Traffic:
    def __init__(self) -> None:
        self._totals = dict.fromkeys(TRAFFIC, 0.0)
        self._touched: dict[bool, set[int]] = {False: set(), True: set()}
        self._loads: list[tuple[Words, float]] = []
        self._atomics: list[tuple[Words, Words, float]] = []

    def move(self, blocks: Words, addresses: Words, origin: int, weight: float, *, stores: bool) -> bool:
        """Whether any of it was new to its block."""
        # A sector and its block in one number, in which the two halves of 64 bytes differ by the lowest bit.
        sectors = addresses % 2**_ADDRESS_BITS // SECTOR_BYTES
        touched = self._touched[stores]
        new = set((sectors | blocks << _ADDRESS_BITS).tolist()) - touched
        touched |= new
        self._totals["lone_sectors"] += weight * sum(sector ^ 1 not in touched for sector in new)
        if stores or origin & (WRAPPED | DATA):
            name = "store_sectors" if stores else "wrapped_sectors" if origin & WRAPPED else "gathered_sectors"
            self._totals[name] += weight * len(new)
        elif new:
            self._loads.append((np.fromiter(new, np.int64) % 2**_ADDRESS_BITS, weight))
        return bool(new)

    def update(self, blocks: Words, warps: Words, addresses: Words, weight: float, *, combined: bool) -> None:
        """An atomic. Lanes that aim at one word take turns, unless the compiler has `combined` them."""
        words, turns = np.unique(np.column_stack([warps, addresses // 4, blocks]), axis=0, return_counts=True)
        words[:, 1] //= SECTOR_BYTES // 4
        sectors, first = np.unique(words, axis=0, return_index=True)
        requests = np.ones(len(first), np.int64) if combined else np.maximum.reduceat(turns, first)
        self._totals["atomic_requests"] += weight * requests.sum()
        lines = sectors[:, 1] // (LINE_BYTES // SECTOR_BYTES)
        self._atomics.append((lines.repeat(requests), sectors[:, 2].repeat(requests), weight))

    def totals(self) -> dict[str, float]:
        totals = dict(self._totals)
        if self._loads:
            sectors = np.concatenate([each for each, _ in self._loads])
            weights = np.concatenate([np.full(len(each), weight) for each, weight in self._loads])
            _, which, blocks = np.unique(sectors, return_inverse=True, return_counts=True)
            totals["common_sectors"] = float(weights @ (blocks[which] > 1))
            totals["own_sectors"] = float(weights @ (blocks[which] == 1))
        if self._atomics:
            users = {
                pair for lines, blocks, _ in self._atomics for pair in zip(lines.tolist(), blocks.tolist(), strict=True)
            }
            common = [line for line, count in Counter(line for line, _ in users).items() if count > 1]
            requests = sum(weight * np.isin(lines, common).sum() for lines, _, weight in self._atomics)
            # Where only the fringes of neighbours overlap, the rest of the grid does not come to those lines.
            share = requests / (totals["atomic_requests"] or 1)
            totals["contended_requests"] = float(requests * share) / max(1, len(common))
        return totals
