"""Means and gaps from segments that were chosen for disagreement, against the whole set's."""

import numpy as np
import pytest

from paratune.evaluation.statistics.adjustment import RatingModel
from paratune.evaluation.statistics.selection import Disagreement

SIZE, BOTH = 600, np.arange(2)
DISTANCE = np.random.default_rng(1).beta(2, 4, SIZE)
PAIR = Disagreement((1 - np.eye(2))[..., None] * DISTANCE, np.arange(SIZE))


def estimate(ratings, chosen):
    cells = [[{"": score} for score in ratings[:, n]] for n in chosen]
    model = RatingModel(cells, np.zeros(len(chosen), int), PAIR.relative(BOTH, chosen))
    return model.scores().values


def draw(generator, weights, count=150):
    return np.sort(generator.choice(SIZE, count, replace=False, p=weights / weights.sum()))


@pytest.mark.parametrize(
    "gap",
    [15 * DISTANCE, np.full(SIZE, 5), 60 * (DISTANCE - DISTANCE.mean()) - 2],
    ids=["in proportion", "constant", "reversed on the hard segments"],
)
def test_chosen_segments_give_the_whole_sets_means(gap):
    generator = np.random.default_rng(2)
    ratings = 90 - 60 * DISTANCE**0.5 - np.outer([0, 1], gap) + generator.normal(0, 3, (2, SIZE))
    samples = [draw(generator, PAIR.among(BOTH)) for _ in range(40)]
    plain = np.mean([ratings[0, chosen].mean() for chosen in samples])
    found = np.mean([estimate(ratings, chosen) for chosen in samples], 0)
    assert plain < ratings[0].mean() - 3 and found == pytest.approx(ratings.mean(1), abs=0.3)
    assert estimate(ratings, np.arange(SIZE)) == pytest.approx(ratings.mean(1))


def test_a_campaign_is_told_from_a_random_sample():
    generator = np.random.default_rng(3)

    def noticed(weights):
        samples = (np.isin(np.arange(SIZE), draw(generator, weights, 100)) for _ in range(100))
        return sum(PAIR.explains(np.stack([rated, rated])) for rated in samples)

    assert noticed(np.ones(SIZE)) <= 6 and noticed(PAIR.among(BOTH)) >= 98


def test_whole_documents_are_no_campaign_however_hard_they_are():
    rated = np.arange(SIZE) // 20 % 2 == 0
    harder = Disagreement(PAIR.distances * (1 + rated) / 2, PAIR.numbers)
    assert not harder.explains(np.stack([rated, rated]))
