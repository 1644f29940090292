"""Gives a table its figures: each score with its interval, and each difference with its test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.evaluation.measures import Measure
from paratune.evaluation.scores import SIGNIFICANCE, Column, Comparison, Resampling, Score
from paratune.evaluation.statistics import intervals, significance
from paratune.evaluation.statistics.intervals import ENOUGH_DOCUMENTS, Estimates
from paratune.metrics.bleu import Bleu, length_part, length_ratio
from paratune.warning import ScoreWarning

Pairs = list[tuple[int, int]]
_MANY_SEGMENTS = 200  # From here on sacreBLEU's intervals hold, so a metric gets those.


class TableEstimates:
    """The figures of one metric's table, whose tests are corrected together.

    Args:
        measures: The table's columns.
        systems: The names of the measures' rows.
        resampling: By default it takes whole documents, if there are enough of them.
        documents: Each segment's document, or None where that is not known.

    Attributes:
        scores: Each system's score in each column.
        leaders: Each column's best system and the next, if it has a best one.
        incomparable: For a column whose systems cannot all be compared, why not.
        warnings: What cannot be compared or tested. `compare` adds to them.
    """

    def __init__(
        self,
        measures: Sequence[Measure],
        systems: Sequence[str],
        resampling: Resampling,
        documents: Sequence[str | None],
    ) -> None:
        self._resampling, self.warnings = resampling, list[ScoreWarning]()
        units = self._units(measures, documents)
        self._samples = [
            _Sample(each, systems, units[each.numbers], resampling, self.by_document)
            for each in measures
        ]
        self.scores: list[Score] = []
        self.leaders: dict[Column, list[str]] = {}
        self.incomparable: dict[Column, str] = {}
        for sample in self._samples:
            self._add_scores(sample)

    def compare(
        self,
        baselines: Mapping[Column, str],
        *,
        picked: bool = False,
        only: Mapping[Column, str] | None = None,
    ) -> list[Comparison]:
        """Tests the systems against each column's baseline.

        Args:
            baselines: A column that has none, or no score for it, gets no tests.
            picked: Whether the baselines were picked for having won.
            only: The one system of each column whose test is wanted.
        """
        tested = [
            (sample, contrasts)
            for sample in self._samples
            if (contrasts := sample.contrasts(baselines.get(sample.measure.column), picked))
        ]
        if not tested:
            return []
        trials, seed, found = self._resampling.trials, self._resampling.seed, []
        corrections = significance.step_down([each for _, each in tested], trials, seed)
        for (sample, contrasts), floors in zip(tested, corrections, strict=True):
            rivals = [sample.names.index(only[sample.measure.column])] if only else sorted(floors)
            pairs = [(rival, contrasts.baseline) for rival in rivals]
            for rival, each in zip(rivals, sample.comparisons(pairs), strict=True):
                found.append(replace(each, p_value=max(each.p_value, floors[rival])))
            if self.by_document or not only:  # The card of a lead says it for segments.
                self.warnings += self._powerless(sample, pairs)
        return found

    def _units(self, measures: Sequence[Measure], documents: Sequence[str | None]) -> Integers:
        by, known = self._resampling.by, None not in documents
        count = len({documents[number] for each in measures for number in each.numbers})
        self.by_document = by == "document" or (by is None and known and count >= ENOUGH_DOCUMENTS)
        if self.by_document:
            return np.asarray(np.unique(np.array(documents, str), return_inverse=True)[1])
        if by is None and known and 1 < count < len(measures[0].numbers):
            message = (
                f"{count} documents are too few to resample, so segments are resampled. "
                "The intervals and tests hold for these documents, and maybe not for others."
            )
            self.warnings.append(ScoreWarning(message, metric=measures[0].column.metric))
        return np.arange(len(documents))

    def _add_scores(self, sample: "_Sample") -> None:
        scores, column, scale = sample.scores(), sample.measure.column, sample.measure.scale
        order = sorted(range(len(scores)), key=lambda n: -scale.gain(scores[n].score))
        best, doubt = [sample.names[n] for n in order[:2]], None
        if len(groups := dict.fromkeys(sample.groups.tolist())) > 1:
            names = (", ".join(np.array(sample.names)[sample.groups == n]) for n in groups)
            doubt = self.incomparable[column] = (
                f"{' cannot be compared with '.join(names)}, since they were scored on different "
                "segments or by different raters. Have the same people rate them on some of the "
                "same segments."
            )
        elif len(best) > 1:
            lead = scale.gain(sample.differences([(order[0], order[1])]).values[0])
            if lead < 0:
                doubt = (
                    f"{best[0]} has the best mean, but is behind {best[1]} by "
                    f"{scale.show(-lead)} on the segments that both have."
                )
            else:
                self.leaders[column] = best
        if doubt:
            message = f"No system is best by {scale.title}: {doubt}"
            self.warnings.append(ScoreWarning(message, None, *column))
        self.scores += (replace(score, ranked=not doubt) for score in scores)

    def _powerless(self, sample: "_Sample", pairs: Pairs) -> Iterator[ScoreWarning]:
        trials = self._resampling.trials
        for count in (sample.differences(pairs).weights > 1e-12).sum(1).tolist():
            if (least := significance.least_p_value(count, trials)) < SIGNIFICANCE:
                continue
            cause, advice = f"{count} segment(s)", ""
            if least == 1 / (trials + 1):
                cause = f"{trials} trial(s)"
            elif self.by_document:
                cause = f"{count} document(s)"
                advice = " For a result that holds just for these, add --resample-by segment."
            message = (
                f"A test with {cause} cannot reach significance: p is at least {least:.2g}, "
                f"however much the systems differ.{advice}"
            )
            yield ScoreWarning(message, None, *sample.measure.column)


class _Sample:
    """One column. Its systems are numbered among those that have a score in it."""

    def __init__(
        self,
        measure: Measure,
        systems: Sequence[str],
        units: Integers,
        resampling: Resampling,
        by_document: bool,
    ) -> None:
        rows = np.flatnonzero(measure.present.any(1))
        self.measure, self.names = measure, [systems[row] for row in rows.tolist()]
        self._present, self._settings = measure.present[rows], resampling
        self._units, numbers = np.unique(units, return_inverse=True)
        self._statistics, sizes = intervals.by_unit(measure.statistics[rows], numbers)
        self._totals = self._statistics.sum(1)
        self._as_sacrebleu = bool(measure.metric and resampling.bootstrap and not by_document) and (
            len(sizes) >= _MANY_SEGMENTS
        )
        if ratings := measure.uneven_ratings():
            from paratune.evaluation.statistics.adjustment import RatingModel

            self._model: RatingModel | None = RatingModel(ratings, numbers)
            self._levels, self.groups = self._model.scores(), self._model.groups
        else:
            self._model, self.groups = None, np.zeros(len(rows), int)
            self._levels = intervals.jackknife(measure.score, self._statistics, sizes)

    def scores(self) -> list[Score]:
        measure, values = self.measure, self._levels.values.tolist()
        if self._as_sacrebleu:
            ends = intervals.percentile_intervals(self._resampled)
        else:
            ends = self._levels.intervals(self._settings.bootstrap, self._settings.seed)
        return [
            Score(
                *(name, *measure.column, values[row], measure.signature),
                segments=int(self._present[row].sum()),
                interval=ends[row],
                length_ratio=length_ratio(totals) if isinstance(measure.metric, Bleu) else None,
                unadjusted=float(measure.score(totals)) if self._model else None,
            )
            for row, (name, totals) in enumerate(zip(self.names, self._totals, strict=True))
        ]

    def differences(self, pairs: Pairs) -> Estimates:
        if self._model:
            return self._model.differences(pairs)
        (values, parts, weights), (first, second) = self._levels, np.transpose(pairs)
        return Estimates(
            values[first] - values[second], parts[first] - parts[second], weights[first]
        )

    def contrasts(self, name: str | None, picked: bool) -> significance.Contrasts | None:
        """Returns None if no system can be compared with this baseline."""
        if name is None or name not in self.names:
            return None
        base = self.names.index(name)
        rivals = [n for n, own in enumerate(self.groups) if own == self.groups[base] and n != base]
        pairs = [(rival, base) for rival in rivals] + [*combinations(rivals, 2)] * picked
        if not pairs:
            return None
        if self._model:
            parts, mix = self._model.differences(pairs).parts, np.eye(len(pairs))
        else:  # A row for each system is far less work than one for each pair.
            first, second = np.eye(len(self.names))[np.transpose(pairs)]
            parts, mix = self._levels.parts - self._levels.parts[base], first - second
        return significance.Contrasts(pairs, base, self._units, parts, mix)

    def comparisons(self, pairs: Pairs) -> Iterator[Comparison]:
        """The pairs share their baseline. Their p-values are not yet corrected."""
        rivals, base, settings = [first for first, _ in pairs], pairs[0][1], self._settings
        found = self.differences(pairs)
        if self._as_sacrebleu:
            changes = self._resampled[:, rivals] - self._resampled[:, [base]]
            ends = intervals.percentile_intervals(changes)
        else:
            ends = found.intervals(settings.bootstrap, settings.seed)
        statistics = self._statistics[[base, *rivals]]
        if self._model:  # The baseline's row is zero, and the others hold the differences.
            parts = np.pad(found.parts, ((1, 0), (0, 0)))
            statistics = np.stack([parts, np.ones_like(parts)], -1)
        p = np.full(len(rivals), 1 / (settings.trials + 1))
        if (close := ~significance.is_beyond_chance(found.parts)).any():
            p[close] = significance.randomisation_p_values(
                self.measure.score, statistics[[True, *close]], settings.trials, settings.seed
            )
        for row, rival in enumerate(rivals):
            each = Comparison(
                *(self.names[rival], self.names[base], *self.measure.column),
                delta=found.values[row].item(),
                p_value=p[row].item(),
                interval=ends[row],
                segments=int((self._present[rival] & self._present[base]).sum()),
                uncorrected_p_value=p[row].item(),
            )
            if isinstance(self.measure.metric, Bleu):
                part = length_part(self._totals[rival], self._totals[base])
                each = replace(each, length_part=part, ngram_part=each.delta - part)
            yield each

    @cached_property
    def _resampled(self) -> Floats:
        samples, seed = self._settings.bootstrap, self._settings.seed
        return intervals.bootstrap_scores(self.measure.score, self._statistics, samples, seed)
