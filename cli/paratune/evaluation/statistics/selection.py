"""Carries figures over to the whole test set, from segments that were chosen for disagreement.

A campaign prefers segments on which the outputs differ. There all ratings are lower than usual,
and the gaps between systems are wider. How far the outputs differ is known for every segment,
rated or not, so the choice can be undone as in a survey, without knowing how it was made.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from paratune.arrays import Booleans, Floats, Integers

_FLOOR = 0.01  # Even a segment on which all outputs agree keeps a chance of being drawn.
_CHOSEN = 2.0  # Segments that differ by so many standard errors more than usual were chosen.
_FEW_EDGES = 0.4  # Runs have under this share of the starts and ends that single draws would give.
_REVERSED = 3.0  # In standard errors. It is high, since the other estimate is noisier.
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
        """Tells whether on some system's rated segments the outputs differ more than by chance.

        Args:
            rated: Which systems were rated on which segments, as (systems, segments).
        """
        weights, counts = self.among(np.flatnonzero(rated.any(1))), rated.sum(1)
        if _is_in_runs(rated.sum(0) > 0, weights):
            return False
        errors = weights.std() * np.sqrt(counts * (1 - counts / len(weights)))
        return bool((rated @ (weights - weights.mean()) > _CHOSEN * errors + 1e-6).any())

    def relative(self, systems: Integers, rated: Sequence[int]) -> Floats:
        """Returns these systems' distances on the rated segments, over each pair's usual one."""
        weights = self.distances[np.ix_(systems, systems)] + _FLOOR
        return np.asarray(weights[..., rated] / weights[..., self.numbers].mean(-1, keepdims=True))


def _is_in_runs(drawn: Booleans, weights: Floats) -> bool:
    """A campaign draws segments one by one. WMT rates whole documents, and its means must stand."""
    chances = (drawn.sum() * weights / weights.sum()).clip(max=1)
    expected = chances[1:] @ (1 - chances[:-1]) + chances[:-1] @ (1 - chances[1:])
    return bool(np.count_nonzero(np.diff(drawn)) < _FEW_EDGES * expected)


def level_weights(relative: Floats) -> Floats:
    """Weighs rated segments so that their mean disagreement is the whole set's.

    A segment counts inversely to its chance of being drawn. That is eased as far as the sample
    already resembles the set, and a regression removes what is left (Deville & Särndal, 1992).

    Args:
        relative: Each rated segment's disagreement, where the whole set's mean is 1.

    Returns:
        Weights whose mean is 1.
    """
    excess = relative.mean() - 1
    part = np.clip(excess / (excess + (1 / relative).mean() - 1 + 1e-12), 0, 1)
    weights = 1 - part + part / relative
    weights /= weights.mean()
    mean = (weights * relative).mean()
    spread = weights @ (relative - mean) ** 2 + _PRIOR_SEGMENTS * ((relative - 1) ** 2).mean()
    slope = len(relative) * (1 - mean) / (spread + 1e-12)
    return np.asarray(weights * (1 + slope * (relative - mean)))


def gap_weights(relative: Floats, gaps: Floats) -> Floats:
    """Weighs the segments for a difference between two systems, as for a mean.

    Those weights favour segments where the outputs nearly agree, which say least about who is
    ahead. So they may reverse the lead only beyond chance (Hausman, 1978). Short of that, all
    segments count alike, and the gap is taken to grow in proportion to the disagreement.
    """
    weights, alike = level_weights(relative), np.full(len(gaps), 1 / relative.mean())
    parts = (weights - alike) * gaps
    is_chance = abs(parts.sum()) <= _REVERSED * parts.std() * len(parts) ** 0.5
    return alike if is_chance and (weights @ gaps) * gaps.sum() < 0 else weights
