"""Which configuration to try next, and whether any is still worth trying."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from tunedinia_power.predict.search.criteria import Criteria
from tunedinia_power.predict.search.features import Features
from tunedinia_power.predict.search.report import StopReason
from tunedinia_power.predict.search.space import EncodedSpace, Floats
from tunedinia_power.predict.search.surrogate import Forecast, Surrogate

_OPENING = 6
_FAVOURITES = 4
_OPENING_HANDICAP = 6.0
_OPENING_CHOICES = 40
_LEAST_TO_MODEL = 3
_OPTIMISM = (3.0, 1.5)
"""In standard deviations, turn by turn: one look further afield, then one near the best."""
_LEADERS = 8
_OBSERVED_BEFORE_STEPS = 20
_OPTIMISM_OF_STEPS = 8.0
"""So bold that it asks what is least known around the leaders, where the smooth model would rule out a narrow dip."""
_SHORTLIST = 200
_MOST_TO_DIFFER_FROM = 32

_MISSED_SHARE = 0.25
"""Of the band's members so far. To stop, the model must expect fewer, and the last tries must have found fewer."""
_PATIENCE_PER_ROOT = 1.5
"""How many tries count as the last ones, per square root of the size of the space."""
_LEAST_PATIENCE = 12
_MOST_PATIENCE = 150
_PLATEAU = 200
"""A band with this many members is a plateau, and listing the rest of it would not help anyone choose."""


class Planner:
    """A configuration is nominated first and observed later, so that several can wait for the compiler at once."""

    def __init__(
        self,
        space: EncodedSpace,
        features: Features,
        criteria: Criteria,
        opinions: Sequence[Floats],
        seed: int,
        patience: int | None = None,
    ) -> None:
        rng = np.random.default_rng(seed)
        self.model = Surrogate(space, features, criteria, opinions, rng)
        self._space, self._takes_steps = space, patience is not None
        self._steps: set[int] = set()
        self._untried = np.ones(space.size, bool)
        self._opening = _opening(space, features, opinions, rng)
        self._opening_length = _OPENING + (_FAVOURITES if opinions else 0)
        self._nominations = 0
        by_size = max(_LEAST_PATIENCE, int(_PATIENCE_PER_ROOT * np.sqrt(space.size)))
        self._patience = min(by_size, patience or _MOST_PATIENCE)
        self._plateau = patience or _PLATEAU
        self._most_without_gain = 2 * patience if patience else None

    @property
    def ready(self) -> bool:
        """Whether enough has been observed for the model to take over from the opening."""
        observed = len(self.model.positions)
        opened = observed + len(self.model.kept) >= self._opening_length
        return opened and observed >= _LEAST_TO_MODEL and self.model.successes > 0

    @property
    def untried(self) -> int:
        return int(np.count_nonzero(self._untried))

    def observe(self, position: int, values: Sequence[float]) -> None:
        self._untried[position] = False
        if position in self.model.kept:
            self.model.kept.remove(position)
        self.model.observe(position, values)

    def nominate(self) -> int | None:
        """The most promising configuration that is neither observed nor nominated, and unlike those that wait."""
        waiting = self.model.kept
        if self.untried == len(waiting):
            return None
        position = self._next_step()
        if position is None and self.ready:
            position = self._most_promising(*self._outlook(self._nominations))
        if position is None:
            position = next(each for each in self._opening if self._untried[each] and each not in waiting)
        waiting.append(position)
        self._nominations += 1
        return position

    def choose(self, nominees: Sequence[int]) -> int:
        """The nominee that looks best now, with all that was learned since it was nominated."""
        if len(nominees) == 1 or not self.ready:
            return nominees[0]
        # The model would pass a step over for the very reason that it was nominated.
        if len(self.model.positions) % 2 and (steps := [each for each in nominees if each in self._steps]):
            return steps[0]
        forecast, optimism = self._outlook(len(self.model.positions))
        rows = self.model.pool.rows(nominees)
        return nominees[int(np.argmin(forecast.mean[rows] - optimism * forecast.deviation[rows]))]

    def expected_left(self) -> float:
        """How many untried configurations the model expects inside the band."""
        forecast = self.model.forecasts()[0]
        pool = self.model.pool
        chance = ndtr((forecast.band - forecast.mean) / forecast.deviation)
        return float(chance @ (pool.weights * self._untried[pool.positions]))

    def reason_to_stop(self) -> StopReason | None:
        """Whether the model and the recent record agree that little of the band is left.

        The model alone is too sure of itself: it cannot know of an effect that it has not met.
        """
        if not self.ready or self.model.successes < self._opening_length + self._patience:
            return None
        aim = self.model.aims()[0]
        in_band = aim.costs <= aim.band
        good_ages = len(aim.costs) - 1 - np.flatnonzero(aim.costs <= aim.band / 3)
        tries_without_gain = good_ages.max(initial=0)
        if in_band.sum() >= self._plateau and tries_without_gain >= self._patience:
            return "plateau"
        if self._most_without_gain and tries_without_gain >= self._most_without_gain:
            return "plateau"
        tolerated = _MISSED_SHARE * in_band.sum()
        if in_band[-self._patience :].sum() < tolerated and self.expected_left() < tolerated:
            return "converged"
        return None

    def _outlook(self, turn: int) -> tuple[Forecast, float]:
        """The aim to serve in this turn, and how boldly. The main aim gets half of the turns."""
        main, *steering = self.model.forecasts()
        round_, step = divmod(turn, len(_OPTIMISM))
        forecast = steering[round_ // 2 % len(steering)] if steering and round_ % 2 else main
        return forecast, _OPTIMISM[step]

    def _next_step(self) -> int | None:
        """In every other turn, a neighbour of the leaders, which a short search has no time to find by chance."""
        is_due = len(self.model.positions) >= _OBSERVED_BEFORE_STEPS and self._nominations % 2 == 1
        if not (self._takes_steps and self.ready and is_due):
            return None
        leaders = np.argsort(self.model.aims()[0].costs)[: min(_LEADERS, self.model.successes)]
        near = self._space.one_step_from([self.model.positions[each] for each in leaders])
        position = self._most_promising(self.model.forecasts()[0], _OPTIMISM_OF_STEPS, near)
        if position is not None:
            self._steps.add(position)
        return position

    def _most_promising(self, forecast: Forecast, optimism: float, among: ArrayLike = True) -> int | None:
        pool = self.model.pool
        waiting = pool.rows(self.model.kept)
        free = np.logical_and(self._untried, among)[pool.positions]
        free[waiting] = False
        rows = np.flatnonzero(free)
        if not len(rows):
            return None
        hope = forecast.mean[rows] - optimism * forecast.deviation[rows]
        if len(waiting):
            rows = rows[np.argsort(hope, kind="stable")[:_SHORTLIST]]
            deviation = self.model.posterior().deviation_after(waiting[-_MOST_TO_DIFFER_FROM:], rows)
            hope = forecast.mean[rows] - optimism * deviation
        return int(pool.positions[rows[np.argmin(hope)]])


def _opening(
    space: EncodedSpace, features: Features, opinions: Sequence[Floats], rng: np.random.Generator
) -> Iterator[int]:
    """The whole space in the order to try it without a model: the priors' favourites, then varied ones in turn."""
    varied = _varied(space, features, rng)
    if not opinions:
        yield from varied
        return
    favourites = map(int, np.argsort(np.mean(opinions, axis=0), kind="stable"))
    yield from islice(favourites, _FAVOURITES)
    # A prior may mislead, and only configurations that it did not pick can show that.
    yield from islice(varied, _OPENING)
    yield from chain.from_iterable(zip(favourites, varied, strict=False))
    yield from range(space.size)


def _varied(space: EncodedSpace, features: Features, rng: np.random.Generator) -> Iterator[int]:
    """A random order that puts the handicapped late, and values that have not had a turn early."""
    order = map(int, np.argsort(_OPENING_HANDICAP * features.handicap - rng.gumbel(size=space.size)))
    novelty = {name: np.full(len(values), 1 / len(values)) for name, values in space.values.items()}

    def appeal(position: int) -> float:
        new = sum(novelty[name][levels[position]] for name, levels in space.levels.items())
        return float(new - 2 * features.handicap[position])

    choices = list(islice(order, _OPENING_CHOICES))
    while choices:
        chosen = max(choices, key=appeal)
        yield chosen
        for name in novelty:
            novelty[name][space.levels[name][chosen]] = 0
        choices.remove(chosen)
        choices += islice(order, 1)
