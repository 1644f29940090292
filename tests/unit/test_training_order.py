"""What an epoch holds and in which order, when it has many parts."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest

from paratune.engines.learning import Team
from paratune.training.dataset import Cursor, Dataset, Updates
from paratune.training.settings import Optimisation


class Numbered:
    """Stands for a corpus. Each pair's start is its own number, and every lookup is counted."""

    def __init__(self, size):
        self.size, self.looked_up = size, 0

    def __len__(self):
        return self.size

    def places(self, numbers):
        self.looked_up += len(numbers)
        return np.c_[numbers, numbers, 2 + numbers % 7, 2 + numbers % 5]


@pytest.fixture
def dataset(monkeypatch):
    monkeypatch.setattr("paratune.training.dataset._PART_SIZE", 100)
    return Dataset([Numbered(840), Numbered(60), Numbered(2)], [1, 2.5, 0.5], 40, seed=1)


def updates(dataset, epochs, cursor=(0, 0, 0)):
    return Updates(dataset, Optimisation(40, 1, 1, 3), epochs).starting_at(Cursor(*cursor))


def pairs(planned):
    return [tuple(row) for each in planned for b in each.batches for row in b[:, :2].tolist()]


def test_the_parts_together_hold_each_pair_as_often_as_its_weight_says(dataset):
    both = pairs(updates(dataset, 2))
    first, second = both[:991], both[991:]
    for epoch in (first, second):
        times = Counter((corpus, count) for (corpus, _), count in Counter(epoch).items())
        assert times == {(0, 1): 840, (1, 2): 30, (1, 3): 30, (2, 1): 1}
    assert len(set(first[:100]) & set(second[:100])) < 30
    assert abs(np.corrcoef(range(991), [number for _, number in first])[0, 1]) < 0.15
    assert len(pairs(updates(dataset, 0.35))) == pytest.approx(0.35 * 991, rel=0.05)


def test_the_order_goes_on_from_any_cursor(dataset):
    whole = list(updates(dataset, 1.5))
    for done in range(0, len(whole), 7):
        assert pairs(updates(dataset, 1.5, whole[done].after)) == pairs(whole[done + 1 :])


def test_a_start_in_a_huge_corpus_looks_at_one_part_only():
    corpus = Numbered(3 * 10**9)
    (update,) = islice(updates(Dataset([corpus], [1], 40, seed=1), None, (4, 20_000, 9)), 1)
    assert corpus.looked_up == 100_000 and all(0 <= n < len(corpus) for _, n in pairs([update]))


@pytest.mark.parametrize("size", [2, 3, 40])
def test_the_processes_share_out_an_update_whole(dataset, size):
    update, team, shares = next(updates(dataset, 1)), Team(), []
    for rank in range(size):
        team.rank, team.size = rank, size
        shares.append(update._replace(batches=update.share(team)))
    assert sorted(pairs(shares)) == sorted(pairs([update]))
