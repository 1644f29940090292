"""What tuning maximises: the mean of a metric over the named references."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from paratune.corpus.candidates import Entry
from paratune.corpus.references import AlignedReference
from paratune.evaluation.metric import Metric


class Objective:
    def __init__(
        self, entries: Sequence[Entry], references: Sequence[AlignedReference], metric: Metric
    ) -> None:
        self._metric, self._references = metric, len(references)
        covered = sorted({number for reference in references for number in reference.numbers})
        self.entries = [entries[number] for number in covered]
        candidates = [(n, candidate.text) for n in covered for candidate in entries[n].candidates]
        # Each reference has its own columns, which are 0 for the segments that it doesn't cover.
        self.statistics = np.hstack([self._columns(candidates, r) for r in references])

    def score(self, totals: NDArray[np.float64]) -> NDArray[np.float64]:
        by_reference = totals.reshape(*totals.shape[:-1], self._references, -1)
        return np.asarray(self._metric.score(by_reference).mean(-1))

    def _columns(
        self, candidates: list[tuple[int, str]], reference: AlignedReference
    ) -> NDArray[np.float64]:
        positions = {number: position for position, number in enumerate(reference.numbers)}
        rows = [row for row, (number, _) in enumerate(candidates) if number in positions]
        found = self._metric.statistics(
            [candidates[row][1] for row in rows],
            reference.streams,
            [positions[candidates[row][0]] for row in rows],
        )
        columns = np.zeros((len(candidates), found.shape[1]))
        columns[rows] = found
        return columns
