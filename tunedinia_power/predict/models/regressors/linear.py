"""Power as a constant plus a cost for each activity."""

import numpy as np
from scipy.optimize import least_squares, nnls

from tunedinia_power.predict.models.tables.table import Floats

_ROUNDS = 6
_USUAL_ERROR, _USUAL_ERROR_OF_FEW = 0.05, 0.1
_USUAL_GAP_MS = 0.01
# Standard deviations of logarithms, before the data is seen.
_COST_SPREAD, _GAP_SPREAD = 1.0, 2.0


def fit_costs(activities: Floats, watts: Floats, shrinkage: float) -> Floats:
    """The constant, then watts per unit of each activity. None is negative, and errors count relative to power."""
    rows, columns = activities.shape
    scale = np.concatenate([[1.0], largest(activities)])
    design = np.column_stack([np.ones(rows), activities]) / scale / watts[:, None]
    # Counters move together, and without this one of a pair would take all the blame.
    penalty = np.diag([0.0, *[shrinkage * np.sqrt(rows) / watts.mean()] * columns])
    weights = np.ones(rows)
    for _ in range(_ROUNDS):
        wanted = np.concatenate([weights, np.zeros(columns + 1)])
        costs = nnls(np.vstack([design * weights[:, None], penalty]), wanted, maxiter=100 * (columns + 1))[0]
        # Huber's weights: a kernel with unusual data should not set the costs for all.
        weights = np.maximum(np.abs(design @ costs - 1) / _USUAL_ERROR, 1) ** -0.5
    return np.asarray(costs / scale)


def fit_few_costs(loads: Floats, times_ms: Floats, watts: Floats) -> tuple[Floats, float]:
    """The constant and the costs of loads that span 0 to 1, and the idle gap that follows each launch, in ms.

    With a few dozen rows, least squares makes some units free. Here the costs are drawn towards a common one.
    """

    def model(logs: Floats) -> tuple[Floats, float]:
        base, common, gap, *own = logs
        return np.exp([base, *(common + np.array(own))]), _USUAL_GAP_MS * float(np.exp(gap))

    def errors(logs: Floats) -> Floats:
        misses = np.log(added_up(*model(logs), loads, times_ms) / watts) / _USUAL_ERROR_OF_FEW
        return np.concatenate([misses / (1 + misses**2) ** 0.25, logs[2:3] / _GAP_SPREAD, logs[3:] / _COST_SPREAD])

    start = np.concatenate([np.log(watts.min()) - [0, 1], np.zeros(1 + loads.shape[1])])
    return model(least_squares(errors, start, bounds=(start - 20, start + 20), ftol=1e-4).x)


def added_up(costs: Floats, gap_ms: float, loads: Floats, times_ms: Floats) -> Floats:
    return np.asarray(costs[0] + loads @ costs[1:] * times_ms / (times_ms + gap_ms))


def largest(values: Floats) -> Floats:
    """Of each column, as something to divide by."""
    most = np.abs(values).max(axis=0)
    return np.where(most > 0, most, 1.0)
