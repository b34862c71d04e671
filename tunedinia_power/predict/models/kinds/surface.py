"""One Gaussian process over a design space, with the inputs that it chose and the scale on which it sees the target."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tunedinia_power.predict.models.kinds.axes import Axis, Term, possible_terms
from tunedinia_power.predict.models.regressors.forest import Integers
from tunedinia_power.predict.models.regressors.gaussian_process import CATEGORY, SMOOTH, GaussianProcess, promise
from tunedinia_power.predict.models.tables.table import Floats

_MOST_PRODUCTS = 60
_MAGNITUDE_WEIGHT, _CATEGORY_WEIGHT, _PRODUCT_WEIGHT, _TERM_WEIGHT = 0.3, 0.03, 0.02, 0.05
_TERMS_A_ROUND, _ROWS_FOR_A_TERM = 6, 16
_ROWS_FOR_TERMS = 500
_ALIKE = 0.9
_FLOOR_SHARE = 0.8


@dataclass(frozen=True)
class Surface:
    terms: list[Term]
    process: GaussianProcess
    exponent: float
    """The process models this power of the target, or at 0 its logarithm (Box and Cox, 1964)."""
    floor: float
    """Of such a power, since one near 0 would stand for a target without bound."""
    error: float = 0.0
    """The mean distance of logarithms, for rows left out."""

    @classmethod
    def fit(
        cls, axes: list[Axis], values: Floats, logarithms: Floats, exponent: float, texture: int, rounds: int
    ) -> tuple[Self, Floats]:
        """With the logarithm that it gives for each row, had that been left out.

        `texture` is SMOOTH or ROUGH, and terms are chosen in so many `rounds`.
        """
        targets = np.exp(exponent * logarithms) if exponent else logarithms
        terms = _useful_terms(axes, values[:_ROWS_FOR_TERMS], targets[:_ROWS_FOR_TERMS], rounds)
        inputs, kinds, weights = process_inputs(axes, terms, values)
        process, errors = GaussianProcess.fit(inputs, targets, np.where(kinds == SMOOTH, texture, kinds), weights)
        surface = cls(terms, process, exponent, _FLOOR_SHARE * float(targets.min()))
        left_out = surface._to_logarithms(targets - errors)
        return replace(surface, error=float(np.abs(left_out - logarithms).mean())), left_out

    def logarithms(self, axes: list[Axis], values: Floats) -> Floats:
        return self._to_logarithms(self.process.predict(process_inputs(axes, self.terms, values)[0]))

    def _to_logarithms(self, targets: Floats) -> Floats:
        return np.log(targets.clip(self.floor)) / self.exponent if self.exponent else targets


def _features(axes: list[Axis], values: Floats) -> Iterator[tuple[Floats, bool, float]]:
    """Each input of the process, whether it is a category, and how much it is expected to matter."""
    sizes = []
    for axis, column in zip(axes, values.T, strict=True):
        count = len(axis.numbers)
        if count > 1 and axis.labels:
            yield column, True, _MAGNITUDE_WEIGHT
        elif count > 1:
            magnitude, span = axis.magnitude(column), float(np.ptp(axis.magnitude(axis.numbers)))
            yield magnitude / span, False, _MAGNITUDE_WEIGHT
            if count > 2:
                yield column, True, _CATEGORY_WEIGHT
            if count > 2 and axis.is_size:
                sizes.append((magnitude, span))
                if 0 < _is_power_of_two(axis.numbers).sum() < count:
                    yield _is_power_of_two(column), True, _CATEGORY_WEIGHT
    # Threads per block, tile areas and register counts are products of parameters.
    for (one, one_span), (other, other_span) in itertools.islice(itertools.combinations(sizes, 2), _MOST_PRODUCTS):
        yield (one + other) / (one_span + other_span), False, _PRODUCT_WEIGHT


def _is_power_of_two(numbers: Floats) -> Floats:
    return np.asarray(np.frexp(numbers)[0] == 0.5, dtype=float)


def process_inputs(axes: list[Axis], terms: list[Term], values: Floats) -> tuple[Floats, Integers, Floats]:
    features = [*_features(axes, values), *((term.of(axes, values), False, _TERM_WEIGHT) for term in terms)]
    inputs, is_category, weights = map(np.array, zip(*features, strict=True))
    return inputs.T, np.where(is_category, CATEGORY, SMOOTH), weights


def _useful_terms(axes: list[Axis], values: Floats, targets: Floats, rounds: int) -> list[Term]:
    """Round by round, those that best explain what the process cannot explain yet."""
    possible, count = possible_terms(axes), min(_TERMS_A_ROUND, len(values) // _ROWS_FOR_A_TERM)
    if not possible or not count:
        return []
    columns = np.column_stack([term.of(axes, values) for term in possible])
    columns = (columns - columns.mean(axis=0)) / np.where(columns.std(axis=0) > 1e-9, columns.std(axis=0), np.inf)
    terms: list[Term] = []
    for _ in range(rounds):
        inputs, kinds, weights = process_inputs(axes, terms, values)
        gains = promise(inputs, targets, kinds, weights, columns)
        for _ in range(count):
            if gains[best := int(gains.argmax())] > 0:
                terms.append(possible[best])
                gains[np.abs(columns[:, best] @ columns) > _ALIKE * len(values)] = 0
    return terms
