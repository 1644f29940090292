"""Shuffles the training pairs in a repeatable order, and groups them into batches and updates.

An epoch has parts of about 100,000 pairs. Each is a random sample of the epoch that is computed on
its own, so the cost of starting anywhere does not depend on the size of the corpus.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from paratune.engines.learning import Batch, Team
from paratune.training.encoded import MappedCorpus, Numbers
from paratune.training.settings import Optimisation

_PART_SIZE = 100_000  # This many pairs are sorted by length together.
# A row for each pair: its corpus, the starts of its source and target, and their lengths.
Places = Numbers


class Dataset:
    def __init__(
        self,
        corpora: Sequence[MappedCorpus],
        weights: Sequence[float],
        batch_tokens: int,
        seed: int,
    ) -> None:
        """With a weight of 2.5, each pair comes twice in an epoch, and half come a third time."""
        self._corpora, self._batch_tokens, self._seed = corpora, batch_tokens, seed
        self._amounts = [max(1, round(len(c) * w)) for c, w in zip(corpora, weights, strict=True)]
        self.parts = math.ceil(sum(self._amounts) / _PART_SIZE)

    def batches(self, epoch: int, part: int) -> list[Places]:
        # Every part draws the same numbers up to the jump, so that together they cover the epoch.
        bits = np.random.PCG64([self._seed, epoch])
        generator, found = np.random.Generator(bits), []
        for which, corpus in enumerate(self._corpora):
            turns = self._turns(self._amounts[which], part, generator)
            numbers = _shuffled(turns % len(corpus), len(corpus), generator)
            found.append(np.c_[np.full(len(numbers), which), corpus.places(numbers)])
        if part:
            generator = np.random.Generator(bits.jumped(part))
        places = np.concatenate(found)
        batches = self._cut(places[generator.permutation(len(places))])
        return [batches[index] for index in generator.permutation(len(batches))]

    def read(self, places: Places) -> Batch:
        sources, targets = [], []
        for which, source, target, source_length, target_length in places.tolist():
            sources.append(self._corpora[which].row(source, source_length))
            targets.append(self._corpora[which].row(target, target_length))
        for corpus in self._corpora:
            corpus.release()
        return sources, targets

    def _turns(self, amount: int, part: int, generator: np.random.Generator) -> Numbers:
        """Deals out the numbers below `amount` to the parts, starting each round at random."""
        firsts = np.arange(0, amount, self.parts)
        turns = firsts + (part + generator.integers(self.parts, size=len(firsts))) % self.parts
        return turns[turns < amount]

    def _cut(self, places: Places) -> list[Places]:
        lengths = places[:, 3:]
        longer = lengths.max(1)
        order = np.lexsort((lengths[:, 0] - lengths[:, 1], -longer))
        places, longer = places[order], longer[order]
        batches, start = [], 0
        while start < len(places):
            size = max(1, self._batch_tokens // int(longer[start]))
            batches.append(places[start : start + size])
            start += size
        return batches


def _shuffled(numbers: Numbers, size: int, generator: np.random.Generator) -> Numbers:
    """Maps the numbers below `size` one to one onto each other, at random."""
    if size <= _PART_SIZE:
        return generator.permutation(size)[numbers]
    # A stride that shares no factor with the size reaches every number, and needs no table.
    stride = int(generator.integers(1, 2**62 // size))
    while math.gcd(stride, size) > 1:
        stride += 1
    return (numbers * stride + generator.integers(size)) % size


def target_tokens(places: Places) -> int:
    return int(places[:, 4].sum())


def oversampled(
    weights: Sequence[float], sizes: Sequence[int], synthetic: Sequence[bool]
) -> list[float]:
    """Raises the real corpora's weights until they hold as many pairs as the synthetic ones."""
    amounts = np.multiply(weights, sizes)
    made, real = amounts[np.array(synthetic)].sum(), amounts[~np.array(synthetic)].sum()
    factor = float(made / real) if made > real > 0 else 1.0
    return [w if is_made else w * factor for w, is_made in zip(weights, synthetic, strict=True)]


T = TypeVar("T")
U = TypeVar("U")


class Cursor(NamedTuple):
    """Where the next batch is. It does not depend on the number of processes."""

    epoch: int
    part: int
    batch: int


class PlannedUpdate(NamedTuple):
    batches: list[Places]
    after: Cursor

    def share(self, team: Team) -> list[Places]:
        """Deals out whole batches evenly, and gives each process a slice of those left over."""
        whole = len(self.batches) // team.size * team.size
        slices = [each[team.rank :: team.size] for each in self.batches[whole:]]
        return [*self.batches[team.rank : whole : team.size], *filter(len, slices)]


@dataclass(frozen=True)
class Updates:
    dataset: Dataset
    optimisation: Optimisation
    epochs: float | None

    def expected(self) -> int | None:
        """Estimates their number from the first part."""
        if not self.epochs:
            return None
        batches, wanted = self.dataset.batches(0, 0), self.optimisation
        updates = len(batches) / wanted.accumulate
        if wanted.update_sentences:
            updates = min(updates, sum(map(len, batches)) / wanted.update_sentences)
        return math.ceil(updates * self.dataset.parts * self.epochs)

    def starting_at(self, cursor: Cursor) -> Iterator[PlannedUpdate]:
        wanted = self.optimisation
        while cursor.epoch < (self.epochs or math.inf):
            batches, pairs = list[Places](), 0
            for places, after in self._rest_of_epoch(cursor):
                batches.append(places)
                pairs += len(places)
                if len(batches) >= wanted.accumulate and pairs >= wanted.update_sentences:
                    yield PlannedUpdate(batches, after)
                    batches, pairs = [], 0
            cursor = Cursor(cursor.epoch + 1, 0, 0)
            if batches:
                yield PlannedUpdate(batches, cursor)

    def _rest_of_epoch(self, cursor: Cursor) -> Iterator[tuple[Places, Cursor]]:
        epoch, first, skipped = cursor
        parts = min((self.epochs or math.inf) - epoch, 1) * self.dataset.parts
        for part in range(first, math.ceil(parts)):
            batches = self.dataset.batches(epoch, part)
            for number in range(skipped, math.ceil(len(batches) * min(parts - part, 1))):
                yield batches[number], Cursor(epoch, part, number + 1)
            skipped = 0


def ahead(prepare: Callable[[T], U], items: Iterable[T]) -> Iterator[tuple[T, U]]:
    """Yields each item with what `prepare` makes of it, while a thread works on the next."""
    results = ((item, prepare(item)) for item in items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: next(results, None))
        while result := coming.result():
            coming = thread.submit(lambda: next(results, None))
            yield result
