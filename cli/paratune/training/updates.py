"""Groups a dataset's batches into updates, and shares each update out to the processes."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from paratune.engines.learning import Team
from paratune.training.dataset import Dataset, Places
from paratune.training.settings import Optimisation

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
