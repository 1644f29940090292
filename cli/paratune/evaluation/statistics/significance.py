"""Paired significance tests, and their corrections for the number of tests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paratune.arrays import Booleans, Floats, Integers
from paratune.evaluation.statistics.intervals import Scorer, blocks, units_first, weighted_sums

_ROUNDING, _FLOAT32_ROUNDING = 1e-9, 1e-4


def randomisation_p_values(score: Scorer, statistics: Floats, trials: int, seed: int) -> Floats:
    """Tests each system against the first, by approximate randomisation (Riezler & Maxwell, 2005).

    The draws are sacreBLEU's. Unlike there, a trial that ties with the real difference counts, so
    identical systems get p = 1.

    Args:
        score: Turns summed statistics into scores, along the last axis.
        statistics: An array of (systems, units, columns), with the baseline first.
        trials: How often the units are swapped at random between the two systems.
        seed: Seeds those swaps.

    Returns:
        The two-sided p-value of each system after the first.
    """
    base, totals = statistics[0].sum(0), statistics[1:].sum(1)
    real = abs(score(totals) - score(base))
    changes = units_first(statistics[1:] - statistics[0])
    as_extreme = np.zeros(len(totals))
    for swaps in _swaps(trials, len(changes), seed):
        moved = weighted_sums(swaps, changes)
        as_extreme += (abs(score(totals - moved) - score(base + moved)) >= real - _ROUNDING).sum(0)
    return (as_extreme + 1) / (trials + 1)


def _swaps(trials: int, units: int, seed: int) -> Iterator[NDArray[np.uint8]]:
    """Yields the bits of `integers(2, dtype=bool)`, which sacreBLEU draws, but far more quickly."""
    generator = np.random.default_rng(seed)
    for shape in blocks(trials, units):
        count = shape[0] * units
        words = generator.integers(1 << 32, size=-(-count // 32), dtype=np.uint32)
        yield np.unpackbits(words.view(np.uint8), count=count, bitorder="little").reshape(shape)


def is_beyond_chance(parts: Floats) -> Booleans:
    """Marks the differences that no trial will reach: Hoeffding (1963) bounds p by 5e-11."""
    return np.asarray(abs(parts.sum(1)) > 7 * np.linalg.norm(parts, axis=1) + _ROUNDING)


def least_p_value(units: int, trials: int) -> float:
    """Even if every unit favours one system, 2 of the 2 ** units swaps are as extreme."""
    return max(0.5 ** (units - 1), 1 / (trials + 1))


class Contrasts(NamedTuple):
    """Differences between the systems of one column, as sums over units."""

    pairs: list[tuple[int, int]]  # Those that end with the baseline are the tests.
    baseline: int
    units: Integers  # The units that the column covers.
    parts: Floats  # (rows, units)
    mix: Floats  # (pairs, rows). `mix @ parts` is each unit's part in each difference.


def step_down(columns: Sequence[Contrasts], trials: int, seed: int) -> list[dict[int, float]]:
    """Corrects a table's tests for their number, by step-down max-T (Westfall & Young, 1993).

    The clearest difference is compared with the largest that chance makes among all the pairs.
    Then its system leaves, and the next is compared among the pairs that remain. For a baseline
    that was picked as the winner, give every pair of systems, since any could have won. That is
    the model confidence set (Hansen, Lunde & Nason, 2011).

    Returns:
        For each column and system, a floor for its test's own p-value.
    """
    mixes, observed, tests = [], {}, []
    for number, column in enumerate(columns):
        differences = column.mix @ column.parts
        spread = np.linalg.norm(differences, axis=1)
        spread[spread < _ROUNDING] = np.inf
        mixes.append((column.mix / spread[:, None]).astype(np.float32))
        for (system, other), size in zip(column.pairs, differences.sum(1) / spread, strict=True):
            if other == column.baseline:
                tests.append((number, system))
                observed[number, system] = abs(size)
    tests.sort(key=observed.__getitem__, reverse=True)
    step_of = {test: step for step, test in enumerate(tests)}
    last_steps = np.array(
        [
            min(step_of.get((number, system), len(tests)) for system in pair)
            for number, column in enumerate(columns)
            for pair in column.pairs
        ]
    )
    as_extreme = np.zeros(len(tests))
    units = np.unique(np.concatenate([column.units for column in columns]))
    parts = [np.zeros((len(column.parts), len(units)), np.float32) for column in columns]
    for own, column in zip(parts, columns, strict=True):
        own[:, np.searchsorted(units, column.units)] = column.parts
    for bits in _swaps(trials, len(units), seed) if len(tests) > 1 else ():
        swaps = bits.astype(np.float32).T
        sums = (own.sum(1, keepdims=True) - 2 * (own @ swaps) for own in parts)
        shuffled = abs(np.concatenate(list(map(np.matmul, mixes, sums))))
        largest = np.zeros(len(bits), np.float32)
        for step, test in reversed(list(enumerate(tests))):
            largest = np.maximum(largest, shuffled[last_steps == step].max(0))
            if step < len(tests) - 1:  # The last test stands alone.
                as_extreme[step] += (largest >= observed[test] - _FLOAT32_ROUNDING).sum()
    floors: list[dict[int, float]] = [{} for _ in columns]
    for (number, system), count in zip(tests, np.maximum.accumulate(as_extreme), strict=True):
        floors[number][system] = float(count + 1) / (trials + 1)
    return floors


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrects tests on separate test sets for their number (Holm, 1979)."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return list(corrected.clip(max=1)[np.argsort(order)].tolist())


def rank_sum_p_value(pairs: Sequence[tuple[float, float]]) -> float:
    """Wilcoxon's (1945) unpaired test, which Freitag et al. (2020) report for their ratings."""
    from scipy.stats import mannwhitneyu

    if all(first == second for first, second in pairs):
        return 1.0
    return float(mannwhitneyu(*zip(*pairs, strict=True)).pvalue)
