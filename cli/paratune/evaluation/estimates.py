"""Each system's score with its interval, and its difference from the baseline with a test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.evaluation.measures import Mask, Measure
from paratune.evaluation.scores import Comparison, Score
from paratune.evaluation.statistics.resampling import Resampling
from paratune.evaluation.statistics.significance import (
    bootstrap_intervals,
    by_document,
    randomisation_p_values,
)
from paratune.metrics.bleu import Bleu, length_part, length_ratio


@dataclass(frozen=True)
class Resampler:
    systems: Sequence[str]
    resampling: Resampling
    documents: Integers | None  # Each segment's document, if whole documents are resampled.

    def scores(self, measure: Measure) -> list[Score]:
        """Scores each system on the segments for which it has a score."""
        found = {}
        for group, mask in _alike(measure.present):
            statistics = self._units(measure, group, mask)
            intervals = self._intervals(measure, statistics)
            for number, totals, interval in zip(group, statistics.sum(1), intervals, strict=True):
                found[number] = Score(
                    self.systems[number],
                    *measure.column,
                    float(measure.score(totals)),
                    measure.signature,
                    int(mask.sum()),
                    interval,
                    length_ratio(totals) if isinstance(measure.metric, Bleu) else None,
                )
        return [found[number] for number in sorted(found)]

    def comparisons(self, measure: Measure, baseline: str) -> list[Comparison]:
        """Compares each system with the baseline, on the segments where both have a score."""
        base, found = self.systems.index(baseline), {}
        shared = measure.present & measure.present[base]
        shared[base] = False
        for group, mask in _alike(shared):
            statistics = self._units(measure, [base, *group], mask)
            totals, settings = statistics.sum(1), self.resampling
            values = measure.score(totals).tolist()
            p = randomisation_p_values(measure, statistics, 0, settings.trials, settings.seed)
            intervals = self._intervals(measure, statistics, baseline=0)
            for row, number in enumerate(group, 1):
                each = Comparison(
                    *(self.systems[number], baseline, *measure.column),
                    delta=values[row] - values[0],
                    p_value=p[row].item(),
                    interval=intervals[row],
                    segments=int(mask.sum()),
                )
                if isinstance(measure.metric, Bleu):
                    part = length_part(totals[row], totals[0])
                    each = replace(each, length_part=part, ngram_part=each.delta - part)
                found[number] = each
        return [found[number] for number in sorted(found)]

    def pair(self, measure: Measure, system: str, baseline: str) -> list[Comparison]:
        """Compares two systems, and returns nothing if they have no scored segment in common."""
        rows = [self.systems.index(name) for name in (baseline, system)]
        both = replace(measure, statistics=measure.statistics[rows], present=measure.present[rows])
        return replace(self, systems=[baseline, system]).comparisons(both, baseline)

    def _units(self, measure: Measure, systems: list[int], mask: Mask) -> Floats:
        statistics: Floats = measure.statistics[systems][:, mask]
        if self.documents is None:
            return statistics
        return by_document(statistics, self.documents[measure.numbers][mask])

    def _intervals(
        self, measure: Measure, statistics: Floats, baseline: int | None = None
    ) -> Sequence[list[float] | None]:
        samples, seed = self.resampling.bootstrap, self.resampling.seed
        # Resampling a single unit would give an interval of no width, which claims certainty.
        if not samples or statistics.shape[1] < 2:
            return [None] * len(statistics)
        return list(bootstrap_intervals(measure, statistics, samples, seed, baseline).tolist())


def _alike(present: Mask) -> Iterator[tuple[list[int], Mask]]:
    """Groups the systems that have scores for the same segments, and yields those segments."""
    groups: dict[bytes, list[int]] = {}
    for number in np.flatnonzero(present.any(1)).tolist():
        groups.setdefault(present[number].tobytes(), []).append(number)
    return ((group, present[group[0]]) for group in groups.values())
