"""A steadier search: the regularised score of candidates drawn by a softmax (minimum risk).

MERT's surface is made of steps, and its highest one is often luck. This one is smooth.
"""

import numpy as np
from scipy.optimize import minimize

from paratune.arrays import Floats
from paratune.reranking.problem import Problem

PENALTY = 1e-5  # chosen by cross-validation on newstest2018


def smooth_weights(problem: Problem, penalty: float = PENALTY) -> dict[str, float]:
    """Maximises the score over the first-best's, less `penalty` times the squared weights."""
    matrix, statistics = problem.matrix, problem.statistics
    (features, scales), starts, segments = (
        matrix.standardised(),
        matrix.offsets[:-1],
        matrix.segments(),
    )
    unit = problem.evaluate({}) or 1.0

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = weights @ features
        odds = np.exp(scores - np.maximum.reduceat(scores, starts)[segments])
        chances = odds / np.add.reduceat(odds, starts)[segments]
        totals = chances @ statistics
        nudges = np.eye(len(totals)) * 1e-3
        slopes = (problem.objective(totals + nudges) - problem.objective(totals - nudges)) / 2e-3
        worth = statistics @ slopes
        advantage = worth - np.add.reduceat(chances * worth, starts)[segments]
        value = problem.objective(totals) / unit - penalty * weights @ weights
        gradient = features @ (chances * advantage) / unit - 2 * penalty * weights
        return -100 * float(value), -100 * gradient

    found = minimize(loss, np.zeros(len(features)), jac=True, method="L-BFGS-B")
    return matrix.named(found.x / scales)
