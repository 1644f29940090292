"""Minimum risk training: maximises the expected score of candidates drawn by a softmax.

MERT's objective is a step function whose highest step is often luck. This one is smooth, and an
L2 penalty keeps its weights small.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from paratune.arrays import Floats
from paratune.reranking.search.matrix import Problem

_PENALTY_BY_SCORE = 1e-5  # It was chosen by cross-validation on newstest2018.
_PENALTY_BY_SPREAD = 1e-3
_ROUNDS, _SHARPENING = 4, 3
# At the kink of BLEU's brevity penalty, SciPy's default spends most steps on the fourth decimal.
_TOLERANCE = 1e-5


class _Setup(NamedTuple):
    features: Floats  # (features, candidates), each divided by its scale.
    scales: Floats
    unit: float  # The objective is divided by this, so that one penalty suits any metric.
    penalty: float
    start: Floats


def smooth_weights(problem: Problem) -> dict[str, float]:
    """Returns the weights, which depend on no seed (Smith and Eisner, 2006)."""
    setup = _in_units_of_score(problem) if problem.has_true_zero else _in_units_of_spread(problem)
    first_best = problem.evaluate({})
    for _ in range(_ROUNDS):
        found, expected = _maximise(problem, setup)
        weights = problem.matrix.named(found / setup.scales)
        if not expected > first_best >= problem.evaluate(weights):
            break
        # The softmax gains only by mixing candidates, which a pick cannot do. A sharper one is
        # closer to picking, so the search goes on with larger weights and less penalty.
        setup = setup._replace(start=found * _SHARPENING, penalty=setup.penalty / _SHARPENING**2)
    return weights


def _maximise(problem: Problem, setup: _Setup) -> tuple[Floats, float]:
    """Returns the best weights for the scaled features, and the expected score under them."""
    features, _, unit, penalty, start = setup
    starts, segments = problem.matrix.offsets[:-1], problem.matrix.segments()
    # L-BFGS stops at a relative change in the loss, which an arbitrary offset must not affect.
    offset = 0.0 if problem.has_true_zero else problem.evaluate({})

    def softmax(weights: Floats) -> Floats:
        scores = weights @ features
        odds = np.exp(scores - np.maximum.reduceat(scores, starts)[segments])
        return np.asarray(odds / np.add.reduceat(odds, starts)[segments])

    def loss(weights: Floats) -> tuple[float, Floats]:
        chances = softmax(weights)
        totals = chances @ problem.statistics
        worth = problem.worth(totals)
        advantage = worth - np.add.reduceat(chances * worth, starts)[segments]
        value = (problem.objective(totals) - offset) / unit - penalty * weights @ weights
        gradient = features @ (chances * advantage) / unit - 2 * penalty * weights
        return -100 * float(value), -100 * gradient

    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": _TOLERANCE}).x
    return best, float(problem.objective(softmax(best) @ problem.statistics))


def _in_units_of_score(problem: Problem) -> _Setup:
    """Measures a gain as a share of the first candidates' score, and starts from zero."""
    features, scales = problem.matrix.standardised()
    unit = abs(problem.evaluate({})) or 1.0
    return _Setup(features, scales, unit, _PENALTY_BY_SCORE, np.zeros(len(scales)))


def _in_units_of_spread(problem: Problem) -> _Setup:
    """Gives the features and the target unit variance within segments, and starts from ridge."""
    centred, target = problem.matrix.centred(problem.matrix.values), problem.advantages()
    spreads, unit = centred.std(0), float(target.std()) or 1.0
    scales = np.where(spreads > 0, spreads, np.inf)
    features = np.ascontiguousarray((centred / scales).T)
    covariance = features @ features.T / len(target) + _PENALTY_BY_SPREAD * np.eye(len(scales))
    ridge = np.linalg.solve(covariance, features @ target / (unit * len(target)))
    return _Setup(features, scales, unit, _PENALTY_BY_SPREAD, np.asarray(ridge, float))
