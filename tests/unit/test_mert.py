from itertools import combinations, pairwise

import numpy as np
import pytest

from paratune.reranking.search.matrix import FeatureMatrix, Problem
from paratune.reranking.search.mert import Mert


def ratio(totals):
    """Like BLEU, this is no sum over segments."""
    return totals[..., 0] / totals[..., 1]


def problem(seed):
    generator = np.random.default_rng(seed)
    offsets = np.cumsum([0, *generator.integers(1, 7, 8)])
    values = generator.normal(size=(offsets[-1], 3))
    values[:, 1] = generator.integers(3, size=offsets[-1])  # parallel lines, as word counts give
    statistics = generator.integers(1, 20, (offsets[-1], 2)).astype(float)
    return FeatureMatrix(["a", "b", "c"], values, offsets), statistics, generator


@pytest.mark.parametrize("seed", range(40))
def test_line_search_finds_what_brute_force_finds(seed):
    matrix, statistics, generator = problem(seed)
    mert = Mert(Problem(matrix, statistics, ratio))
    intercepts, feature = generator.normal(size=len(statistics)), seed % 3
    slopes, spans = mert.slopes[feature], list(pairwise(matrix.offsets))

    def value_at(step):
        heights = intercepts + step * slopes
        return ratio(statistics[[a + heights[a:b].argmax() for a, b in spans]].sum(0))

    crossings = sorted(
        (intercepts[i] - intercepts[j]) / (slopes[j] - slopes[i])
        for a, b in spans
        for i, j in combinations(range(a, b), 2)
        if slopes[i] != slopes[j]
    )
    probes = [crossings[0] - 1, *((a + b) / 2 for a, b in pairwise(crossings)), crossings[-1] + 1]
    step, value = mert.line_search(intercepts, feature)
    assert value == pytest.approx(max(map(value_at, probes)))
    assert value == pytest.approx(value_at(step))


@pytest.mark.parametrize("seed", range(20))
def test_tuning_is_repeatable_and_never_below_the_first_best(seed):
    matrix, statistics, _ = problem(seed)
    if seed % 2:  # the first candidates are the best, and no feature says so
        statistics[matrix.offsets[:-1]] = 20, 1
    mert = Mert(whole := Problem(matrix, statistics, ratio))
    weights = mert.tune(restarts=3, seed=seed)
    assert whole.evaluate(weights) >= ratio(statistics[matrix.offsets[:-1]].sum(0))
    assert weights == mert.tune(restarts=3, seed=seed)


@pytest.mark.long
def test_the_last_climbs_reach_summits_that_the_restarts_miss():
    gains = []
    for seed in range(10):
        generator = np.random.default_rng(seed)
        worth = generator.uniform(1, 9, 1000)
        values = worth[:, None] + generator.normal(0, 8, (1000, 12))
        matrix = FeatureMatrix(list("abcdefghijkl"), values, np.arange(0, 1001, 10))
        mert = Mert(whole := Problem(matrix, np.c_[worth, np.ones(1000)], ratio))
        starts = [np.zeros(12), *np.random.default_rng(seed).uniform(-1, 1, (20, 12))]
        restarted = max(whole.evaluate(mert._named(mert._climb(start))) for start in starts)
        gains.append(whole.evaluate(mert.tune(20, seed)) - restarted)
    assert min(gains) >= 0
    assert max(gains) > 0
