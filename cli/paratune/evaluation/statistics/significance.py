"""Paired approximate randomisation and bootstrap intervals, for many systems at once.

`statistics` always has the shape (systems, units, columns), where a unit is a segment or a whole
document. The random draws are sacreBLEU's for the same seed.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from paratune.arrays import Floats, Integers

_DRAWS_AT_ONCE = 1 << 22
_ROUNDING = 1e-9
_EXACT_IN_FLOAT32 = 1 << 24  # Every whole number below this has its own float32.


class Scorable(Protocol):
    def score(self, totals: Floats) -> Floats: ...


def randomisation_p_values(
    metric: Scorable, statistics: Floats, baseline: int, trials: int, seed: int
) -> Floats:
    """Returns a two-sided p-value for each system against the baseline.

    Unlike in sacreBLEU, a trial that ties with the real difference counts, so identical systems
    get p = 1.
    """
    totals = statistics.sum(1)
    real = abs(metric.score(totals) - metric.score(totals[baseline]))
    changes = _by_unit(statistics - statistics[baseline])
    generator, as_extreme = np.random.default_rng(seed), np.zeros(len(statistics))
    for size in _blocks(trials, statistics.shape[1]):
        moved = _weighted_sums(generator.integers(2, size=size, dtype=bool), changes)
        shuffled = abs(metric.score(totals - moved) - metric.score(totals[baseline] + moved))
        as_extreme += (shuffled >= real - _ROUNDING).sum(0)
    return (as_extreme + 1) / (trials + 1)


def bootstrap_intervals(
    metric: Scorable, statistics: Floats, samples: int, seed: int, baseline: int | None = None
) -> Floats:
    """Returns the two ends of each system's 95% interval, or those of its lead over a baseline."""
    generator, units = np.random.default_rng(seed), statistics.shape[1]
    blocks, by_unit = [], _by_unit(statistics)
    for size in _blocks(samples, units):
        drawn = generator.choice(units, size=size)
        counts = np.stack([np.bincount(row, minlength=units) for row in drawn])
        blocks.append(metric.score(_weighted_sums(counts, by_unit)))
    scores, tail = np.concatenate(blocks), samples // 40
    if baseline is not None:
        scores = scores - scores[:, [baseline]]
    return np.sort(scores, 0)[[tail, samples - tail - 1]].T


def by_document(statistics: Floats, documents: Integers) -> Floats:
    """Sums the statistics of each document's segments."""
    distinct, numbers = np.unique(documents, return_inverse=True)
    sums = np.zeros((len(distinct), len(statistics), statistics.shape[2]))
    np.add.at(sums, numbers, statistics.swapaxes(0, 1))
    return sums.swapaxes(0, 1)


def _blocks(trials: int, units: int) -> Iterator[tuple[int, int]]:
    """Yields the shapes of the blocks of draws, which are small enough to fit in memory."""
    # numpy draws bits 32 at a time, so only a multiple of 32 leaves the draws as they are.
    step = 32 * min(max(_DRAWS_AT_ONCE // (32 * units), 1), 32)
    return ((min(step, trials - start), units) for start in range(0, trials, step))


def _by_unit(statistics: Floats) -> NDArray[np.floating]:
    """Puts the units first, and takes float32 where it gives exactly the same sums more quickly."""
    largest_sum = abs(statistics).max() * statistics.shape[1]
    is_exact = largest_sum < _EXACT_IN_FLOAT32 and (statistics == statistics.round()).all()
    return np.ascontiguousarray(statistics.swapaxes(0, 1), np.float32 if is_exact else np.float64)


def _weighted_sums(weights: NDArray[np.bool_] | Integers, by_unit: NDArray[np.floating]) -> Floats:
    """Turns weights of the shape (trials, units) into sums of (trials, systems, columns)."""
    return np.tensordot(weights.astype(by_unit.dtype), by_unit, 1).astype(np.float64)
