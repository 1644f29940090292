"""Paired significance tests, and their corrections for the number of tests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paratune.arrays import Booleans, Floats, Integers
from paratune.evaluation.statistics.intervals import Scorer, blocks, units_first, weighted_sums

Pairs = list[tuple[int, int]]  # Each is a system and its baseline.
_BEYOND_CHANCE = 7  # For a difference of so many standard errors, Hoeffding (1963) gives p < 5e-11.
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
    """Marks the differences that no trial will reach."""
    return np.asarray(
        abs(parts.sum(1)) > _BEYOND_CHANCE * np.linalg.norm(parts, axis=1) + _ROUNDING
    )


def least_p_value(units: int, trials: int) -> float:
    """Even if every unit favours one system, 2 of the 2 ** units swaps are as extreme."""
    return max(0.5 ** (units - 1), 1 / (trials + 1))


class Contrasts(NamedTuple):
    """Differences between the systems of one column, as sums over units."""

    pairs: Pairs  # Those that end with a baseline are the tests.
    baselines: list[int]  # Each has its turn, and then leaves.
    units: Integers  # The units that the column covers.
    parts: Floats  # (rows, units)
    mix: Floats | None  # (pairs, rows). It makes the pairs of the rows, unless each row is a pair.

    def by_pair(self, rows: NDArray[np.floating]) -> NDArray[np.floating]:
        return rows if self.mix is None else self.mix.astype(rows.dtype) @ rows

    def differences(self) -> Floats:
        return np.asarray(self.by_pair(self.parts.sum(1)), float)


def step_down(
    columns: Sequence[Contrasts], trials: int, seed: int
) -> list[dict[tuple[int, int], float]]:
    """Corrects a table's tests for their number, by step-down max-T (Westfall & Young, 1993).

    The clearest difference is compared with the largest that chance makes among all the pairs.
    Then its system leaves, and the next is compared among the pairs that remain. For a baseline
    that was picked as the winner, give every pair of systems, since any could have won. That is
    the model confidence set (Hansen, Lunde & Nason, 2011).

    Returns:
        For each column and tested pair, its p-value. For the first baseline that is only a floor,
        to be combined with the test's own p-value.
    """
    spread = np.concatenate([np.linalg.norm(c.by_pair(c.parts), axis=1) for c in columns])
    spread[spread < _ROUNDING] = np.inf
    observed = abs(np.concatenate([column.differences() for column in columns])) / spread
    turns = list(_turns(columns, observed))
    as_extreme = np.zeros(len(observed))
    for shuffled in _shuffled(columns, trials, seed) if len(observed) > 1 else ():
        shuffled = abs(shuffled) / spread[:, None].astype(np.float32)
        for turn, steps in enumerate(turns):
            largest = np.zeros(shuffled.shape[1], np.float32)
            for test, leaving in reversed(steps):
                if observed[test] > _BEYOND_CHANCE:
                    break
                largest = np.maximum(largest, shuffled[leaving].max(0))
                if turn or test != steps[-1][0]:  # The last test stands alone.
                    reached = largest >= observed[test].item() - _FLOAT32_ROUNDING
                    as_extreme[test] += np.count_nonzero(reached)
    found: list[dict[tuple[int, int], float]] = [{} for _ in columns]
    places = [(own, pair) for own, each in zip(found, columns, strict=True) for pair in each.pairs]
    for steps in turns:
        tests = [test for test, _ in steps]
        for test, count in zip(tests, np.maximum.accumulate(as_extreme[tests]), strict=True):
            own, pair = places[test]
            own[pair] = float(count + 1) / (trials + 1)
    return found


def _turns(columns: Sequence[Contrasts], observed: Floats) -> Iterator[list[tuple[int, Integers]]]:
    """Yields each turn's tests from the clearest down, each with the pairs that leave after it.

    Both are numbered through the pairs of all columns.
    """
    numbered = [(number, *pair) for number, each in enumerate(columns) for pair in each.pairs]
    column, first, second = np.transpose(numbered)
    remaining = np.ones(len(numbered), bool)
    for turn in range(max(len(each.baselines) for each in columns)):
        baselines = [each.baselines[turn] if each.baselines[turn:] else -1 for each in columns]
        tests = np.flatnonzero(remaining & (second == np.take(baselines, column)))
        left, steps = remaining.copy(), []
        for test in tests[np.argsort(-observed[tests], kind="stable")].tolist():
            has_system = (first == first[test]) | (second == first[test])
            leaving = np.flatnonzero(left & has_system & (column == column[test]))
            left[leaving] = False
            steps.append((test, leaving))
        remaining[tests] = False
        yield steps


def _shuffled(
    columns: Sequence[Contrasts], trials: int, seed: int
) -> Iterator[NDArray[np.floating]]:
    """Yields every pair's difference after random swaps, in blocks of the shape (pairs, trials)."""
    units = np.unique(np.concatenate([column.units for column in columns]))
    parts = [np.zeros((len(column.parts), len(units)), np.float32) for column in columns]
    for own, column in zip(parts, columns, strict=True):
        own[:, np.searchsorted(units, column.units)] = column.parts
    for bits in _swaps(trials, len(units), seed):
        swaps = bits.astype(np.float32).T
        sums = (own.sum(1, keepdims=True) - 2 * (own @ swaps) for own in parts)
        yield np.concatenate(list(map(Contrasts.by_pair, columns, sums)))


def rank_ranges(differ: Booleans) -> list[tuple[list[int], int]]:
    """Returns each system's range of ranks and its cluster, as WMT does (Kocmi et al., 2024).

    Args:
        differ: Marks the pairs that differ significantly, with the systems from the best down.
    """
    size, beats = len(differ), np.triu(differ, 1)
    ranges = np.stack([1 + beats.sum(0), size - beats.sum(1)], 1)
    # A cluster begins where all systems above beat all from here on.
    clusters = np.cumsum([beats[:n, n:].all() for n in range(size)])
    return list(zip(ranges.tolist(), clusters.tolist(), strict=True))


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
