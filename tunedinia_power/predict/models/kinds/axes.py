"""The parameters of a design space, and the terms made of them that a model takes as inputs."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.files.cells import from_cell
from tunedinia_power.predict.models.regressors.forest import Integers
from tunedinia_power.predict.models.tables.table import Floats, Table

_MOST_FACTORS = 4
_MOST_QUOTIENTS, _MOST_SWITCHED_QUOTIENTS, _MOST_SWITCHES = 3000, 100, 12
# Whether a size is even, and how near it is to filling whole warps.
_ALIGNMENT_BITS = (1, 5)


@dataclass(frozen=True)
class Axis:
    """A parameter, with the values that training saw."""

    name: str
    numbers: Floats
    """Ascending. For a parameter of text they index `labels`."""
    labels: list[str]

    @classmethod
    def of(cls, table: Table, name: str) -> Self:
        if table.is_numeric(name) and not _has_text(table, name):
            return cls(name, np.unique(table.complete_numbers(name)), [])
        labels = sorted(set(map(_label, table.text(name))))
        return cls(name, np.arange(len(labels), dtype=float), labels)

    @property
    def is_size(self) -> bool:
        return not self.labels and self.numbers[0] > 0

    def read(self, table: Table) -> Floats:
        if not self.labels:
            return table.complete_numbers(self.name)
        indices = {_label(label): index for index, label in enumerate(self.labels)}
        return np.array([indices.get(_label(cell), -1) for cell in table.text(self.name)], dtype=float)

    def magnitude(self, values: Floats) -> Floats:
        """Sizes act by their ratios. Other numbers often name methods, so only their order counts."""
        if self.is_size:
            return np.asarray(np.log2(np.maximum(values, self.numbers[0] / 2)))
        return np.interp(values, self.numbers, np.arange(len(self.numbers)))


@dataclass(frozen=True)
class Term:
    """A product or quotient of parameters, such as the work of a thread, or the alignment of one. It spans about 1."""

    powers: Integers
    """Of each axis."""
    alignment_bits: int = 0
    """If not 0, the term is how often its one parameter can be halved, up to this many times."""
    switch: int = -1
    """An axis of two values. The term is 0 unless that has `switch_value`."""
    switch_value: float = 0.0

    def of(self, axes: list[Axis], values: Floats) -> Floats:
        factors = np.flatnonzero(self.powers).tolist()
        if self.alignment_bits:
            whole = values[:, factors[0]].astype(np.int64).clip(1)
            term = np.minimum(np.log2(whole & -whole), self.alignment_bits) / self.alignment_bits
        else:
            ends = np.array([self.powers[i] * axes[i].magnitude(axes[i].numbers[[0, -1]]) for i in factors])
            total = sum(self.powers[i] * axes[i].magnitude(values[:, i]) for i in factors)
            term = (total - ends.min(axis=1).sum()) / np.ptp(ends, axis=1).sum()
        return np.asarray(term if self.switch < 0 else term * (values[:, self.switch] == self.switch_value))


def possible_terms(axes: list[Axis]) -> list[Term]:
    """The simpler ones first, and a few thousand at most."""
    ordered = [index for index, axis in enumerate(axes) if len(axis.numbers) > 1 and not axis.labels]
    sizes, alone = [index for index in ordered if axes[index].is_size], np.eye(len(axes), dtype=np.int64)
    quotients = list(itertools.islice(_quotients(alone[sizes]), _MOST_QUOTIENTS))
    aligned = [Term(alone[index], bits) for index in sizes if len(axes[index].numbers) > 2 for bits in _ALIGNMENT_BITS]
    switchable = [*(Term(alone[index]) for index in ordered), *quotients[:_MOST_SWITCHED_QUOTIENTS], *aligned]
    switches = [index for index, axis in enumerate(axes) if len(axis.numbers) == 2][:_MOST_SWITCHES]
    switched = (
        replace(term, switch=index, switch_value=float(value))
        for index in switches
        for value in axes[index].numbers
        for term in switchable
    )
    return [*quotients, *aligned, *switched]


def _quotients(factors: Integers) -> Iterator[Term]:
    for count in range(2, _MOST_FACTORS + 1):
        for chosen in itertools.combinations(factors, count):
            for signs in itertools.product((1, -1), repeat=count - 1):
                yield Term(np.array([1, *signs]) @ np.array(chosen))


def _has_text(table: Table, name: str) -> bool:
    try:
        table.complete_numbers(name)
    except InputError:
        return True
    return False


def _label(cell: str) -> str:
    """The same for a value in a cache, in an exported CSV and in a DataFrame, which has NaN for None."""
    label = from_cell(cell).casefold()
    return "" if label == "nan" else label.replace("'", '"') if label.startswith("[") else label
