"""How well a metric agrees with people, by system and by segment.

The scores are signed so that more is better. Agreement is therefore positive for TER too.
"""

import math
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from paratune.arrays import Floats
from paratune.evaluation.measures import Measure
from paratune.evaluation.ratings.segment_files import LEAST_SYSTEMS
from paratune.evaluation.scores import RATINGS, Column, Correlation, Scores


def by_system(scores: Scores, people: Mapping[str, float]) -> list[Correlation]:
    """Correlates each column's scores with those that `people` gave to the same systems."""
    columns: dict[Column, list[tuple[float, float]]] = {}
    for each in scores.scores:
        if each.system in people and each.metric != RATINGS:
            own = scores.scale(each.metric).gain(each.score)
            columns.setdefault(each.column, []).append((own, people[each.system]))
    return [
        _correlation(column, *np.array(pairs).T[..., None])
        for column, pairs in columns.items()
        if len(pairs) >= LEAST_SYSTEMS
    ]


def by_segment(measure: Measure, ratings: Measure, systems: Sequence[int]) -> Correlation | None:
    """Correlates the scores of all the translations that these systems have a rating for."""
    own, people = (
        each.scale.gain(1) * each.on(other.numbers).each_score()[list(systems)]
        for each, other in ((measure, ratings), (ratings, measure))
    )
    both = np.isfinite(own + people)
    if both.sum() < LEAST_SYSTEMS:
        return None
    return _correlation(measure.column, own, people, int(both.any(0).sum()))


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
