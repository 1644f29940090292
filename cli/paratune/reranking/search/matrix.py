"""An n-best list as matrices: its features, its metric statistics, and the picks from them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Self

import numpy as np

from paratune.arrays import Booleans, Floats, Integers
from paratune.corpus.nbest.candidates import Entry
from paratune.errors import InputError

_MOST_ZEROS = 30_000_000  # Sparse features are held densely, and a search copies them a few times.
_NUDGE = 1e-3  # The step of the numerical derivative.


@dataclass(frozen=True)
class FeatureMatrix:
    names: list[str]
    values: Floats  # (candidates, features)
    offsets: Integers  # Segment s owns the rows from offsets[s] up to offsets[s + 1].
    sparse: frozenset[str] = frozenset()  # The features that were 0 where they were left out.
    avoided: Booleans | None = None  # The rows that are never chosen. Each segment has another.

    @classmethod
    def of(
        cls,
        entries: Sequence[Entry],
        wanted: Collection[str] | None = None,
        sparse: Collection[str] = (),
    ) -> Self:
        """Holds the `wanted` features, or else all. Only a sparse one may be left out anywhere."""
        candidates = [candidate for entry in entries for candidate in entry.candidates]
        # A candidate without rivals, such as a match from the memory, needs no features.
        alone = [entry.candidates[0] for entry in entries if len(entry.candidates) == 1]
        rivals = (c for entry in entries if len(entry.candidates) > 1 for c in entry.candidates)
        layouts = Counter(tuple(candidate.features) for candidate in rivals)
        holders = Counter({name: 0 for candidate in alone for name in candidate.features})
        for layout, count in layouts.items():
            holders.update(dict.fromkeys(layout, count))
        names = sorted(holders if wanted is None else wanted)
        with_gaps = [name for name in names if holders[name] < layouts.total()]
        if (zeros := sum(layouts.total() - holders[name] for name in with_gaps)) > _MOST_ZEROS:
            raise InputError(
                f"The list has {len(with_gaps):,} sparse features, which leave out {zeros:,} "
                f"values, and the limit is {_MOST_ZEROS:,}. Use fewer of them."
            )
        rows = (map(candidate.features.get, names, repeat(0.0)) for candidate in candidates)
        flat = np.fromiter(chain.from_iterable(rows), float, len(candidates) * len(names))
        values = np.asfortranarray(flat.reshape(len(candidates), len(names)))
        marked = set[str]().union(*(entry.sparse for entry in entries))
        for name in (name for name in with_gaps if name not in sparse):
            # Zero would be the best value of a log-probability, whatever its name suggests.
            if name not in marked or (values[:, names.index(name)] < 0).any():
                raise _lacking(entries, name)
        offsets = np.cumsum([0, *(len(entry.candidates) for entry in entries)])
        return cls(names, values, offsets, frozenset(with_gaps))

    def avoiding(self, rows: Iterable[bool]) -> Self:
        return replace(self, avoided=np.fromiter(rows, bool, len(self.values)))

    def only(self, rows: Booleans) -> "FeatureMatrix":
        """Keeps these rows, and the segments that still have any."""
        sizes = np.add.reduceat(rows.astype(np.int64), self.offsets[:-1])
        avoided = None if self.avoided is None else self.avoided[rows]
        offsets = np.cumsum([0, *sizes[sizes > 0]])
        return FeatureMatrix(self.names, self.values[rows], offsets, self.sparse, avoided)

    def segments(self) -> Integers:
        """Returns the segment of each row."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def centred(self, values: Floats) -> Floats:
        """Subtracts each segment's mean from an array that has one row for each candidate."""
        segments = self.segments()
        # Subtracting the first row keeps equal values exactly equal.
        relative = values - values[self.offsets[segments]]
        means = np.add.reduceat(relative, self.offsets[:-1]).T / np.diff(self.offsets)
        return np.asarray(relative - means.T[segments])

    def standardised(self) -> tuple[Floats, Floats]:
        """Returns each candidate's differences from its segment's first, and their scales.

        The differences have the shape (features, candidates), and are divided by the scales.
        A feature that never differs within a segment has an infinite scale.
        """
        relative = self.values - self.values[self.offsets[self.segments()]]
        spread = np.sqrt((relative**2).mean(0))
        scales = np.where(spread > 0, spread, np.inf)
        return np.ascontiguousarray((relative / scales).T), scales

    def named(self, weights: Floats) -> dict[str, float]:
        """Names the weights, and scales their sizes to add up to 1, which changes no choice."""
        return dict(zip(self.names, (weights / (abs(weights).sum() or 1)).tolist(), strict=True))

    def choose(self, weights: Mapping[str, float]) -> Integers:
        """Returns each segment's best row. A tie goes to the earlier one."""
        # Adding column by column gives equal rows equal sums, which BLAS does not promise.
        scores = np.zeros(len(self.values))
        for name, column in zip(self.names, self.values.T, strict=True):
            if weight := weights.get(name):
                scores += weight * column
        return self.best_rows(scores)

    def best_rows(self, scores: Floats) -> Integers:
        """Returns each segment's row with the highest score, among those that are not avoided."""
        if self.avoided is not None:
            scores = np.where(self.avoided, -np.inf, scores)
        starts = self.offsets[:-1]
        best = np.flatnonzero(scores == np.maximum.reduceat(scores, starts)[self.segments()])
        return best[best.searchsorted(starts)]


@dataclass(frozen=True)
class Problem:
    """What a search for weights works on: the features, and what each pick would score."""

    matrix: FeatureMatrix
    statistics: Floats  # (candidates, columns)
    objective: Callable[[Floats], Floats]  # It scores sums of statistics, and higher is better.
    # Whether a score of 0 means no overlap or no edits. Ratings and learned metrics have no such
    # fixed point, so the size of one of their scores says nothing.
    has_true_zero: bool = True

    def totals(self, weights: Mapping[str, float]) -> Floats:
        """Sums the picks' statistics. Without weights, all candidates tie and the first wins."""
        return np.asarray(self.statistics[self.matrix.choose(weights)].sum(0))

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


def _lacking(entries: Sequence[Entry], name: str) -> InputError:
    number, rank = next(
        (number, rank)
        for number, entry in enumerate(entries, 1)
        for rank, candidate in enumerate(entry.candidates, 1)
        if name not in candidate.features and len(entry.candidates) > 1
    )
    return InputError(
        f"Candidate {rank:,} of segment {number:,} (counted from 1) lacks the feature '{name}', "
        "which others have. Give every candidate a value for it, or remove it from the list."
    )
