"""Minimum error rate training (Och, 2003): exact line searches along features, with restarts."""

from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from paratune import progress
from paratune.arrays import Floats
from paratune.corpus.nbest.candidates import DECODER_SCORE
from paratune.reranking.search.envelope import add_scaled, running_totals, upper_envelopes
from paratune.reranking.search.problem import Problem

_NARROWEST = 1e-9  # A narrower interval is a rounding error, and no weight would land in it.
_LEAST_GAIN = 1e-6


class Mert:
    def __init__(self, problem: Problem) -> None:
        self._problem, matrix = problem, problem.matrix
        # The features are standardised, so that a random start favours none of them.
        self.slopes, self.scales = matrix.standardised()
        self._varying = np.flatnonzero(np.isfinite(self.scales)).tolist()
        # Small, unsigned row numbers take less of the cache and need no check for a sign.
        self._by_slope: Any = np.empty(self.slopes.shape, np.uint32)
        for start, end in pairwise(matrix.offsets):
            self._by_slope[:, start:end] = start + self.slopes[:, start:end].argsort(kind="stable")

    def tune(self, restarts: int, seed: int) -> dict[str, float]:
        """Searches from the decoder's own ranking, and then from `restarts` random points.

        At the end it restarts from the mean of the best weights, which often beats each of them.
        """
        problem = self._problem
        names, generator = problem.matrix.names, np.random.default_rng(seed)
        decoder = np.array([float(name == DECODER_SCORE) for name in names])
        starts = [decoder, *generator.uniform(-1, 1, (restarts, len(names)))]
        tracked = progress.track(starts, "restart", len(starts))
        climbed, best = [self._scored(self._climb(start)) for start in tracked], len(starts)
        while (best := best // 2) > 1:
            leaders = sorted(climbed, key=itemgetter(0))[-best:]
            mean = np.mean([weights / (abs(weights).sum() or 1) for _, weights in leaders], 0)
            climbed.append(self._scored(self._climb(mean)))
        # Zero weights tie every candidate and so pick the first. The result must be no worse.
        options = [*climbed, self._scored(np.zeros(len(names)))]
        return self._named(max(options, key=itemgetter(0))[1])

    def line_search(self, scores: Floats, feature: int) -> tuple[float, float]:
        """Returns the best change to one feature's weight, and the objective after it."""
        problem = self._problem
        first, positions, losers, winners = upper_envelopes(
            scores, self.slopes[feature], self._by_slope[feature], problem.matrix.offsets
        )
        order = positions.argsort()
        totals = running_totals(problem.statistics, first, losers, winners, order)
        values = problem.objective(totals.T)
        if not len(order):
            return 0.0, float(values[0])
        inner = positions[order]
        edges = np.concatenate([inner[:1] - 1, inner, inner[-1:] + 1])
        middles = (edges[:-1] + edges[1:]) / 2
        values[np.diff(edges) < _NARROWEST] = -np.inf
        best = np.flatnonzero(values == values.max())
        return float(middles[best[abs(middles[best]).argmin()]]), float(values.max())

    def _named(self, weights: Floats) -> dict[str, float]:
        return self._problem.matrix.named(weights / self.scales)

    def _scored(self, weights: Floats) -> tuple[float, Floats]:
        return self._problem.evaluate(self._named(weights)), weights

    def _climb(self, start: Floats) -> Floats:
        """Runs a line search for each feature in turn, until none of them gains anything."""
        weights, reached, in_vain = start.copy(), -np.inf, 0
        while in_vain < len(self._varying):
            weights /= abs(weights).sum() or 1
            scores = np.zeros(self.slopes.shape[1])
            add_scaled(scores, weights, self.slopes)
            for feature in self._varying:
                step, value = self.line_search(scores, feature)
                if value > reached + _LEAST_GAIN:
                    weights[feature] += step
                    add_scaled(scores, np.array([step]), self.slopes[feature : feature + 1])
                    reached, in_vain = value, 0
                if (in_vain := in_vain + 1) == len(self._varying):
                    break
        return weights
