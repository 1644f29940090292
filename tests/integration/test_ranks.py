"""Rank ranges, clusters, and each system against the best. The ratings are made up."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from paratune import compare
from paratune.evaluation.scores import Resampling, Scores
from paratune.evaluation.statistics.significance import rank_ranges
from support import paratune, write


def by_definition(ordered, differ):
    """WMT's ranges and clusters, counted one pair at a time."""
    found, cluster = [], 1
    for place, system in enumerate(ordered):
        above, below = ordered[:place], ordered[place + 1 :]
        losses, wins = (sum(differ(system, other) for other in side) for side in (above, below))
        found.append(([1 + losses, len(ordered) - wins], cluster))
        cluster += all(differ(a, b) for a in [*above, system] for b in below)
    return found


def rated(means, size=60, seed=0, **options):
    generator = np.random.default_rng(seed)
    ratings = {f"s{n}": generator.normal(50 + mean, 10, size) for n, mean in enumerate(means)}
    options.setdefault("resampling", Resampling(999, 200))
    return compare(dict.fromkeys(ratings, ["x"] * size), ratings=ratings, **options), ratings


def test_ranges_and_clusters_follow_the_definition():
    generator = np.random.default_rng(0)
    for size, share in itertools.product(range(1, 9), [0.2, 0.7, 0.9] * 5):
        differ = generator.random((size, size)) < share
        differ = np.triu(differ, 1) | np.triu(differ, 1).T
        assert rank_ranges(differ) == by_definition(range(size), differ.item)


@pytest.mark.parametrize("lower", [(), "ratings"])
@pytest.mark.parametrize("seed", range(4))
def test_stars_leads_gaps_and_ranks_tell_one_story(seed, lower):
    found, _ = rated([4, 0, 30, 8, 29, 3], seed=seed, lower_is_better=lower)
    (ranked,) = found.rankings(found.scores).values()
    names, p = [s.system for s in ranked], {s.system: s.p_values for s in ranked}
    assert [(s.rank, s.cluster) for s in ranked] == by_definition(
        names, lambda a, b: p[a][b] < 0.05
    )
    assert 2 <= ranked[-1].cluster <= 4
    assert [(gap.system, gap.baseline) for gap in found.gaps] == [(n, names[0]) for n in names[1:]]
    assert found.leads == [found.gaps[0].mirrored()]
    for each in (*found.comparisons, *found.gaps):
        assert p[each.system][each.baseline] == p[each.baseline][each.system] == each.p_value
        assert each.interval[0] < each.delta < each.interval[1]


def test_each_system_is_tested_against_those_below_it():
    """The oracle tries all 2 ** 10 swaps, and drops one system after the other."""
    found, ratings = rated([0, 6, 12, 18], 10, resampling=Resampling(20_000, 0), baseline="s0")
    order = sorted(ratings, key=lambda name: -ratings[name].mean())
    signs = np.array(list(itertools.product([1, -1], repeat=10)))

    def sizes(a, b):
        return abs(signs @ (gaps := ratings[a] - ratings[b])) / np.linalg.norm(gaps)

    p_values = {score.system: score.p_values for score in found.scores}
    for place, system in enumerate(order):
        left, p = sorted(order[place + 1 :], key=lambda other: sizes(system, other)[0]), 0
        while left:
            largest = np.max([sizes(*two) for two in itertools.combinations([system, *left], 2)], 0)
            other = left.pop()
            p = max(p, np.mean(largest >= sizes(system, other)[0] - 1e-9))
            if "s0" not in (system, other):  # The baseline's pairs keep their own tests.
                assert p_values[system][other] == pytest.approx(p, abs=0.012)


def test_equal_systems_are_seldom_ranked_apart():
    options = {"size": 30, "resampling": Resampling(199, 0)}
    tables = [rated([0] * 6, seed=seed, **options)[0] for seed in range(100)]
    assert sum(any(s.rank != [1, 6] for s in table.scores) for table in tables) <= 14
    assert sum(any(s.cluster > 1 for s in table.scores) for table in tables) <= 2


def test_copies_share_their_ranks_and_a_lone_system_is_first():
    texts = [f"one two three four {n}" for n in range(12)]
    worse = [f"one two three five {n}" for n in range(12)]
    found = compare({"a": worse, "b": worse}, texts).scores
    assert [(s.rank, s.cluster) for s in found] == [([1, 2], 1)] * 2
    (alone,) = compare({"a": worse}, texts).scores
    assert (alone.rank, alone.cluster, alone.p_values) == ([1, 1], 1, {})


def test_systems_that_cannot_be_compared_have_no_rank():
    ratings = {"a": [90, 80, 70, None, None, None], "b": [None, None, None, 60, 70, 80]}
    found = compare({name: list("uvwxyz") for name in ratings}, ratings=ratings)
    assert {(s.rank, s.cluster) for s in found.scores} == {(None, None)} and not found.gaps


def test_scores_that_were_stored_without_ranks_open():
    write("a", "one two three four")
    paratune("score", "a", "--ref", "a", "--out", "out")
    stored = json.loads(Path("out/scores.json").read_text())
    assert Scores.from_json(json.dumps(stored)).scores[0].rank == [1, 1]
    for key in ("rank", "cluster", "p_values"):
        del stored["scores"][0][key]
    old = Scores.from_json(json.dumps({"scores": stored["scores"]}))
    assert (old.scores[0].rank, old.gaps, old.whole) == (None, [], "all")
