"""The WMT metrics task's two measures of how well a metric follows people, with their errors.

Scores have the shape (systems, segments), with NaN where there is none. More is better.
"""

from typing import NamedTuple, Self

import numpy as np

from paratune.arrays import Booleans, Floats, Integers
from paratune.evaluation.statistics.intervals import ENOUGH_DOCUMENTS, by_unit, resampled_sums


class Resampled(NamedTuple):
    """A figure on the real data, followed by the same in each bootstrap sample of the units."""

    values: Floats
    units: int  # So many units count towards it.

    @property
    def value(self) -> float:
        return float(self.values[0])

    def minus(self, other: Self) -> "Resampled":
        """Both must come from the same samples."""
        return Resampled(np.round(self.values - other.values, 10), min(self.units, other.units))

    def interval(self, lowest: float = 0) -> list[float] | None:
        """Student's 95% interval, cut at `lowest` and at 1."""
        from scipy.special import stdtrit

        if (error := self._error()) is None:
            return None
        margin = float(stdtrit(self.units - 1, 0.975)) * error
        return [max(self.value - margin, lowest), min(self.value + margin, 1)]

    def p_value(self) -> float:
        """Tests a difference against 0, on both sides."""
        from scipy.special import stdtr

        if (error := self._error()) is None:
            return 1.0
        return float(2 * stdtr(self.units - 1, -abs(self.value) / max(error, 1e-12)))

    def _error(self) -> float | None:
        samples = self.values[1:][np.isfinite(self.values[1:])]
        if self.units < ENOUGH_DOCUMENTS or len(samples) < 2:
            return None
        return float(samples.std() * np.sqrt(self.units / (self.units - 1)))


class Agreement(NamedTuple):
    metric: Resampled
    guessing: float  # The better of a constant metric and a random one.
    p_value: float  # For the lead over guessing, or 1 if there is none.


def soft_pairwise_accuracy(
    own: Floats, people: Floats, units: Integers, samples: int, seed: int
) -> Agreement | None:
    """Compares how sure the metric and people are about each pair of systems.

    It is 1 minus the mean distance between their one-sided p-values (Thompson et al., 2024), each
    on the segments that the pair shares. They are the normal limit of the permutation test.

    Args:
        own, people: The metric's scores, and the ratings.
        units: Each segment's document, or else its own number.
        samples, seed: The bootstrap's.

    Returns:
        None if no two systems share a segment.
    """
    from scipy.special import ndtr

    ours, theirs, shared = _pair_differences(own, people)
    if not shared.any():
        return None
    statistics = np.stack([ours, ours**2, theirs, theirs**2, shared], -1)
    sums = resampled_sums(by_unit(statistics, units)[0], samples, seed)
    own_sums, own_squares, their_sums, their_squares, counts = np.moveaxis(sums, -1, 0)
    p_people = ndtr(their_sums / np.sqrt(their_squares + 1e-300))

    def accuracy(own_sums: Floats, against: Floats) -> Floats:
        distances = abs(ndtr(own_sums / np.sqrt(own_squares + 1e-300)) - against) * (counts > 0)
        with np.errstate(invalid="ignore"):  # A sample may miss every shared segment.
            return np.asarray(1 - distances.sum(1) / (counts > 0).sum(1))

    metric = Resampled(accuracy(own_sums, p_people), len({*units[shared.any(0)]}))
    # A constant metric has p = 0.5 throughout, which on average beats a random one.
    guessing = accuracy(0 * own_sums, p_people)[0].item()
    # Without its real differences, each sample is a random metric that is as noisy as this one.
    as_good = (accuracy(own_sums - own_sums[0], p_people[0])[1:] >= metric.value).sum().item()
    can_tell = metric.value > guessing and metric.units >= ENOUGH_DOCUMENTS
    return Agreement(metric, guessing, min(2 * (as_good + 1) / (samples + 1), 1) if can_tell else 1)


def tie_calibrated_accuracy(
    own: Floats, people: Floats, units: Integers, samples: int, seed: int
) -> Agreement | None:
    """The share of a segment's pairs that the metric orders or ties as people do.

    Scores count as tied up to the distance that gives the best mean over the segments (Deutsch et
    al., 2023). The arguments are those of `soft_pairwise_accuracy`.
    """
    ours, theirs, shared = _pair_differences(own, people)
    if not shared.any():
        return None
    weights = shared / shared.sum(0).clip(1)
    tied, ordered = weights * (theirs == 0), weights * (np.sign(ours) * np.sign(theirs) > 0)
    distances, places = np.unique(np.append(abs(ours[shared]), 0), return_inverse=True)
    gains = np.bincount(places[:-1], (tied - ordered)[shared], len(distances)).cumsum()
    right = np.where(abs(ours) <= distances[gains.argmax()], tied, ordered)
    statistics = np.stack([right.sum(0), tied.sum(0), weights.sum(0)], -1)
    sums = resampled_sums(by_unit(statistics[None], units)[0], samples, seed)[:, 0]
    with np.errstate(invalid="ignore"):
        accuracy, ties = sums[:, :2].T / sums[:, 2]
    # A constant metric gets the ties right, and a random one half of the rest.
    guessing, count = ties if ties[0] > 1 / 3 else (1 - ties) / 2, len({*units[shared.any(0)]})
    lead = (metric := Resampled(accuracy, count)).minus(Resampled(guessing, count))
    return Agreement(metric, guessing[0].item(), lead.p_value() if lead.value > 0 else 1)


def _pair_differences(own: Floats, people: Floats) -> tuple[Floats, Floats, Booleans]:
    """Returns both differences of each pair in each segment, and marks those that are known."""
    first, second = np.triu_indices(len(own), 1)
    ours, theirs = own[first] - own[second], people[first] - people[second]
    shared = np.isfinite(ours + theirs)
    return np.where(shared, ours, 0), np.where(shared, theirs, 0), shared
