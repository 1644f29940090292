"""One column of a table, split into the units that are resampled."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from paratune.arrays import Booleans, Floats, Integers
from paratune.corpus.segments import WHOLE_SET
from paratune.evaluation.measures import Measure
from paratune.evaluation.scores import DOMAIN_MEAN, Column, Comparison, Resampling, Scale, Score
from paratune.evaluation.statistics import intervals, significance
from paratune.evaluation.statistics.intervals import ENOUGH_DOCUMENTS, Estimates
from paratune.evaluation.statistics.significance import Pairs
from paratune.metrics.bleu import Bleu, length_part, length_ratio

Intervals = list[list[float] | None]
_MANY_SEGMENTS = 200  # From here on sacreBLEU's intervals hold, so a metric gets those.


class Sample(ABC):
    """A column's systems are numbered among those that have a score in it."""

    column: Column
    scale: Scale
    signature: str
    names: list[str]
    present: Booleans  # (systems, segments). It marks the segments that have a score.
    unit_of: Integers  # Each of those segments' unit.
    units: Integers
    levels: Estimates  # Each system's score.
    groups: Integers  # Systems of different groups cannot be compared.
    is_even: bool  # Whether all systems have the same segments and raters.
    is_campaign: bool  # Whether a campaign chose the segments.
    settings: Resampling
    limits = -np.inf, np.inf  # No score and no end of its interval lies beyond them.

    def scores(self) -> list[Score]:
        figures = self.names, self.levels.values.tolist(), self.present.sum(1).tolist()
        return [
            Score(name, *self.column, value, self.signature, segments, ends)
            for name, value, segments, ends in zip(*figures, self._intervals(), strict=True)
        ]

    def differences(self, pairs: Pairs) -> Estimates:
        if not self.is_even:
            return self._uneven_differences(pairs)
        (values, parts, weights), (first, second) = self.levels, np.transpose(pairs)
        return Estimates(
            values[first] - values[second], parts[first] - parts[second], weights[first]
        )

    def contrasts(self, pairs: Pairs, baselines: list[int]) -> significance.Contrasts:
        if self.is_even:  # A row for each system is far less work than one for each pair.
            first, second = np.eye(len(self.names))[np.transpose(pairs)]
            parts, mix = self.levels.parts - self.levels.parts[baselines[0]], first - second
        else:
            parts, mix = self.differences(pairs).parts, None
        return significance.Contrasts(pairs, baselines, self.units, parts, mix)

    def comparisons(self, pairs: Pairs) -> Iterator[Comparison]:
        """The pairs share their baseline. Their p-values are not yet corrected."""
        found = self.differences(pairs)
        p = np.full(len(pairs), 1 / (self.settings.trials + 1))
        if (close := ~significance.is_beyond_chance(found.parts)).any():
            p[close] = self._p_values(np.array(pairs)[close].tolist(), found.parts[close])
        figures = found.values.tolist(), p.tolist(), self._pair_intervals(pairs, found)
        for (rival, base), delta, p_value, ends in zip(pairs, *figures, strict=True):
            yield Comparison(
                *(self.names[rival], self.names[base], *self.column, delta, p_value),
                interval=ends,
                segments=int((self.present[rival] & self.present[base]).sum()),
                uncorrected_p_value=p_value,
            )

    @abstractmethod
    def _uneven_differences(self, pairs: Pairs) -> Estimates: ...

    def _intervals(self) -> Intervals:
        return self._intervals_of(self.levels, self.present, self.limits)

    def _pair_intervals(self, pairs: Pairs, differences: Estimates) -> Intervals:
        first, second = self.present[np.transpose(pairs)]
        # Two systems that share no segment are compared by way of others.
        used = np.where((first & second).any(1, keepdims=True), first & second, first | second)
        widest = self.limits[1] - self.limits[0]
        return self._intervals_of(differences, used, (-widest, widest))

    def _intervals_of(
        self, figures: Estimates, segments: Booleans, limits: tuple[float, float]
    ) -> Intervals:
        """A figure whose segments lie in a few units gets none: it would often exceed the scale.

        Dropping just the wide ones would be dishonest, since the rest hold far less often.
        """
        found = figures.intervals(self.settings.bootstrap, self.settings.seed)
        return [
            np.clip(ends, *limits).tolist()
            if ends and len(np.unique(self.unit_of[own])) >= ENOUGH_DOCUMENTS
            else None
            for ends, own in zip(found, segments, strict=True)
        ]

    def _p_values(self, pairs: Pairs, parts: Floats) -> Floats:
        """Swaps the units' parts in each difference with those of a baseline that is all zero."""
        statistics = np.pad(parts, ((1, 0), (0, 0)))[..., None]
        return significance.randomisation_p_values(
            lambda sums: sums[..., 0] / parts.shape[1],
            *(statistics, self.settings.trials, self.settings.seed),
        )


class MeasureSample(Sample):
    """The scores of one measure. `units` has the unit of each segment that it covers."""

    def __init__(
        self,
        measure: Measure,
        systems: Sequence[str],
        units: Integers,
        resampling: Resampling,
        by_document: bool,
    ) -> None:
        rows = np.flatnonzero(measure.present.any(1))
        if measure.column.subset != WHOLE_SET and _raters_keep_changing(measure, units):
            measure = replace(measure, raters=None)
        self.column, self.scale, self.signature = measure.column, measure.scale, measure.signature
        self._measure, self.names = measure, [systems[row] for row in rows.tolist()]
        self.present, self.settings = measure.present[rows], resampling
        self.unit_of = units
        self.units, numbers = np.unique(units, return_inverse=True)
        self._statistics, sizes = intervals.by_unit(measure.statistics[rows], numbers)
        self._totals = self._statistics.sum(1)
        self._as_sacrebleu = bool(measure.metric and resampling.bootstrap and not by_document) and (
            len(sizes) >= _MANY_SEGMENTS
        )
        self.is_campaign = measure.chosen_by is not None
        self.is_even = not (ratings := measure.uneven_ratings())
        if self.is_even:
            self.levels = intervals.jackknife(measure.score, self._statistics, sizes)
            self.groups = np.zeros(len(rows), int)
        else:
            from paratune.evaluation.statistics.adjustment import RatingModel

            self._model = RatingModel(ratings, numbers, measure.relative_disagreement())
            values, parts, weights = (each[: len(rows)] for each in self._model.scores())
            if self.is_campaign:  # A few lucky ratings could put a dropped system at 102 of 100.
                self.limits = np.nanmin(given := measure.each_score()), np.nanmax(given)
            self.levels = Estimates.of(values.clip(*self.limits), parts, weights)
            self.groups = self._model.groups[: len(rows)]

    def scores(self) -> list[Score]:
        is_bleu = isinstance(self._measure.metric, Bleu)
        return [
            replace(
                score,
                length_ratio=length_ratio(totals) if is_bleu else None,
                unadjusted=None if self.is_even else float(self._measure.score(totals)),
            )
            for score, totals in zip(super().scores(), self._totals, strict=True)
        ]

    def comparisons(self, pairs: Pairs) -> Iterator[Comparison]:
        for (rival, base), each in zip(pairs, super().comparisons(pairs), strict=True):
            if isinstance(self._measure.metric, Bleu):
                part = length_part(self._totals[rival], self._totals[base])
                yield replace(each, length_part=part, ngram_part=each.delta - part)
            else:
                yield each

    def _uneven_differences(self, pairs: Pairs) -> Estimates:
        return self._model.differences(pairs)

    def _intervals(self) -> Intervals:
        if self._as_sacrebleu:
            return intervals.percentile_intervals(self._resampled)
        return super()._intervals()

    def _pair_intervals(self, pairs: Pairs, differences: Estimates) -> Intervals:
        if self._as_sacrebleu:
            first, second = self._resampled.T[np.transpose(pairs)]
            return intervals.percentile_intervals((first - second).T)
        return super()._pair_intervals(pairs, differences)

    def _p_values(self, pairs: Pairs, parts: Floats) -> Floats:
        if not self.is_even:
            return super()._p_values(pairs, parts)
        statistics = self._statistics[[pairs[0][1], *(rival for rival, _ in pairs)]]
        return significance.randomisation_p_values(
            self._measure.score, statistics, self.settings.trials, self.settings.seed
        )

    @cached_property
    def _resampled(self) -> Floats:
        samples, seed = self.settings.bootstrap, self.settings.seed
        return intervals.bootstrap_scores(self._measure.score, self._statistics, samples, seed)


def _raters_keep_changing(measure: Measure, units: Integers) -> bool:
    """Tells whether each system has two raters for every three units, as in a domain of WMT's.

    Leniency can then hardly be measured. It need not be: it shows as noise among the units.
    """
    return measure.raters is not None and all(
        3 * len({rater for cell in cells for rater in cell}) >= 2 * len({*units[present]})
        for cells, present in zip(measure.raters, measure.present, strict=True)
    )


class DomainMean(Sample):
    """The mean of the domains' columns, for the systems that have a score in every one.

    A unit's part is its part in its domain's score, over the number of domains. The domains'
    distance from their mean stays in the error, which is all that a domain of one unit can show.
    """

    def __init__(self, domains: Sequence[Sample], names: list[str]) -> None:
        first, self._domains, self.names = domains[0], domains, names
        self.column = first.column._replace(subset=DOMAIN_MEAN)
        self.scale, self.signature, self.settings = first.scale, first.signature, first.settings
        self._rows = [np.array([each.names.index(name) for name in names]) for each in domains]
        own = list(zip(domains, self._rows, strict=True))
        self.present = np.hstack([each.present[rows] for each, rows in own])
        self.unit_of = np.concatenate([each.unit_of for each in domains])
        self.units = np.unique(self.unit_of)
        self.limits = min(d.limits[0] for d in domains), max(d.limits[1] for d in domains)
        self.is_even = all(each.is_even for each in domains)
        self.is_campaign = any(each.is_campaign for each in domains)
        groups = np.array([each.groups[rows] for each, rows in own])
        self.groups = np.unique(groups, return_inverse=True, axis=1)[1].ravel()
        self.levels = self._mean([Estimates(*(x[rows] for x in each.levels)) for each, rows in own])

    def _uneven_differences(self, pairs: Pairs) -> Estimates:
        own = zip(self._domains, self._rows, strict=True)
        return self._mean([each.differences(rows[np.array(pairs)].tolist()) for each, rows in own])

    def _mean(self, by_domain: Sequence[Estimates]) -> Estimates:
        values = np.mean([each.values for each in by_domain], 0)
        parts, weights = np.zeros((2, len(values), len(self.units)))
        for domain, each in zip(self._domains, by_domain, strict=True):
            places = np.searchsorted(self.units, domain.units)
            parts[:, places] += each.parts / len(by_domain)
            weights[:, places] += each.weights / len(by_domain)
        return Estimates(values, parts, weights)
