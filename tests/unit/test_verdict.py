"""What tuning stores: the weights, the first-best or a pool's best system."""

import numpy as np
import pytest

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.reranking.reranker import Reranker
from paratune.reranking.settings import TuningSettings
from paratune.reranking.tuning import tune_on_ratings
from paratune.reranking.verdict import deal_folds


def pool(feature, systems="abc"):
    """`feature` has a row for each segment, and a column for each system."""
    return [
        Entry(None, [Candidate(f"{s}{n}", {"f": x}, s) for s, x in zip(systems, row, strict=True)])
        for n, row in enumerate(feature.tolist())
    ]


def tuned(entries, ratings, **settings):
    by_author = dict(zip(entries[0].authors(), ratings.T.tolist(), strict=True))
    return tune_on_ratings(entries, by_author, TuningSettings(**settings))


def picks(found, entries):
    return Reranker.from_report(found.report).choose(entries).candidates


def authors(candidates):
    return {candidate.system for candidate in candidates}


@pytest.fixture
def noise():
    generator = np.random.default_rng(1)
    return lambda size=60: generator.normal(size=(size, 3))


def test_weights_are_stored_just_if_their_gain_exceeds_its_standard_error(noise):
    outcomes = []
    for _ in range(20):
        ratings = noise()
        entries = pool(ratings + 6 * noise(), [None] * 3)
        kept = tuned(entries, ratings, keep_weights=True)
        ranks = [
            e.candidates.index(pick) for e, pick in zip(entries, kept.held_out_picks, strict=True)
        ]
        gains = ratings[range(60), ranks] - ratings[:, 0]
        ratio = gains.mean() / (gains.std(ddof=1) / 60**0.5 or 1)
        found = tuned(entries, ratings)
        if ratio > 1.02:
            assert (found.weights, found.held_out_picks) == (kept.weights, kept.held_out_picks)
        elif ratio < 1:
            assert (
                picks(found, entries) == found.held_out_picks == [e.candidates[0] for e in entries]
            )
        outcomes.append(found.report["stored"])
    assert min(map(outcomes.count, ("weights", "first_best"))) >= 5


@pytest.mark.parametrize("settings", [{}, {"folds": 3}])
def test_too_few_segments_store_the_baseline(noise, settings):
    entries = pool(ratings := noise(29) + np.array([0, 1, 0]))
    assert tuned(entries, ratings, keep_weights=True, **settings).weights == {"f": 1}
    found = tuned(entries, ratings, **settings)
    assert found.verdict.startswith("There is too little data")
    assert authors(picks(found, entries)) == authors(found.held_out_picks) == {"b"}


def test_the_best_system_is_chosen_inside_each_fold():
    """b is best on the whole set, but only by one segment that its own fold cannot see."""
    ratings = np.tile([1.0, 0, 0], (50, 1))
    ratings[0, 1] = 100
    found = tuned(pool(np.zeros((50, 3))), ratings)
    lead = found.report["cross_validation"]["best_system"]
    assert (lead["baseline"], lead["baseline_score"]) == ("b", pytest.approx(10 / 50))
    assert "b or in some folds a" in found.verdict


def test_weights_that_beat_only_the_folds_bad_choices_are_not_stored():
    """Every document favours a or b, and so makes the other folds choose the other one."""
    leads = np.repeat([1.1, 1.1, -1, -1, 0], 20)
    ratings = np.column_stack([leads, -leads])
    entries = pool(np.tile([[1, 0], [0, 1]], (50, 1)), "ab")
    ratings += 0.01 * np.tile([[1, 0], [0, 1]], (50, 1))
    entries = [entry.in_document(str(n // 20)) for n, entry in enumerate(entries)]
    found = tuned(entries, ratings)
    lead = found.report["cross_validation"]["best_system"]
    assert lead["difference"] > lead["standard_error"] and authors(found.held_out_picks) == {"a"}


def test_a_first_best_that_beats_every_system_is_stored(noise):
    ratings = noise()
    entries = pool(noise())
    for entry, own in zip(entries, ratings, strict=True):
        entry.candidates = [entry.candidates[n] for n in np.argsort(-own)]
    found = tune_on_ratings(entries, dict(zip("abc", ratings.T.tolist(), strict=True)))
    assert found.report["stored"] == "first_best"
    assert picks(found, entries) == [entry.candidates[0] for entry in entries]


def test_a_system_is_not_best_for_having_the_easy_segments(noise):
    """c is rated only where all score high, and is worse than a there."""
    ratings = noise(80) / 10 + np.array([0, -2, -1]) + np.repeat([0, 10], 40)[:, None]
    ratings[:40, 2] = np.nan
    found = tuned(pool(noise(80)), ratings)
    assert authors(found.held_out_picks) == {"a"} and "among the rated candidates" in found.verdict


def test_a_system_is_not_best_by_one_lucky_rating(noise):
    ratings = noise() / 10 + np.array([1, 0, np.nan])
    ratings[0, 2] = 3
    assert tuned(pool(noise()), ratings).report["best_system"] == "a"


def test_a_system_that_nobody_rated_is_not_picked(noise):
    entries = pool(feature := noise())
    ratings = feature * [1, 1, np.nan]
    found = tuned(entries, ratings)
    assert found.report["stored"] == "weights"
    assert authors(picks(found, entries)) == authors(found.held_out_picks) == {"a", "b"}
    assert "c" in authors(picks(tuned(entries, ratings, keep_weights=True), entries))


def test_the_runner_up_serves_where_the_best_system_is_flawed_or_missing(noise):
    entries, ratings = pool(noise()), noise() / 10 + np.array([0, 5, 1])
    entries[1].candidates[1].cut_off = True
    del entries[2].candidates[1]
    found = tuned(entries, ratings)
    assert [pick.system for pick in found.held_out_picks[:4]] == ["b", "c", "c", "b"]
    assert picks(found, entries) == found.held_out_picks
    assert picks(tuned(entries, ratings, checks=None), entries)[1].system == "b"


def test_avoiding_flaws_is_no_merit_of_the_weights(noise):
    entries, ratings = pool(noise(), [None] * 3), np.tile([3.0, 2, 1], (60, 1))
    for number in range(0, 60, 2):
        entries[number].candidates[0].cut_off, ratings[number, 0] = True, -20
    found = tuned(entries, ratings)
    assert found.report["stored"] == "first_best"
    assert "once that avoids flaws too" in found.verdict
    assert found.report["dev_score"] == {"before": -8.5, "after": 2.5}


@pytest.mark.parametrize(
    ("sizes", "expected"), [([8] * 5, True), ([10] * 4, False), ([36, 1, 1, 1, 1], False)]
)
def test_folds_keep_documents_whole_if_there_are_enough(sizes, expected):
    documents = [str(n) for n, size in enumerate(sizes) for _ in range(size)]
    assert deal_folds(documents, 3, seed=1).by_document == expected
