"""Turns metrics, tables of scores and ratings into one shape: statistics by system and segment."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paratune.arrays import Booleans, Floats
from paratune.corpus.references import AlignedReference
from paratune.corpus.segments import WHOLE_SET, Origin, subsets_of
from paratune.errors import InputError, ParatuneError
from paratune.evaluation.compared import Compared
from paratune.evaluation.scores import NO_REFERENCE, RATINGS, Column, Scale
from paratune.evaluation.statistics.selection import Disagreement
from paratune.metrics.metric import ErrorSpan, Metric

SystemValues = Mapping[str, Sequence[float | None]]  # None marks a segment without a score.
SystemRaters = Mapping[str, Sequence[Mapping[str, float]]]  # Each rater's score of each segment.
_SMALL_SCALE = 1.5  # Scores that mostly lie below this are shown with four decimals.


@dataclass(frozen=True)
class Measure:
    column: Column
    scale: Scale
    signature: str
    numbers: list[int]  # The segments that it covers.
    statistics: Floats  # (systems, covered segments, columns)
    present: Booleans  # (systems, covered segments). A table may lack some scores.
    metric: Metric | None = None  # Without one, the statistics are [score, 1].
    raters: NDArray[np.object_] | None = None  # In the shape of `present`: each rater's score.
    # As (other systems, covered segments): each rater's score of the systems without an output.
    other_raters: NDArray[np.object_] | None = None
    errors: NDArray[np.object_] | None = None  # Likewise: the `ErrorSpan`s that a judge found.
    chosen_by: Disagreement | None = None  # It is given if a campaign chose the rated segments.

    def score(self, totals: Floats) -> Floats:
        return self.metric.score(totals) if self.metric else totals[..., 0] / totals[..., 1]

    def each_score(self) -> Floats:
        """Returns each system's score for each covered segment, or NaN where it has none."""
        scores = self.metric.score_each(self.statistics) if self.metric else self.statistics[..., 0]
        return np.where(self.present, scores, np.nan)

    def uneven_ratings(self) -> list[list[Mapping[str, float]]]:
        """Returns each rater's score by segment and system, unless a plain mean is right.

        The systems without an output come last. Their ratings help to tell how lenient a rater is.
        """
        rows = self.present.any(1)
        if self.raters is None and self.present[rows].all() and not self.chosen_by:
            return []
        scores = self.each_score()[rows].T
        raters = np.full(scores.shape, {}) if self.raters is None else self.raters[rows].T
        cells = [
            [{} if np.isnan(s) else own or {"": s} for s, own in zip(*segment, strict=True)]
            for segment in zip(scores, raters, strict=True)
        ]
        is_even = all(own.keys() == each[0].keys() for each in cells for own in each)
        if self.chosen_by:  # Its weights need every system's output.
            return cells
        if self.raters is not None and self.other_raters is not None:
            for other in filter(any, self.other_raters):
                cells = [[*own, cell] for own, cell in zip(cells, other, strict=True)]
        return [] if is_even else cells

    def relative_disagreement(self) -> Floats | None:
        rows = np.flatnonzero(self.present.any(1))
        return self.chosen_by.relative(rows, self.numbers) if self.chosen_by else None

    def on(self, numbers: Iterable[int], subset: str | None = None) -> "Measure":
        """Keeps only those of its segments that are among `numbers`."""
        kept = np.isin(self.numbers, numbers := list(numbers))
        return replace(
            self,
            column=self.column._replace(subset=subset or self.column.subset),
            numbers=np.array(self.numbers, int)[kept].tolist(),
            statistics=self.statistics[:, kept],
            present=self.present[:, kept],
            raters=None if self.raters is None else self.raters[:, kept],
            other_raters=None if self.other_raters is None else self.other_raters[:, kept],
            chosen_by=self.chosen_by and self.chosen_by.on(numbers),
            errors=None if self.errors is None else self.errors[:, kept],
        )

    def in_parts(self, subsets: Mapping[str, Iterable[int]]) -> list["Measure"]:
        """Returns a measure for each of the subsets in which it has a segment."""
        return [part for name, own in subsets.items() if (part := self.on(own, name)).numbers]

    def with_subsets(self, origins: Sequence[Origin]) -> list["Measure"]:
        """Adds a measure for each original language, unless that would repeat the whole."""
        if self.column.subset != WHOLE_SET:
            return [self]
        parts = self.in_parts(subsets_of(origins))
        return [self, *(part for part in parts if len(part.numbers) < len(self.numbers))]


class MetricRuns:
    """Runs each metric once for each reference, or just once if it reads no reference."""

    def __init__(self, compared: Compared, metrics: Sequence[Metric], numbers: list[int]) -> None:
        self._compared, self.numbers = compared, numbers
        absent = AlignedReference(NO_REFERENCE, WHOLE_SET, numbers, [])
        self._runs = [
            (metric, reference)
            for metric in metrics
            for reference in (compared.references if metric.reads_reference else []) or [absent]
            if not set(numbers).isdisjoint(reference.numbers)
        ]
        self._titles = Counter(metric.title for metric in metrics)
        # For each run of a judge, these are the errors by segment and system.
        self._errors: list[dict[int, list[tuple[ErrorSpan, ...] | None]]] = [{} for _ in self._runs]

    def statistics(self, numbers: Sequence[int]) -> list[Floats]:
        """Returns each run's statistics, for those of the segments that its reference covers."""
        return [self._statistics(run, set(numbers)) for run in range(len(self._runs))]

    def records(self, numbers: Sequence[int]) -> Iterable[list[object]]:
        """Gives the statistics of each segment in a form that a shard can store as JSON."""
        by_run = []
        for (_, reference), rows in zip(self._runs, self.statistics(numbers), strict=True):
            covered = sorted(set(numbers).intersection(reference.numbers))
            by_run.append(dict(zip(covered, rows.swapaxes(0, 1).tolist(), strict=True)))
        return (
            [[rows.get(number) for rows in by_run], [own.get(number) for own in self._errors]]
            for number in numbers
        )

    def from_records(self, records: Iterable[list[Any]]) -> list[Floats]:
        statistics, errors = zip(*records, strict=True)
        for number, by_run in zip(self.numbers, errors, strict=True):
            for known, by_system in zip(self._errors, by_run, strict=True):
                if by_system:
                    known[number] = [
                        None if own is None else tuple(ErrorSpan(*e) for e in own)
                        for own in by_system
                    ]
        by_run = zip(*statistics, strict=True)
        return [np.array([row for row in rows if row], float).swapaxes(0, 1) for rows in by_run]

    def measures(self, statistics: Sequence[Floats]) -> list[Measure]:
        found = []
        for (metric, reference), rows, errors in zip(
            self._runs, statistics, self._errors, strict=True
        ):
            covered = sorted(set(self.numbers).intersection(reference.numbers))
            spans = (own for number in covered for own in errors.get(number, ()))
            grid = np.fromiter(spans, object).reshape(len(covered), -1).T if errors else None
            title = metric.title if self._titles[metric.title] == 1 else metric.name
            measure = Measure(
                Column(reference.name, reference.subset, metric.name),
                replace(Scale.of(metric), title=title),
                metric.signature(len(reference.streams)),
                covered,
                rows,
                np.ones(rows.shape[:2], bool),
                metric,
                errors=grid,
            )
            if not (judged := [n for n in covered if None not in errors.get(n, ())]):
                raise ParatuneError(f"No segment has a verdict of {metric.name} on every system.")
            found.append(measure if judged == covered else measure.on(judged))
        return found

    def _statistics(self, run: int, wanted: set[int]) -> Floats:
        metric, reference = self._runs[run]
        outputs, sources = self._compared.outputs.values(), self._compared.sources
        numbers = [number for number in reference.numbers if number in wanted]
        if not numbers:
            return np.zeros((len(outputs), 0, 0))
        positions = [place for place, number in enumerate(reference.numbers) if number in wanted]
        # Systems often agree on a segment, and such a text is scored once.
        distinct: dict[tuple[int, str], int] = {}
        order = [
            [
                distinct.setdefault((place, output[n]), len(distinct))
                for place, n in enumerate(numbers)
            ]
            for output in outputs
        ]
        texts = (
            [text for _, text in distinct],
            [[stream[place] for place in positions] for stream in reference.streams],
            [place for place, _ in distinct],
            None if sources is None else [sources[number] for number in numbers],
        )
        rows = metric.statistics(*texts)
        if errors := metric.errors(*texts):
            by_segment = ([errors[row] for row in own] for own in zip(*order, strict=True))
            self._errors[run].update(zip(numbers, by_segment, strict=True))
        if not np.isfinite(rows).all():
            raise InputError(f"The metric {metric.name} gave a score that is no finite number.")
        return np.take(np.reshape(rows, (len(distinct), -1)), order, 0)


@dataclass(frozen=True)
class ScoreTable:
    """Another tool's scores or people's ratings, lined up with a test set."""

    values: SystemValues
    origin: str  # The name of its file.
    higher_is_better: bool = True
    is_stated: bool = False  # Whether the user gave that direction.
    raters: SystemRaters = field(default_factory=dict)  # It may have systems without an output.


def table_measure(
    name: str,
    table: ScoreTable,
    systems: Sequence[str],
    size: int,
    outputs: Mapping[str, Sequence[str]] | None = None,
) -> Measure:
    """Makes a measure of the ready scores of these systems, on a test set of this `size`.

    The `outputs` show whether a campaign chose the segments that people rated.
    """
    values = table.values
    absent = [system for system in systems if system not in values and name != RATINGS]
    if absent or values.keys().isdisjoint(systems):
        raise InputError(
            f"'{name}' has scores for {', '.join(values)}, but the systems are "
            f"{', '.join(systems)}."
        )
    for system in systems:
        if system in values and len(values[system]) != size:
            raise InputError(
                f"'{name}' has {len(values[system]):,} scores for {system}, but there are "
                f"{size:,} segments."
            )
    grid = np.array([values.get(system, [None] * size) for system in systems], float)
    present = np.isfinite(grid)
    if not present.any():
        raise InputError(f"'{name}' has no score for any segment.")
    decimals = 4 if np.quantile(abs(grid[present]), 0.95) <= _SMALL_SCALE else 2
    scale = Scale("mean rating" if name == RATINGS else name, table.higher_is_better, decimals)
    covered = np.flatnonzero(present.any(0)).tolist()
    raters = [table.raters.get(system, [{}] * size) for system in systems]
    others = [own for system, own in table.raters.items() if system not in systems]
    chosen_by = None
    if name == RATINGS and outputs and not present[present.any(1)].all():
        chosen_by = Disagreement.of([outputs[system] for system in systems])
    return Measure(
        Column(NO_REFERENCE, WHOLE_SET, name),
        scale,
        f"from:{table.origin}",
        covered,
        np.stack([np.where(present, grid, 0), present], -1)[:, covered],
        present[:, covered],
        raters=np.array(raters, object)[:, covered] if any(map(any, raters)) else None,
        other_raters=np.array(others, object)[:, covered] if others else None,
        chosen_by=chosen_by if chosen_by and chosen_by.explains(present) else None,
    )
