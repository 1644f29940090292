"""How well a metric agrees with people, by system and by segment.

The scores are signed so that more is better. Agreement is therefore positive for TER too.
"""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.evaluation.measures import Measure
from paratune.evaluation.ratings.segment_files import LEAST_SYSTEMS
from paratune.evaluation.scores import (
    RATINGS,
    Accuracy,
    Column,
    Correlation,
    Level,
    MetricComparison,
    Resampling,
    Scores,
)
from paratune.evaluation.statistics.accuracy import (
    Agreement,
    soft_pairwise_accuracy,
    tie_calibrated_accuracy,
)

_LEAST_SAMPLES = 200  # The tests need samples, even where no intervals are wanted.


def by_system(scores: Scores, people: Mapping[str, float]) -> list[Correlation]:
    """Correlates each column's scores with those that `people` gave to the same systems."""
    columns = dict.fromkeys(each.column for each in scores.scores)
    return list(filter(None, (_by_system(scores, column, people) for column in columns)))


def add_agreement(
    scores: Scores,
    measures: Sequence[Measure],
    systems: Mapping[str, int],
    units: Integers,
    resampling: Resampling,
) -> None:
    """Gives `scores` each metric's agreement with the ratings, and the tests between the metrics.

    Args:
        measures: The columns. Each is judged by the ratings of its subset, or else of the whole.
        systems: Those that count, each with its row in the measures.
        units: Each segment's document, or else its own number.
    """
    rated = {each.column.subset: each for each in measures if each.column.metric == RATINGS}
    found: dict[tuple[Level, str], dict[Column, Agreement]] = {}
    has_intervals = bool(resampling.bootstrap)
    draws = max(resampling.bootstrap, _LEAST_SAMPLES), resampling.seed

    def accuracy(level: Level, column: Column, agreement: Agreement | None) -> Accuracy | None:
        if agreement is None:
            return None
        found.setdefault((level, column.subset), {})[column] = agreement
        interval = agreement.metric.interval() if has_intervals else None
        return Accuracy(agreement.metric.value, agreement.guessing, interval, agreement.p_value)

    for measure in measures:
        column = measure.column
        if column.metric == RATINGS or column.subset in scores.domains.keys() - rated:
            continue
        ratings = rated.get(column.subset, rated[scores.whole])
        own, people = (_each_score(each, ratings.numbers, systems) for each in (measure, ratings))
        arguments = own, people, units[ratings.numbers], *draws
        means = {
            score.system: ratings.scale.gain(score.score)
            for score in scores.scores
            if score.column == ratings.column and score.ranked and score.system in systems
        }
        if each := _by_system(scores, column, means):
            soft = accuracy("system", column, soft_pairwise_accuracy(*arguments))
            scores.correlations.append(replace(each, soft_accuracy=soft))
        if (both := np.isfinite(own + people)).sum() >= LEAST_SYSTEMS:
            each = _correlation(column, own, people, int(both.any(0).sum()))
            calibrated = accuracy("segment", column, tie_calibrated_accuracy(*arguments))
            scores.segment_correlations.append(replace(each, tie_calibrated_accuracy=calibrated))
    for (level, _), agreements in found.items():
        scores.metric_comparisons += _between_metrics(level, agreements, has_intervals)


def _between_metrics(
    level: Level, agreements: Mapping[Column, Agreement], has_intervals: bool
) -> Iterator[MetricComparison]:
    ranked = sorted(agreements, key=lambda column: -agreements[column].metric.value)
    for better, other in combinations(ranked, 2):
        lead = agreements[better].metric.minus(agreements[other].metric)
        yield MetricComparison(
            *(level, better.subset, better.metric, better.reference, other.metric, other.reference),
            *(lead.value, lead.interval(-1) if has_intervals else None, lead.p_value()),
        )


def _each_score(measure: Measure, numbers: list[int], systems: Mapping[str, int]) -> Floats:
    """Returns the signed scores of these segments and systems, with NaN where there is none."""
    part, found = measure.on(numbers), np.full((len(systems), len(numbers)), np.nan)
    found[:, np.isin(numbers, part.numbers)] = part.each_score()[list(systems.values())]
    return found if measure.scale.higher_is_better else -found


def _by_system(scores: Scores, column: Column, people: Mapping[str, float]) -> Correlation | None:
    pairs = [
        (scores.scale(column.metric).gain(each.score), people[each.system])
        for each in scores.scores
        if each.column == column and each.system in people
    ]
    if len(pairs) < LEAST_SYSTEMS:
        return None
    return _correlation(column, *np.array(pairs).T[..., None])


def _correlation(
    column: Column, own: Floats, people: Floats, segments: int | None = None
) -> Correlation:
    """The arrays have a row for each system, and NaN where there is no score."""
    from scipy import stats

    both = np.isfinite(own + people)
    with warnings.catch_warnings(action="ignore"):  # SciPy warns of constant scores, and gives NaN.
        found = [float(f(own[both], people[both])[0]) for f in (stats.pearsonr, stats.kendalltau)]
    pearson, kendall = (None if math.isnan(value) else value for value in found)
    systems = int(both.any(1).sum())
    return Correlation(*column, pearson, kendall, systems, _accuracy(own, people), segments)


def _accuracy(own: Floats, people: Floats) -> float | None:
    """Of the pairs of systems that people rank apart, returns the share that is ranked alike.

    A pair is taken within one column of the arrays. A tie in the metric counts as half right.
    """
    right = pairs = 0.0
    for first in range(len(own) - 1):
        ours, theirs = (np.sign(each[first] - each[first + 1 :]) for each in (own, people))
        ranked = np.isfinite(ours + theirs) & (theirs != 0)
        right += float((ours * theirs + 1)[ranked].sum()) / 2
        pairs += int(ranked.sum())
    return right / pairs if pairs else None
