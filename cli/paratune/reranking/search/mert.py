"""Minimum error rate training (Och, 2003): exact line searches along features, with restarts."""

from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from paratune import progress
from paratune.arrays import Floats, Integers
from paratune.compiling import compiled
from paratune.corpus.nbest.candidates import DECODER_SCORE
from paratune.reranking.search.matrix import Problem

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
        first, positions, losers, winners = _upper_envelopes(
            scores, self.slopes[feature], self._by_slope[feature], problem.matrix.offsets
        )
        order = positions.argsort()
        totals = _running_totals(problem.statistics, first, losers, winners, order)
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
            _add_scaled(scores, weights, self.slopes)
            for feature in self._varying:
                step, value = self.line_search(scores, feature)
                if value > reached + _LEAST_GAIN:
                    weights[feature] += step
                    _add_scaled(scores, np.array([step]), self.slopes[feature : feature + 1])
                    reached, in_vain = value, 0
                if (in_vain := in_vain + 1) == len(self._varying):
                    break
        return weights


def averaged_weights(problem: Problem, samples: int, seed: int) -> dict[str, float]:
    """Averages the weights that MERT finds on bootstrap samples, since each overfits differently.

    Each run's weights get length 1 in units of the features' spreads, so that all count alike.
    """
    generator, scales = np.random.default_rng(seed), problem.matrix.standardised()[1]
    spreads, total = np.nan_to_num(scales, posinf=0), np.zeros(len(scales))
    for start in generator.integers(2**32, size=samples).tolist():
        found = Mert(problem.resampled(generator)).tune(1, start)
        direction = np.array(list(found.values())) * spreads
        total += direction / (np.linalg.norm(direction) or 1)
    return problem.matrix.named(total / scales)


# The compiled inner loops. Segment s owns the candidates offsets[s] to offsets[s + 1].


@compiled
def _upper_envelopes(
    intercepts: Floats, slopes: Floats, by_slope: Integers, offsets: Integers
) -> tuple[Integers, Floats, Integers, Integers]:
    """Finds where each segment's best candidate changes as one weight grows.

    Each candidate's score is a line in that weight.
    Returns each segment's best candidate at minus infinity, then for every change its position,
    the candidate that loses the lead and the one that takes it.
    """
    first = np.empty(len(offsets) - 1, by_slope.dtype)
    positions, starts = np.empty(len(slopes)), np.empty(len(slopes))
    losers, winners = np.empty_like(by_slope), np.empty_like(by_slope)
    hull, contenders = np.empty_like(by_slope), np.empty_like(by_slope)
    changes = 0
    for segment in range(len(first)):
        size = 0
        lines = by_slope[offsets[segment] : offsets[segment + 1]]
        for line in _contenders(intercepts, lines, contenders):
            start = -np.inf
            if size and slopes[line] == slopes[hull[size - 1]]:
                if intercepts[line] <= intercepts[hull[size - 1]]:
                    continue
                size -= 1
            while size:
                top = hull[size - 1]
                start = (intercepts[top] - intercepts[line]) / (slopes[line] - slopes[top])
                if size == 1 or start > starts[size - 1]:
                    break
                size -= 1
            hull[size], starts[size] = line, start
            size += 1
        first[segment] = hull[0]
        for index in range(1, size):
            positions[changes] = starts[index]
            losers[changes], winners[changes] = hull[index - 1], hull[index]
            changes += 1
    return first, positions[:changes], losers[:changes], winners[:changes]


@compiled
def _contenders(intercepts: Floats, lines: Integers, room: Integers) -> Integers:
    """Leaves out the many lines that start below both a flatter and a steeper one.

    The loops avoid `if`, because the processor would mispredict those branches.
    """
    count, highest, peak = 0, -np.inf, 0
    for rank in range(len(lines)):
        is_record = intercepts[lines[rank]] > highest
        room[count], highest = lines[rank], max(highest, intercepts[lines[rank]])
        count, peak = count + is_record, max(peak, rank * is_record)
    end, highest = len(lines) - 1, -np.inf
    for rank in range(len(lines) - 1, peak, -1):
        is_record = intercepts[lines[rank]] >= highest
        room[end], highest = lines[rank], max(highest, intercepts[lines[rank]])
        end -= is_record
    for index in range(end + 1, len(lines)):
        room[count] = room[index]
        count += 1
    return room[:count]


@compiled
def _running_totals(
    statistics: Floats, first: Integers, losers: Integers, winners: Integers, order: Integers
) -> Floats:
    """Sums the picks' statistics before and after each change, as (columns, intervals).

    The changes happen in `order`. Their effects are gathered beforehand, segment by segment,
    since that reads the large table of statistics from start to end.
    """
    columns = statistics.shape[1]
    effects, running = np.empty((len(order), columns)), np.zeros(columns)
    for change in range(len(order)):
        for column in range(columns):
            gained, lost = statistics[winners[change], column], statistics[losers[change], column]
            effects[change, column] = gained - lost
    for candidate in first:
        for column in range(columns):
            running[column] += statistics[candidate, column]
    totals = np.empty((columns, len(order) + 1))
    totals[:, 0] = running
    for interval, change in enumerate(order, 1):
        for column in range(columns):
            running[column] += effects[change, column]
            totals[column, interval] = running[column]
    return totals


@compiled
def _add_scaled(scores: Floats, weights: Floats, slopes: Floats) -> None:
    """Adds each feature's slopes times its weight to the scores, without a temporary array."""
    for feature, weight in enumerate(weights):
        for candidate in range(len(scores)):
            scores[candidate] += weight * slopes[feature, candidate]
