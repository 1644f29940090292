"""An n-best list's features as one matrix, and the choice that weights make from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.corpus.candidates import Entry


@dataclass(frozen=True)
class FeatureMatrix:
    names: list[str]
    values: Floats  # (candidates, features)
    offsets: Integers  # segment s owns the rows offsets[s] to offsets[s + 1]

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        """A feature that only some candidates have is 0 for the others, as in Moses."""
        candidates = [candidate for entry in entries for candidate in entry.candidates]
        names = sorted(set[str]().union(*(candidate.features for candidate in candidates)))
        zeros = [0.0] * len(names)
        rows = [list(map(candidate.features.get, names, zeros)) for candidate in candidates]
        values = np.array(rows, float, order="F")
        return cls(names, values, np.cumsum([0, *(len(entry.candidates) for entry in entries)]))

    def segments(self) -> Integers:
        """The segment of each row."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def standardised(self) -> tuple[Floats, Floats]:
        """(features, candidates) differences within a segment, on one scale, and each divisor."""
        relative = self.values - self.values[self.offsets[self.segments()]]
        spread = np.sqrt((relative**2).mean(0))
        scales = np.where(spread > 0, spread, np.inf)
        return np.ascontiguousarray((relative / scales).T), scales

    def named(self, weights: Floats) -> dict[str, float]:
        """Only their direction matters, so their sizes are made to add up to 1."""
        return dict(zip(self.names, (weights / (abs(weights).sum() or 1)).tolist(), strict=True))

    def choose(self, weights: Mapping[str, float]) -> Integers:
        """Each segment's best row. A tie goes to the earlier one."""
        # Column by column, so that equal rows get equal sums, which BLAS does not promise.
        scores = np.zeros(len(self.values))
        for name, column in zip(self.names, self.values.T, strict=True):
            scores += weights.get(name, 0.0) * column
        starts = self.offsets[:-1]
        best = np.flatnonzero(scores == np.maximum.reduceat(scores, starts)[self.segments()])
        return best[best.searchsorted(starts)]
