"""Carries figures over to the whole test set, from segments that were chosen for disagreement.

A campaign prefers segments on which the outputs differ. There all ratings are lower than usual,
and the gaps between systems are wider. How far the outputs differ is known for every segment,
rated or not, so a survey's ratio and regression estimators undo the choice (Cochran, 1977).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from paratune.arrays import Booleans, Floats, Integers

_FLOOR = 0.01  # Even a segment on which all outputs agree keeps a chance of being drawn.
_CHOSEN = 2.0  # Segments that differ by so many standard errors more than usual were chosen.
_NOT_IN_PROPORTION = 3.0  # In standard errors. It is high, since the other estimate is noisier.
_PRIOR_SEGMENTS = 3  # A slope counts as flat on so many, lest a few ratings send a mean far off.


@dataclass(frozen=True)
class Disagreement:
    """How far each two systems' outputs differ on each segment, from 0 for the same text to 1."""

    distances: Floats  # (systems, systems, segments)
    numbers: Integers  # Figures are estimated for these segments.

    @classmethod
    def of(cls, outputs: Sequence[Sequence[str]]) -> Self:
        """Takes the share of characters that must be deleted or inserted, in any script."""
        from rapidfuzz.distance import Indel
        from rapidfuzz.process import cpdist

        found = np.zeros((len(outputs), len(outputs), len(outputs[0])))
        for a, b in combinations(range(len(outputs)), 2):
            distances = cpdist(outputs[a], outputs[b], scorer=Indel.normalized_distance)
            found[a, b] = found[b, a] = distances
        return cls(found, np.arange(len(outputs[0])))

    def on(self, numbers: Iterable[int]) -> Self:
        return replace(self, numbers=np.intersect1d(self.numbers, np.fromiter(numbers, int)))

    def among(self, systems: Integers) -> Floats:
        """Returns each segment's weight in a campaign's draw for these systems."""
        pairs = max(len(systems) * (len(systems) - 1), 1)
        return np.asarray(self.distances[np.ix_(systems, systems)].sum((0, 1)) / pairs + _FLOOR)

    def explains(self, rated: Booleans) -> bool:
        """Tells whether the rated outputs differ more than those of a random sample would.

        Args:
            rated: Which systems were rated on which segments, as (systems, segments).
        """
        excess = variance = 0.0
        patterns, counts = np.unique(rated, axis=1, return_counts=True)
        for systems, count in zip(patterns.T, counts, strict=True):
            weights = self.among(np.flatnonzero(systems))
            relative = weights / weights.mean()
            excess += (relative[(rated.T == systems).all(1)] - 1).sum()
            variance += count * relative.var() * (1 - count / len(relative))
        return bool(excess > _CHOSEN * variance**0.5 + 1e-6)

    def relative(self, systems: Integers, rated: Sequence[int]) -> Floats:
        """Returns these systems' distances on the rated segments, over each pair's usual one."""
        weights = self.distances[np.ix_(systems, systems)] + _FLOOR
        return np.asarray(weights[..., rated] / weights[..., self.numbers].mean(-1, keepdims=True))


def level_weights(relative: Floats) -> Floats:
    """Weighs rated segments so that their mean is that of segments with the usual disagreement.

    Args:
        relative: Each rated segment's disagreement, where the whole set's mean is 1.

    Returns:
        The regression estimator's weights, whose mean is 1.
    """
    centred = relative - relative.mean()
    spread = (centred**2).sum() + _PRIOR_SEGMENTS * ((relative - 1) ** 2).mean() + 1e-12
    return np.asarray(1 + len(relative) * (1 - relative.mean()) * centred / spread)


def gap_weights(relative: Floats, gaps: Floats) -> Floats:
    """Weighs the segments for a difference between two systems, which is 0 where they agree.

    The gap is taken to grow in proportion to the disagreement, so all segments are scaled down
    alike. If the ratings contradict that (Hausman, 1978), they are weighed as for a mean.
    """
    ratio, regression = np.full(len(gaps), 1 / relative.mean()), level_weights(relative)
    parts = (regression - ratio) * (gaps - relative * gaps.mean() / relative.mean())
    return regression if abs(parts.sum()) > _NOT_IN_PROPORTION * np.linalg.norm(parts) else ratio
