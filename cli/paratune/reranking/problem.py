"""What a search for weights works on: the candidates' features, and their metric statistics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.reranking.matrix import FeatureMatrix


@dataclass(frozen=True)
class Problem:
    matrix: FeatureMatrix
    statistics: Floats  # (candidates, columns)
    objective: Callable[[Floats], Floats]  # scores sums of statistics; more is better

    def totals(self, weights: Mapping[str, float]) -> Floats:
        """Without weights, every candidate ties and the first is chosen."""
        return np.asarray(self.statistics[self.matrix.choose(weights)].sum(0))

    def evaluate(self, weights: Mapping[str, float]) -> float:
        return float(self.objective(self.totals(weights)))

    def counted(self, counts: Integers) -> Self:
        """The problem in which each segment counts that often."""
        matrix, each_row = self.matrix, counts[self.matrix.segments()]
        offsets = np.cumsum([0, *np.diff(matrix.offsets)[counts > 0]])
        return replace(
            self,
            matrix=FeatureMatrix(matrix.names, matrix.values[each_row > 0], offsets),
            statistics=(self.statistics * each_row[:, None])[each_row > 0],
        )

    def resampled(self, generator: np.random.Generator) -> Self:
        """A bootstrap sample of the segments."""
        size = len(self.matrix.offsets) - 1
        return self.counted(np.bincount(generator.choice(size, size), minlength=size))

    def without(self, feature: str) -> Self:
        matrix = self.matrix
        names = [name for name in matrix.names if name != feature]
        values = np.delete(matrix.values, matrix.names.index(feature), 1)
        return replace(self, matrix=FeatureMatrix(names, values, matrix.offsets))
