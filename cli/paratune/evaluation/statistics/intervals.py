"""Standard errors and 95% intervals.

A *unit* is what gets resampled: a segment, or a whole document. `statistics` always has the shape
(systems, units, columns), and a `score` function turns their sums into scores.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from paratune.arrays import Floats, Integers

Scorer = Callable[[Floats], Floats]
ENOUGH_DOCUMENTS = 5  # From here on, intervals by document keep their coverage.
_DRAWS_AT_ONCE = 1 << 22
_EXACT_IN_FLOAT32 = 1 << 24  # Every whole number below this has its own float32.
_DOMINANT = 0.9  # If one unit has more of the weight, the others cannot show its error.
# Student's 97.5% quantile as a series in 1 / df. Importing SciPy's would slow `score` by a third.
_STUDENT = 1.41, 1.59, 2.556, 2.8225, 2.3723, 1.95996


class Estimates(NamedTuple):
    """Some scores or differences, each split into what every unit contributes to it."""

    values: Floats  # (figures,)
    parts: Floats  # (figures, units). Each row adds up to its value.
    weights: Floats  # (figures, units). Each row adds up to 1.

    @classmethod
    def of(cls, values: Floats, parts: Floats, weights: Floats) -> Self:
        """Shares out by weight what the `parts` lack of their value."""
        rest = values - parts.sum(1)
        return cls(values, parts + weights * rest[:, None], np.broadcast_to(weights, parts.shape))

    def errors(self) -> Floats:
        """Jackknife standard errors, which allow for units of unequal size (Hansen, 2022)."""
        with np.errstate(divide="ignore", invalid="ignore"):
            found = np.sqrt(((self._residuals() / (1 - self.weights)) ** 2).sum(1))
        return np.where(self.weights.max(1) > 1 - 1e-9, np.inf, found)

    def intervals(self, samples: int, seed: int) -> list[list[float] | None]:
        """Student's interval, extended on each side to the bootstrap-t's (Efron, 1981).

        The bootstrap-t follows skewed ratings. A few units often miss the rare bad ones
        altogether, so its tails shrink from 2.5% each to half of that at five units.
        """
        if not samples:
            return [None] * len(self.values)
        counts, errors = (self.weights > 1e-12).sum(1), self.errors()
        studentised = self._studentised(counts, samples, seed)
        found: list[list[float] | None] = []
        for row, (value, count) in enumerate(zip(self.values, counts, strict=True)):
            if self.weights[row].max() > _DOMINANT:
                found.append(None)
                continue
            tail, least = 0.025 * count / (count + 5), np.polyval(_STUDENT, 1 / (count - 1))
            ordered, beyond = np.sort(studentised[:, row]), int(tail * samples)
            below, above = max(ordered[-1 - beyond], least), max(-ordered[beyond], least)
            found.append([float(value - below * errors[row]), float(value + above * errors[row])])
        return found

    def _residuals(self) -> Floats:
        return self.parts - self.weights * self.values[:, None]

    def _studentised(self, counts: Integers, samples: int, seed: int) -> Floats:
        """Returns each resample's shift over its own standard error, as (samples, figures)."""
        r, w = self._residuals(), self.weights
        moments = np.stack([w, r, r * r, r * w, w * w]).transpose(2, 0, 1)
        sums = np.concatenate(
            [weighted_sums(c, moments) for c in _resamples(samples, len(moments), seed)]
        )
        weight, total, squares, products, squared_weights = sums.swapaxes(0, 1)
        weight = weight.clip(1e-12)
        shift = total / weight
        variance = (squares - 2 * shift * products + shift**2 * squared_weights) / weight**2
        # A resample that repeats one unit has no spread, and would make the interval endless. So
        # has one that misses the few units on which two systems differ.
        sizes = abs(self.parts)
        telling = (sizes > 0.01 * sizes.max(1, keepdims=True)).sum(1)
        # A higher floor than that of five units would cost skewed ratings their coverage.
        floor = (r * r).sum(1) / telling.clip(counts.clip(1, ENOUGH_DOCUMENTS)) ** 3 + 1e-300
        return np.asarray(shift / np.sqrt(variance.clip(0) + floor))


class Difference(NamedTuple):
    value: float
    error: float  # The standard error. It is infinite for a single unit.
    interval: tuple[float, float] | None


def difference(score: Scorer, first: Floats, second: Floats, groups: Integers) -> Difference:
    """Returns how far one system is ahead of another on the same segments.

    Args:
        score: Turns summed statistics into scores, along the last axis.
        first, second: The two systems' statistics, as (segments, columns).
        groups: Each segment's document, or else its own number.
    """
    statistics, sizes = by_unit(np.stack([first, second]), groups)
    found = jackknife(lambda sums: (score(sums[0]) - score(sums[1]))[None], statistics, sizes)
    (ends,) = found.intervals(samples=1000, seed=12345)
    value, error = float(found.values[0]), float(found.errors()[0])
    return Difference(value, error, (ends[0], ends[1]) if ends else None)


def by_unit(statistics: Floats, units: Integers) -> tuple[Floats, Integers]:
    """Sums the statistics of each unit's segments, and counts those segments."""
    sizes = np.unique(units, return_counts=True)[1]
    ordered = statistics[:, np.argsort(units, kind="stable")]
    if len(sizes) == len(units):
        return ordered, sizes
    return np.add.reduceat(ordered, sizes.cumsum() - sizes, 1), sizes


def jackknife(score: Scorer, statistics: Floats, sizes: Integers) -> Estimates:
    """Finds each unit's part in a score by leaving it out (Quenouille, 1956; Tukey, 1958)."""
    totals, weights = statistics.sum(1, keepdims=True), sizes / sizes.sum()
    values = score(totals)
    without = score(totals - statistics) if len(sizes) > 1 else values
    return Estimates.of(values[:, 0], (values - without) * (1 - weights), weights)


def bootstrap_scores(score: Scorer, statistics: Floats, samples: int, seed: int) -> Floats:
    """Scores sacreBLEU's resamples of the units (Koehn, 2004), as (samples, systems)."""
    return score(resampled_sums(statistics, samples, seed)[1:])


def resampled_sums(statistics: Floats, samples: int, seed: int) -> Floats:
    """Returns the sums over all units, and then those of each resample."""
    rows = units_first(statistics)
    resampled = (weighted_sums(counts, rows) for counts in _resamples(samples, len(rows), seed))
    return np.concatenate([statistics.sum(1)[None], *resampled])


def percentile_intervals(resampled: Floats) -> list[list[float] | None]:
    """Returns sacreBLEU's interval for each column. It is too narrow for few units."""
    tail = len(resampled) // 40
    return list(np.sort(resampled, 0)[[tail, -1 - tail]].T.tolist())


def blocks(trials: int, units: int) -> Iterator[tuple[int, int]]:
    """Yields the shapes of the blocks of draws, which are small enough to fit in memory."""
    # Bits are drawn 32 at a time, so only a multiple of 32 leaves the draws as they are.
    step = 32 * min(max(_DRAWS_AT_ONCE // (32 * units), 1), 32)
    return ((min(step, trials - start), units) for start in range(0, trials, step))


def units_first(statistics: Floats) -> NDArray[np.floating]:
    """Puts the units first, and takes float32 where it gives exactly the same sums more quickly."""
    largest_sum = abs(statistics).max() * statistics.shape[1]
    is_exact = largest_sum < _EXACT_IN_FLOAT32 and (statistics == statistics.round()).all()
    return np.ascontiguousarray(statistics.swapaxes(0, 1), np.float32 if is_exact else np.float64)


def weighted_sums(weights: NDArray[np.integer], rows: NDArray[np.floating]) -> Floats:
    """Turns weights of the shape (trials, units) into sums of the `rows`, one for each trial."""
    return np.tensordot(weights.astype(rows.dtype), rows, 1).astype(np.float64)


def _resamples(samples: int, units: int, seed: int) -> Iterator[Integers]:
    """Yields how often each unit is drawn, in blocks of the shape (samples, units)."""
    generator = np.random.default_rng(seed)
    for size in blocks(samples, units):
        yield np.stack([np.bincount(row, minlength=units) for row in generator.choice(units, size)])
