"""From a launch's profile to its power and slowdown at every clock setting.

A profile holds the load on each unit of the chip, from 0 to about 1, at the top clocks. All curves are logarithms.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from tunedinia_power.predict.models.regressors.forest import Forest, Integers
from tunedinia_power.predict.models.regressors.linear import added_up, fit_few_costs
from tunedinia_power.predict.models.tables.columns import ACTIVE, DRAM, ISSUE
from tunedinia_power.predict.models.tables.table import Floats

_SHARE_OF_COSTS = 0.75
_TREES = 100
_SMALL_LOAD = 0.05
_FREE_MEAN = 10.0
MOST_LAUNCHES, MOST_SVR_ROWS = 500, 10_000
"""Gaussian processes take the cube of their launches, and support vectors the square of their rows."""
# What the evidence chooses among: the stress on the main inputs, and signal over noise of a linear and a smooth part.
_STRESSES, _STRENGTHS, _REACHES = (1, 3, 10), (0, 1, 5, 25), (0.5, 2.0)


@dataclass(frozen=True)
class Blend:
    """Gaussian processes from profiles to curves, weighted by their evidence. Few launches cannot single one out."""

    inputs: Floats
    is_main: Floats
    choices: Floats
    """A row of stress, linear strength, smooth strength and reach for each process."""
    coefficients: Floats
    mean: Floats

    @classmethod
    def fit(cls, inputs: Floats, is_main: list[bool], curves: Floats) -> Self:
        main, mean = np.array(is_main, dtype=float), curves.mean(axis=0)
        sample = _sample(len(inputs), MOST_LAUNCHES)
        inputs, curves = inputs[sample], curves[sample]
        choices = np.array(list(itertools.product(_STRESSES, _STRENGTHS, _STRENGTHS, _REACHES)))
        solved, log_determinants = np.empty((len(choices), *curves.shape)), np.empty(len(choices))
        for index, covariance in enumerate(_covariances(inputs, inputs, main, choices)):
            factor = cho_factor(covariance + np.eye(len(inputs)), check_finite=False)
            solved[index] = cho_solve(factor, curves - mean, check_finite=False)
            log_determinants[index] = 2 * np.log(factor[0].diagonal()).sum()
        misfit = (solved * (curves - mean)).sum(axis=(1, 2)).clip(1e-12)
        evidence = -(len(inputs) * np.log(misfit) + log_determinants) / 2
        weights = np.exp(evidence - evidence.max())
        kept = weights > 0.01
        return cls(inputs, main, choices[kept], solved[kept] * weights[kept, None, None] / weights[kept].sum(), mean)

    def predict(self, inputs: Floats) -> Floats:
        covariances = np.array(list(_covariances(inputs, self.inputs, self.is_main, self.choices)))
        curves: Floats = self.mean + (covariances @ self.coefficients).sum(axis=0)
        return curves


def _sample(count: int, most: int) -> Integers:
    """All, or always the same draw of them."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _covariances(left: Floats, right: Floats, is_main: Floats, choices: Floats) -> Iterator[Floats]:
    @functools.cache
    def parts(stress: float, reach: float) -> tuple[Floats, Floats]:
        scale = 1 + (stress - 1) * is_main
        scale /= np.sqrt((right * scale).var(axis=0).sum()) or 1.0
        near, far = (left - right.mean(axis=0)) * scale, (right - right.mean(axis=0)) * scale
        products = near @ far.T
        distances = np.sqrt(((near**2).sum(axis=1)[:, None] + (far**2).sum(axis=1) - 2 * products).clip(0)) / reach
        return products, (1 + distances) * np.exp(-distances)

    for stress, linear, smooth, reach in choices:
        products, nearness = parts(stress, reach)
        yield linear * products + smooth * nearness + _FREE_MEAN


@dataclass(frozen=True)
class LearnedCurves:
    """The level of power adds up the units' costs. Its shape holds the chip's voltage curve, learned per setting."""

    units: list[str]
    costs: Floats
    level: Blend
    shape: Blend
    anchored_shape: Blend
    """Also knows the power at the top clocks, which tells how much of it is dynamic."""
    highest_anchor_w: float
    slowdown: Forest
    gap_ms: float | None = None
    """For how long the GPU idled between launches while power was measured. None in files before format 4."""

    @classmethod
    def fit(cls, units: list[str], profiles: Floats, power: Floats, time: Floats, seed: int) -> Self:
        slowdown = time - time[:, -1:]
        levels, anchors_w = power.mean(axis=1, keepdims=True), np.exp(power[:, -1])
        main = [unit in (DRAM, ISSUE, ACTIVE) for unit in units]
        anchored = np.column_stack([profiles, 2 * anchors_w / anchors_w.max()])
        samples = [np.arange(len(profiles))] * _TREES
        costs, gap_ms = fit_few_costs(profiles, np.exp(time[:, -1]), np.exp(levels[:, 0]))
        return cls(
            units,
            costs,
            Blend.fit(np.sqrt(profiles), main, levels),
            Blend.fit(profiles, main, power - levels),
            Blend.fit(anchored, [*(unit == DRAM for unit in units), True], power - power[:, -1:]),
            float(anchors_w.max()),
            Forest.fit(_with_balance(units, profiles), slowdown, samples, column_share=0.5, leaf_rows=1, seed=seed),
            gap_ms,
        )

    def power(self, profiles: Floats, times_ms: Floats) -> Floats:
        added = np.log(added_up(self.costs, self.gap_ms or 0.0, profiles, times_ms).clip(1e-3))[:, None]
        share = 0.5 if self.gap_ms is None else _SHARE_OF_COSTS
        level = share * added + (1 - share) * self.level.predict(np.sqrt(profiles))
        return np.asarray(level + self.shape.predict(profiles))

    def relative_power(self, profiles: Floats, anchors_w: Floats) -> Floats:
        return self.anchored_shape.predict(np.column_stack([profiles, 2 * anchors_w / self.highest_anchor_w]))

    def slowdowns(self, profiles: Floats) -> tuple[Floats, Floats]:
        """The curves, and their standard deviations."""
        votes = self.slowdown.votes(_with_balance(self.units, profiles))
        return votes.mean(axis=1), votes.std(axis=1)


def _with_balance(units: list[str], profiles: Floats) -> Floats:
    """Memory traffic per instruction decides which of the two clocks bounds the time."""
    loads = dict(zip(units, profiles.T, strict=True))
    nothing = np.zeros(len(profiles))
    return np.column_stack([profiles, loads.get(DRAM, nothing) / (loads.get(ISSUE, nothing) + _SMALL_LOAD)])


@dataclass(frozen=True)
class SupportVectors:
    """Support vector regression from a profile and a setting to one value."""

    settings: Floats
    centre: Floats
    spread: Floats
    vectors: Floats
    coefficients: Floats
    intercept: float
    doubt: Floats
    """How the training launches vary at each setting."""

    @classmethod
    def fit(cls, settings: Floats, profiles: Floats, curves: Floats) -> Self:
        from sklearn.svm import SVR

        sample = _sample(len(profiles), max(2, MOST_SVR_ROWS // len(settings)))
        inputs, curves = _pairs(profiles[sample], settings), curves[sample]
        centre, spread = inputs.mean(axis=0), np.where(inputs.std(axis=0) > 0, inputs.std(axis=0), 1.0)
        fitted = SVR(C=3.0, epsilon=0.01, gamma=1 / inputs.shape[1]).fit((inputs - centre) / spread, curves.ravel())
        vectors, coefficients, intercept = fitted.support_vectors_, fitted.dual_coef_[0], float(fitted.intercept_[0])
        return cls(settings, centre, spread, vectors, coefficients, intercept, curves.std(axis=0))

    def predict(self, profiles: Floats) -> Floats:
        inputs = (_pairs(profiles, self.settings) - self.centre) / self.spread
        vectors = self.vectors.reshape(-1, inputs.shape[1])
        distances = (inputs**2).sum(axis=1)[:, None] + (vectors**2).sum(axis=1) - 2 * inputs @ vectors.T
        values: Floats = self.intercept + np.exp(-distances / inputs.shape[1]) @ self.coefficients
        return values.reshape(len(profiles), -1)


def _pairs(profiles: Floats, settings: Floats) -> Floats:
    return np.hstack([profiles.repeat(len(settings), axis=0), np.tile(settings, (len(profiles), 1))])


@dataclass(frozen=True)
class SvrCurves:
    """Wang and Chu's method."""

    of_power: SupportVectors
    of_slowdown: SupportVectors

    def power(self, profiles: Floats, times_ms: Floats) -> Floats:
        return self.of_power.predict(profiles)

    def relative_power(self, profiles: Floats, anchors_w: Floats) -> Floats:
        curves = self.of_power.predict(profiles)
        return curves - curves[:, -1:]

    def slowdowns(self, profiles: Floats) -> tuple[Floats, Floats]:
        curves = self.of_slowdown.predict(profiles)
        return curves - curves[:, -1:], np.tile(self.of_slowdown.doubt, (len(profiles), 1))
