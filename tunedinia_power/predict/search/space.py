"""A search space as arrays, compact enough for a million configurations."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.config_space import ValueTuples
from tunedinia_power.rows import finite_number

Floats = NDArray[np.floating[Any]]
Positions = NDArray[np.intp]


class EncodedSpace:
    """Configurations, each known by its position in the list that was given."""

    def __init__(self, tune_params: Mapping[str, Sequence[Any]], configs: Sequence[tuple[Any, ...]]) -> None:
        self.size = len(configs)
        self.values: dict[str, list[Any]] = {}
        """The values that occur, for each parameter that varies."""
        self.levels: dict[str, NDArray[np.int32]] = {}
        """For the same parameters, each configuration's index into `values`."""
        self.names = list(tune_params)
        self._configs = configs
        for column, (name, listed) in enumerate(tune_params.items()):
            distinct = list(dict.fromkeys(listed))
            index_of = {value: index for index, value in enumerate(distinct)}
            if isinstance(configs, ValueTuples):
                own_index = [index_of.get(value, 0) for value in configs.space.tune_params[name]]
                indices = np.array(own_index, np.int32)[configs.space.levels(name)]
            else:
                indices = np.fromiter(map(index_of.__getitem__, map(itemgetter(column), configs)), np.int32, self.size)
            occurs = np.bincount(indices, minlength=len(distinct)) > 0
            if occurs.sum() > 1:
                self.values[name] = [value for value, used in zip(distinct, occurs, strict=True) if used]
                self.levels[name] = (np.cumsum(occurs, dtype=np.int32) - 1)[indices]

    def config(self, position: int) -> dict[str, Any]:
        return dict(zip(self.names, self._configs[position], strict=True))

    def numbers(self, name: str) -> Floats | None:
        """A varying parameter's values as numbers, or None if they are text, booleans or a mixture."""
        numbers = [finite_number(value) for value in self.values[name]]
        return None if None in numbers else np.array(numbers, dtype=float)

    def positive_column(self, name: str) -> Floats | None:
        """Every configuration's value of a parameter, constant or not, if all are positive numbers."""
        if name in self.values:
            numbers = self.numbers(name)
            return None if numbers is None or numbers.min() <= 0 else numbers[self.levels[name]]
        constant = finite_number(self.config(0)[name])
        return None if constant is None or constant <= 0 else np.full(self.size, constant)

    def one_step_from(self, positions: Sequence[int]) -> NDArray[np.bool_]:
        """Which configurations differ from any of these in one parameter only, by the next number or another choice."""
        steps = np.zeros((len(positions), self.size), np.int32)
        for name, levels in self.levels.items():
            numbers = self.numbers(name)
            ranks = levels if numbers is None else np.argsort(np.argsort(numbers))[levels]
            for row, position in zip(steps, positions, strict=True):
                row += ranks != ranks[position] if numbers is None else np.abs(ranks - ranks[position])
        return np.asarray((steps == 1).any(axis=0))

    def differences(self, position: int) -> NDArray[np.int16]:
        """In how many parameters each configuration differs from this one."""
        count = np.zeros(self.size, np.int16)
        for levels in self.levels.values():
            count += levels != levels[position]
        return count
