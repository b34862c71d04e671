"""Gaussian-process regression that learns how much each input matters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from tunedinia_power.predict.models.regressors.forest import Integers
from tunedinia_power.predict.models.tables.table import Floats

SMOOTH, CATEGORY, ROUGH = range(3)
"""How a column's values differ: by the square of their distance, only by being equal or not, or by their distance."""

_ROWS_FOR_WEIGHTS = 800
_PRIOR_SPREAD = 3.0
_FIRST_NOISE = 0.01
_LEAST_NOISE = 1e-4
_CHUNK_ROWS = 512


@dataclass(frozen=True)
class GaussianProcess:
    inputs: Floats
    is_category: Integers
    """For each column: SMOOTH, CATEGORY or ROUGH."""
    weights: Floats
    mean: float
    coefficients: Floats

    @classmethod
    def fit(cls, inputs: Floats, targets: Floats, is_category: Integers, first_weights: Floats) -> tuple[Self, Floats]:
        """The process, and its error at each row had that been left out. The rows must be in random order."""
        mean, spread = float(targets.mean()), float(targets.std()) or 1.0
        scaled = (targets - mean) / spread
        weights, noise = _likeliest(inputs[:_ROWS_FOR_WEIGHTS], scaled[:_ROWS_FOR_WEIGHTS], is_category, first_weights)
        covariance = _matern(_squared_distances(inputs, inputs, is_category, weights))
        inverse = _inverse(cho_factor(covariance + noise * np.eye(len(inputs)), lower=True)[0])
        coefficients = spread * inverse @ scaled
        return cls(inputs, is_category, weights, mean, coefficients), coefficients / np.diag(inverse)

    def predict(self, inputs: Floats) -> Floats:
        chunks = (inputs[first : first + _CHUNK_ROWS] for first in range(0, len(inputs), _CHUNK_ROWS))
        distances = (_squared_distances(chunk, self.inputs, self.is_category, self.weights) for chunk in chunks)
        return self.mean + np.concatenate([_matern(each) @ self.coefficients for each in distances])


def promise(inputs: Floats, targets: Floats, kinds: Integers, first_weights: Floats, candidates: Floats) -> Floats:
    """For each column of `candidates`, how steeply the likelihood would rise with its weight as one more input."""
    scaled = (targets - targets.mean()) / (targets.std() or 1.0)
    weights, noise = _likeliest(inputs, scaled, kinds, first_weights)
    squared = _squared_distances(inputs, inputs, kinds, weights)
    inverse = _inverse(cho_factor(_matern(squared) + noise * np.eye(len(inputs)), lower=True)[0])
    solved = inverse @ scaled
    signal = scaled @ solved / len(inputs) or 1.0
    by_distance = (inverse - np.outer(solved, solved) / signal) * np.exp(-np.sqrt(3 * squared))
    return np.asarray(by_distance.sum(axis=1) @ candidates**2 - (by_distance @ candidates * candidates).sum(axis=0))


def _gaps(left: Floats, right: Floats, kind: int) -> Floats:
    distance = np.abs(left[:, None] - right)
    return (distance != 0).astype(float) if kind == CATEGORY else distance if kind == ROUGH else distance**2


def _squared_distances(left: Floats, right: Floats, kinds: Integers, weights: Floats) -> Floats:
    scale, rough = np.sqrt(weights) * (kinds == SMOOTH), kinds == ROUGH
    near, far = left * scale, right * scale
    total: Floats = ((near**2).sum(axis=1)[:, None] + (far**2).sum(axis=1) - 2 * near @ far.T).clip(0)
    if rough.any():
        total += cdist((left * weights)[:, rough], (right * weights)[:, rough], "cityblock")
    for column in np.flatnonzero(kinds == CATEGORY):
        total += weights[column] * (left[:, column, None] != right[:, column])
    return total


def _matern(squared_distances: Floats) -> Floats:
    reach = np.sqrt(3 * squared_distances)
    correlation: Floats = (1 + reach) * np.exp(-reach)
    return correlation


def _inverse(lower_factor: Floats) -> Floats:
    half = np.tril(lapack.dpotri(lower_factor, lower=1)[0])
    inverse: Floats = half + np.tril(half, -1).T
    return inverse


def _likeliest(inputs: Floats, targets: Floats, is_category: Integers, first_weights: Floats) -> tuple[Floats, float]:
    """The columns' weights, and the noise as a share of the signal, that explain the targets best."""
    rows = len(inputs)
    gaps = np.empty((len(is_category), rows * rows), np.float32)
    for index, column in enumerate(inputs.T):
        gaps[index] = _gaps(column, column, is_category[index]).ravel()
    prior = np.log([*first_weights, 1.0, _FIRST_NOISE])

    def cost_and_gradient(logs: Floats) -> tuple[float, Floats]:
        values = np.exp(logs)
        signal, noise = values[-2:]
        squared = (values[:-2].astype(np.float32) @ gaps).astype(float).reshape(rows, rows)
        correlation = _matern(squared)
        factor = cho_factor(signal * correlation + (noise + _LEAST_NOISE) * np.eye(rows), lower=True)
        solved = cho_solve(factor, targets)
        pull = _inverse(factor[0]) - np.outer(solved, solved)
        by_distance = (-1.5 * signal * pull * np.exp(-np.sqrt(3 * squared))).astype(np.float32)
        gradient = np.concatenate([gaps @ by_distance.ravel(), [(pull * correlation).sum(), np.trace(pull)]])
        surprise = (logs - prior) / _PRIOR_SPREAD
        cost = targets @ solved / 2 + np.log(np.diag(factor[0])).sum() + surprise @ surprise / 2
        return cost, gradient * values / 2 + surprise / _PRIOR_SPREAD

    bounds = [(-14.0, 7.0)] * len(first_weights) + [(-5.0, 4.0), (-14.0, 2.0)]
    best = minimize(cost_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 30})
    values = np.exp(best.x)
    return values[:-2], float((values[-1] + _LEAST_NOISE) / values[-2])
