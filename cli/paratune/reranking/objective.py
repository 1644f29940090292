"""What tuning aims at: a metric against references, people's ratings, or several metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from statistics import fmean

import numpy as np

from paratune.arrays import Floats
from paratune.corpus.nbest.candidates import Entry, batches
from paratune.corpus.references import AlignedReference
from paratune.errors import InputError
from paratune.evaluation.ratings.segment_scores import Matched
from paratune.metrics.bleu import LENGTH, REFERENCE_LENGTH, TOTALS, Bleu
from paratune.metrics.chrf import ORDER, Chrf
from paratune.metrics.metric import MeanMetric, Metric
from paratune.reranking.feature_kinds.by_metric import candidate_statistics
from paratune.reranking.search.matrix import FeatureMatrix, Problem


@dataclass(frozen=True)
class Objective:
    title: str
    statistics: Floats  # (candidates, columns)
    score: Callable[[Floats], Floats]  # It scores sums of statistics, in the metric's own units.
    higher_is_better: bool = True
    has_true_zero: bool = False
    decimals: int = 2
    # For a metric that rewards length, this scores the same sums by their wording alone.
    wording: Callable[[Floats], Floats] | None = None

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

    With `length_from`, BLEU and chrF reward length up to that reference's, and no further.
    """
    owners = np.repeat(covered, [len(entries[number].candidates) for number in covered])
    # The columns of the statistics that say how long the reference is.
    sizes = {Bleu: [REFERENCE_LENGTH], Chrf: list(range(ORDER, 2 * ORDER))}.get(type(metric))
    standard = None
    if length_from and sizes:
        if lacking := len(set(covered) - set(length_from.numbers)):
            raise InputError(f"--length-from lacks {lacking:,} of the segments that --ref covers.")
        standard = _statistics(metric, entries, covered, length_from)
    is_held = standard is not None
    # Each reference has its own columns, which are 0 for the segments that it does not cover.
    blocks = []
    for reference in references or [AlignedReference("", "", list(covered), [])]:
        rows = _statistics(metric, entries, reference.numbers, reference)
        inside = np.isin(owners, reference.numbers)
        if standard is not None:
            rows[:, sizes] = standard[inside][:, sizes]
        blocks.append(np.zeros((len(owners), rows.shape[1])))
        blocks[-1][inside] = rows
    count = len(blocks)

    def score(totals: Floats, only_wording: bool = False) -> Floats:
        each = totals.reshape(*totals.shape[:-1], count, -1)
        if isinstance(metric, Chrf):
            each = _adjusted_chrf(each, is_held, only_wording)
        elif only_wording:
            each = _bleu_wording(each, is_held)
        return np.asarray(metric.score(each).mean(-1))

    return Objective(
        metric.title,
        np.hstack(blocks),
        score,
        metric.higher_is_better,
        has_true_zero=not isinstance(metric, MeanMetric),
        decimals=metric.decimals,
        wording=partial(score, only_wording=True) if sizes else None,
    )


def _bleu_wording(totals: Floats, is_held: bool) -> Floats:
    """Takes away the brevity penalty, which rewards padding as much as the right words.

    Output that is shorter than the standard reference really lacks words. Its precisions become
    F-scores, which rise if the added words are right, and fall if they are padding.
    """
    totals = totals.copy()
    if is_held:
        lacking = (totals[..., [REFERENCE_LENGTH]] - totals[..., [LENGTH]]).clip(0)
        totals[..., TOTALS:] += lacking / 2
    totals[..., REFERENCE_LENGTH] = 0
    return totals


def _adjusted_chrf(totals: Floats, is_held: bool, only_wording: bool) -> Floats:
    """chrF rewards length by preferring recall to precision. For the wording they count alike."""
    proposed, known, matches = np.split(totals, 3, axis=-1)
    if is_held:  # Beyond the standard reference's length, recall is precision.
        known = np.maximum(known, proposed)
    if only_wording:
        proposed = known = (proposed + known) / 2
    return np.concatenate([proposed, known, matches], -1)


def ratings_objective(ratings: Sequence[float], name: str, higher_is_better: bool) -> Objective:
    statistics = np.column_stack([ratings, np.ones(len(ratings))])
    decimals = 2 if np.ptp(ratings) > 2 else 4  # Scores between 0 and 1 differ in later digits.

    def score(totals: Floats) -> Floats:
        return np.asarray(totals[..., 0] / totals[..., 1].clip(1e-300))

    return Objective(f"mean {name}", statistics, score, higher_is_better, decimals=decimals)


def without_leniency(table: Matched) -> dict[str, list[float | None]]:
    """Subtracts each rater's leniency, so that no system gains by having had a kinder rater."""
    raters = {name: own for name, own in table.raters.items() if any(own) and name in table.values}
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
    spreads = [float(o.problem(matrix).advantages().std()) or 1.0 for o in objectives]
    columns = list(pairwise(np.cumsum([0, *(o.statistics.shape[1] for o in objectives)])))

    def score(totals: Floats, only_wording: bool = False) -> Floats:
        scaled = []
        for each, (start, end), spread in zip(objectives, columns, spreads, strict=True):
            own = each.wording if only_wording and each.wording else each.score
            scaled.append(each.sign * own(totals[..., start:end]) / spread)
        return np.asarray(np.mean(scaled, 0))

    title = "standardised mean of " + " and ".join(objective.title for objective in objectives)
    statistics = np.hstack([objective.statistics for objective in objectives])
    wording = partial(score, only_wording=True) if any(o.wording for o in objectives) else None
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
        found.append(candidate_statistics(metric, batch, streams))
    return np.concatenate(found)
