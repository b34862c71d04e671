"""nw's problem: two sequences and a gap penalty."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.apps.draws import rand
from tunedinia_power.apps.nw.blosum import ALPHABET


@dataclass(frozen=True, slots=True)
class Record:
    """A sequence as its FASTA file spells it."""

    title: str
    residues: str


@dataclass(frozen=True, slots=True)
class Pair:
    a: NDArray[np.uint8]
    """Positions in the alphabet, down the matrix; `b` runs across it."""
    b: NDArray[np.uint8]
    penalty: int
    records: tuple[Record, Record] | None = None
    """None for generated sequences."""

    @property
    def shape(self) -> tuple[int, int]:
        """Of the score matrix."""
        return self.a.size + 1, self.b.size + 1


def generate(length: int, penalty: int, seed: int) -> Pair:
    """Rodinia's sequences, which use ten of the letters."""
    letters = (rand(seed, 2 * length) % 10 + 1).astype(np.uint8)
    return Pair(letters[:length], letters[length:], penalty)


def small_problem(pair: Pair) -> Pair:
    """Unequal lengths, at least two strips of any width and the whole alphabet."""
    generator = np.random.default_rng(1)
    a, b = (generator.integers(len(ALPHABET), size=length, dtype=np.uint8) for length in (77, 531))
    return Pair(a, b, min(pair.penalty, 1000))
