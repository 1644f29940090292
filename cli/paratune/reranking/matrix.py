"""An n-best list's features as one matrix, and the choice that weights make from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from paratune.corpus.candidates import Entry


@dataclass(frozen=True)
class FeatureMatrix:
    names: list[str]
    values: NDArray[np.float64]  # (candidates, features)
    offsets: NDArray[np.int64]  # segment s owns the rows offsets[s] to offsets[s + 1]

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        """A feature that only some candidates have is 0 for the others, as in Moses."""
        candidates = [candidate for entry in entries for candidate in entry.candidates]
        names = sorted(set[str]().union(*(candidate.features for candidate in candidates)))
        zeros = [0.0] * len(names)
        rows = [list(map(candidate.features.get, names, zeros)) for candidate in candidates]
        values = np.array(rows, float, order="F")
        return cls(names, values, np.cumsum([0, *(len(entry.candidates) for entry in entries)]))

    def segments(self) -> NDArray[np.int64]:
        """The segment of each row."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def standardised(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(features, candidates) differences within a segment, on one scale, and each divisor."""
        relative = self.values - self.values[self.offsets[self.segments()]]
        spread = np.sqrt((relative**2).mean(0))
        scales = np.where(spread > 0, spread, np.inf)
        return np.ascontiguousarray((relative / scales).T), scales

    def named(self, weights: NDArray[np.float64]) -> dict[str, float]:
        """Only their direction matters, so their sizes are made to add up to 1."""
        return dict(zip(self.names, (weights / (abs(weights).sum() or 1)).tolist(), strict=True))

    def choose(self, weights: Mapping[str, float]) -> NDArray[np.int64]:
        """Each segment's best row. A tie goes to the earlier one."""
        # Column by column, so that equal rows get equal sums, which BLAS does not promise.
        scores = np.zeros(len(self.values))
        for name, column in zip(self.names, self.values.T, strict=True):
            scores += weights.get(name, 0.0) * column
        starts = self.offsets[:-1]
        best = np.flatnonzero(scores == np.maximum.reduceat(scores, starts)[self.segments()])
        return best[best.searchsorted(starts)]
