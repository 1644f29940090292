"""What tuning aims at: a metric against references, people's ratings, or several metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from paratune.arrays import Floats
from paratune.corpus.nbest.candidates import Entry, batches
from paratune.corpus.references import AlignedReference
from paratune.errors import InputError
from paratune.evaluation.ratings.segment_scores import Matched
from paratune.metrics.bleu import REFERENCE_LENGTH, Bleu
from paratune.metrics.chrf import Chrf
from paratune.metrics.metric import MeanMetric, Metric
from paratune.reranking.feature_kinds.by_metric import sources_for
from paratune.reranking.feature_kinds.kind import candidate_texts
from paratune.reranking.search.matrix import FeatureMatrix, Problem


@dataclass(frozen=True)
class Objective:
    title: str
    statistics: Floats  # (candidates, columns)
    score: Callable[[Floats], Floats]  # It scores sums of statistics, in the metric's own units.
    higher_is_better: bool = True
    has_true_zero: bool = False
    decimals: int = 2
    # For a metric that rewards length, the statistics from which `score` judges the wording alone.
    wording: Floats | None = None

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def problem(self, matrix: FeatureMatrix) -> Problem:
        """A search always maximises, so it sees the negative of a metric such as TER."""
        maximised = self.score if self.higher_is_better else lambda totals: -self.score(totals)
        return Problem(matrix, self.statistics, maximised, self.has_true_zero)


def metric_objective(
    metric: Metric,
    entries: Sequence[Entry],
    covered: Sequence[int],
    references: Sequence[AlignedReference],
    length_from: AlignedReference | None = None,
) -> Objective:
    """Returns the metric's mean over the references, on the entries whose numbers are `covered`.

    With `length_from`, BLEU's brevity penalty follows that reference instead.
    """
    owners = np.repeat(covered, [len(entries[number].candidates) for number in covered])
    if length_from and (lacking := len(set(covered) - set(length_from.numbers))):
        raise InputError(f"--length-from lacks {lacking:,} of the segments that --ref covers.")
    if length_from:
        lengths = _statistics(metric, entries, covered, length_from)[:, REFERENCE_LENGTH]
    # Each reference has its own columns, which are 0 for the segments that it does not cover.
    blocks = []
    for reference in references or [AlignedReference("", "", list(covered), [])]:
        rows = _statistics(metric, entries, reference.numbers, reference)
        inside = np.isin(owners, reference.numbers)
        if length_from:
            rows[:, REFERENCE_LENGTH] = lengths[inside]
        blocks.append(np.zeros((len(owners), rows.shape[1])))
        blocks[-1][inside] = rows
    count = len(blocks)

    def score(totals: Floats) -> Floats:
        return np.asarray(metric.score(totals.reshape(*totals.shape[:-1], count, -1)).mean(-1))

    rewards_length = isinstance(metric, Bleu | Chrf)
    return Objective(
        metric.title,
        np.hstack(blocks),
        score,
        metric.higher_is_better,
        has_true_zero=not isinstance(metric, MeanMetric),
        decimals=metric.decimals,
        wording=np.hstack([_wording(metric, each) for each in blocks]) if rewards_length else None,
    )


def _wording(metric: Metric, rows: Floats) -> Floats:
    """Takes away BLEU's brevity penalty, and chrF's preference for recall over precision."""
    if isinstance(metric, Bleu):
        return np.asarray(rows * (np.arange(rows.shape[1]) != REFERENCE_LENGTH))
    proposed, known, matches = np.split(rows, 3, axis=1)
    return np.hstack([(proposed + known) / 2, (proposed + known) / 2, matches])


def ratings_objective(ratings: Sequence[float], name: str, higher_is_better: bool) -> Objective:
    statistics = np.column_stack([ratings, np.ones(len(ratings))])
    decimals = 2 if np.ptp(ratings) > 2 else 4  # Scores between 0 and 1 differ in later digits.

    def score(totals: Floats) -> Floats:
        return np.asarray(totals[..., 0] / totals[..., 1].clip(1e-300))

    return Objective(f"mean {name}", statistics, score, higher_is_better, decimals=decimals)


def without_leniency(table: Matched) -> dict[str, list[float | None]]:
    """Subtracts each rater's leniency, so that no system gains by having had a kinder rater."""
    raters = {system: own for system, own in table.raters.items() if any(own)}
    segments = [cells for cells in zip(*raters.values(), strict=True) if any(cells)]
    if all(len({frozenset(cell) for cell in cells if cell}) == 1 for cells in segments):
        return table.values  # Within a segment the raters are the same, so leniency cancels.
    from paratune.evaluation.statistics.adjustment import RatingModel

    model = RatingModel(segments, np.zeros(len(segments), int))
    if model.groups.any():
        first, other = (list(raters)[n] for n in (0, model.groups.argmax()))
        raise InputError(
            f"The ratings cannot compare {first} with {other}, since other people rated them or "
            "on other segments. Have the same people rate both on some of the same segments."
        )
    return table.values | {
        system: [
            fmean(score - model.leniency[rater] for rater, score in cell.items()) if cell else value
            for cell, value in zip(own, table.values[system], strict=True)
        ]
        for system, own in raters.items()
    }


def combined(objectives: Sequence[Objective], matrix: FeatureMatrix) -> Objective:
    """Averages several metrics, each in units of its spread among a segment's candidates."""
    if len(objectives) == 1:
        return objectives[0]
    problems = [objective.problem(matrix) for objective in objectives]
    spreads = [float(problem.advantages().std()) or 1.0 for problem in problems]
    columns = list(pairwise(np.cumsum([0, *(o.statistics.shape[1] for o in objectives)])))

    def score(totals: Floats) -> Floats:
        parts = zip(problems, columns, spreads, strict=True)
        scaled = [p.objective(totals[..., a:b]) / spread for p, (a, b), spread in parts]
        return np.asarray(np.mean(scaled, 0))

    title = "standardised mean of " + " and ".join(objective.title for objective in objectives)
    statistics, wording = np.hstack([o.statistics for o in objectives]), None
    if any(o.wording is not None for o in objectives):
        wording = np.hstack([o.statistics if o.wording is None else o.wording for o in objectives])
    return Objective(title, statistics, score, decimals=3, wording=wording)


def _statistics(
    metric: Metric, entries: Sequence[Entry], numbers: Sequence[int], reference: AlignedReference
) -> Floats:
    """Returns a row for each candidate of the entries with these numbers."""
    positions = {number: position for position, number in enumerate(reference.numbers)}
    rest, found = iter(numbers), []
    for batch in batches(entries[number] for number in numbers):
        lines = [positions[next(rest)] for _ in batch]
        streams = [[stream[line] for line in lines] for stream in reference.streams]
        segments = [number for number, entry in enumerate(batch) for _ in entry.candidates]
        texts, sources = candidate_texts(batch), sources_for(metric, batch)
        found.append(metric.statistics(texts, streams, segments, sources))
    return np.concatenate(found)
