"""What a search for weights works on: the candidates' features and their metric statistics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.reranking.search.matrix import FeatureMatrix

_NUDGE = 1e-3


@dataclass(frozen=True)
class Problem:
    matrix: FeatureMatrix
    statistics: Floats  # (candidates, columns)
    objective: Callable[[Floats], Floats]  # It scores sums of statistics, and higher is better.
    # Whether a score of 0 means no overlap or no edits. Ratings and learned metrics have no such
    # fixed point, so the size of one of their scores says nothing.
    has_true_zero: bool = True

    def totals(self, weights: Mapping[str, float]) -> Floats:
        """Sums the picks' statistics. Without weights, all candidates tie and the first wins."""
        return np.asarray(self.statistics[self.matrix.choose(weights)].sum(0))

    def first_totals(self) -> Floats:
        """Sums the first candidates' statistics, even where a reranker would avoid one."""
        return np.asarray(self.statistics[self.matrix.offsets[:-1]].sum(0))

    def evaluate(self, weights: Mapping[str, float]) -> float:
        return float(self.objective(self.totals(weights)))

    def worth(self, totals: Floats) -> Floats:
        """Returns what each candidate adds to the objective near `totals`, to first order."""
        nudges = np.eye(len(totals)) * _NUDGE
        slopes = (self.objective(totals + nudges) - self.objective(totals - nudges)) / (2 * _NUDGE)
        return np.asarray(self.statistics @ slopes)

    def advantages(self) -> Floats:
        """Returns each candidate's lead over its segment's mean, on the scale of a whole score."""
        return self.matrix.centred(self.worth(self.totals({}))) * (len(self.matrix.offsets) - 1)

    def counted(self, counts: Integers) -> Self:
        """Returns the problem in which each segment counts as often as `counts` says."""
        each_row = counts[self.matrix.segments()]
        return replace(
            self,
            matrix=self.matrix.only(each_row > 0),
            statistics=(self.statistics * each_row[:, None])[each_row > 0],
        )

    def eligible(self) -> Self:
        """Returns the problem without the candidates that are avoided."""
        if (avoided := self.matrix.avoided) is None or not avoided.any():
            return self
        return replace(
            self, matrix=self.matrix.only(~avoided), statistics=self.statistics[~avoided]
        )

    def resampled(self, generator: np.random.Generator) -> Self:
        """Returns a bootstrap sample of the segments."""
        size = len(self.matrix.offsets) - 1
        return self.counted(np.bincount(generator.choice(size, size), minlength=size))

    def without(self, feature: str) -> Self:
        matrix = self.matrix
        names = [name for name in matrix.names if name != feature]
        values = np.delete(matrix.values, matrix.names.index(feature), 1)
        return replace(self, matrix=replace(matrix, names=names, values=values))
