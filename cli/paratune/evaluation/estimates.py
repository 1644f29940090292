"""Gives a table its figures: each score with its interval and rank, and each difference's test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.corpus.segments import WHOLE_SET
from paratune.evaluation.measures import Measure
from paratune.evaluation.samples import DomainMean, MeasureSample, Sample
from paratune.evaluation.scores import SIGNIFICANCE, Column, Comparison, Resampling, Score
from paratune.evaluation.statistics import significance
from paratune.evaluation.statistics.intervals import ENOUGH_DOCUMENTS
from paratune.evaluation.statistics.significance import Contrasts, Pairs
from paratune.warning import ScoreWarning


class TableEstimates:
    """The figures of one metric's table, whose tests are corrected together.

    Args:
        measures: The table's columns.
        systems: The names of the measures' rows.
        resampling: By default it takes whole documents, if there are enough of them.
        documents: Each segment's document, or None where that is not known.
        mean: The columns are domains, and those of each reference get a column for their mean.

    Attributes:
        leaders: Each column's best system and the next, if it has a best one.
        incomparable: For a column whose systems cannot all be compared, why not.
        units: The number of each segment's unit, which is its document or itself.
        warnings: What cannot be compared or tested. `compare` and `rank` add to them.
    """

    def __init__(
        self,
        measures: Sequence[Measure],
        systems: Sequence[str],
        resampling: Resampling,
        documents: Sequence[str | None],
        *,
        mean: bool = False,
    ) -> None:
        self._resampling, self.warnings = resampling, list[ScoreWarning]()
        self.units = self._units(measures, documents)
        samples: list[Sample] = [
            MeasureSample(each, systems, self.units[each.numbers], resampling, self.by_document)
            for each in measures
        ]
        self._samples = list(_with_means(samples, systems)) if mean else samples
        self._scores: dict[Sample, list[Score]] = {}
        self.leaders: dict[Column, list[str]] = {}
        self.incomparable: dict[Column, str] = {}
        self._orders: dict[Sample, list[int]] = {}  # From the best down, where there is a best.
        self._tested: dict[Sample, dict[tuple[int, int], Comparison]] = {}
        for sample in self._samples:
            self._add_scores(sample)

    @property
    def scores(self) -> list[Score]:
        """Each system's score in each column. They have ranks once `rank` has been called."""
        return [score for column in self._scores.values() for score in column]

    def compare(self, baselines: Mapping[Column, str], *, picked: bool = False) -> list[Comparison]:
        """Tests the systems against each column's baseline.

        Args:
            baselines: A column that has none, or no score for it, gets no tests.
            picked: Whether the baselines were picked for having won.
        """
        contrasts, found = dict[Sample, Contrasts](), []
        for sample in self._samples:
            if (name := baselines.get(sample.column)) in sample.names:
                base = sample.names.index(name)
                comparable = np.flatnonzero(sample.groups == sample.groups[base]).tolist()
                if rivals := [n for n in comparable if n != base]:
                    pairs = [(n, base) for n in rivals] + [*combinations(rivals, 2)] * picked
                    contrasts[sample] = sample.contrasts(pairs, [base])
        for sample, floors in self._floors(contrasts).items():
            pairs = sorted(floors)
            found += self._tests(sample, pairs, floors)
            self.warnings += self._powerless(sample, pairs)
        return found

    def rank(self) -> list[Comparison]:
        """Gives the `scores` their ranks, and returns each system against its column's best.

        Each system is tested against those below it as a winner is: corrected for every pair among
        them. A pair that `compare` has tested keeps that p-value, so ranks agree with stars.
        """
        contrasts = {
            sample: sample.contrasts([(low, high) for high, low in combinations(order, 2)], order)
            for sample, order in self._orders.items()
            if len(order) > 1
        }
        is_new = any({*c.pairs} - self._tested[s].keys() for s, c in contrasts.items())
        floors, gaps = self._floors(contrasts if is_new else {}), list[Comparison]()
        for sample, order in self._orders.items():
            tested, against_best = self._tested[sample], [(n, order[0]) for n in order[1:]]
            if untested := [pair for pair in against_best if pair not in tested]:
                self._tests(sample, untested, floors[sample])
            known = floors.get(sample, {}) | {pair: test.p_value for pair, test in tested.items()}
            p = np.ones((len(order), len(order)))
            if own := contrasts.get(sample):
                for pair, delta in zip(own.pairs, own.differences().round(10), strict=True):
                    # With uneven ratings, the lower mean can be ahead on the shared segments.
                    p[pair] = p[pair[::-1]] = known[pair] if sample.scale.gain(delta) <= 0 else 1
                if self.by_document:  # The card of a lead says it for segments.
                    self.warnings += self._powerless(sample, against_best[:1])
            gaps += (replace(tested[pair], p_value=p[pair].item()) for pair in against_best)
            self._add_ranks(sample, order, p)
        return gaps

    def _add_ranks(self, sample: Sample, order: list[int], p: Floats) -> None:
        places = significance.rank_ranges(p[np.ix_(order, order)] < SIGNIFICANCE)
        for n, (rank, cluster) in zip(order, places, strict=True):
            p_values = {sample.names[other]: p[n, other].item() for other in order if other != n}
            own = self._scores[sample]
            own[n] = replace(own[n], rank=rank, cluster=cluster, p_values=p_values)

    def _floors(
        self, contrasts: Mapping[Sample, Contrasts]
    ) -> dict[Sample, dict[tuple[int, int], float]]:
        trials, seed = self._resampling.trials, self._resampling.seed
        found = significance.step_down([*contrasts.values()], trials, seed) if contrasts else []
        return dict(zip(contrasts, found, strict=True))

    def _tests(
        self, sample: Sample, pairs: Pairs, floors: Mapping[tuple[int, int], float]
    ) -> list[Comparison]:
        found = []
        for pair, each in zip(pairs, sample.comparisons(pairs), strict=True):
            found.append(replace(each, p_value=max(each.p_value, floors[pair])))
            self._tested[sample] |= {pair: found[-1], (pair[1], pair[0]): found[-1].mirrored()}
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

    def _add_scores(self, sample: Sample) -> None:
        scores, column, scale = sample.scores(), sample.column, sample.scale
        counts = sample.present.sum(1)
        # A campaign's dropped systems have so few ratings in a domain that one would win by luck.
        may_lead = (3 * counts >= counts.max()) | (column.subset == WHOLE_SET)
        order = sorted(
            range(len(scores)), key=lambda n: (-scale.gain(scores[n].score), may_lead[n])
        )
        passed_over = order[: may_lead[order].argmax()]
        order = order[len(passed_over) :] + passed_over
        best, doubt = [sample.names[n] for n in order[:2]], None
        if len(groups := dict.fromkeys(sample.groups.tolist())) > 1:
            first, *rest = (", ".join(np.array(sample.names)[sample.groups == n]) for n in groups)
            doubt = self.incomparable[column] = (
                f"{first} cannot be compared with {' or with '.join(rest)}, since they were scored "
                "on different segments or by different raters. Have the same people rate them on "
                "some of the same segments."
            )
        elif len(best) > 1:
            lead = scale.gain(sample.differences([(order[0], order[1])]).values[0])
            # A campaign's means all rest on the gaps to its finalists, so they can be compared.
            if lead < 0 and may_lead[order[1]] and not sample.is_campaign:
                doubt = (
                    f"{best[0]} has the best mean, but is behind {best[1]} by "
                    f"{scale.show(-lead)} on the segments that both have."
                )
            else:
                self.leaders[column] = best
        if doubt:
            message = f"No system is best by {scale.title}{_within(column)}: {doubt}"
            self.warnings.append(ScoreWarning(message, None, *column))
        else:
            self._orders[sample] = order
        self._tested[sample] = {}
        self._scores[sample] = [
            replace(score, ranked=not doubt and n not in passed_over)
            for n, score in enumerate(scores)
        ]

    def _powerless(self, sample: Sample, pairs: Pairs) -> Iterator[ScoreWarning]:
        trials = self._resampling.trials
        for count in (sample.differences(pairs).weights > 1e-12).sum(1).tolist():
            if (least := significance.least_p_value(count, trials)) < SIGNIFICANCE:
                continue
            cause, advice = f"{count} segment(s){_within(sample.column)}", ""
            if least == 1 / (trials + 1):
                cause = f"{trials} trial(s)"
            elif self.by_document:
                cause = f"{count} document(s){_within(sample.column)}"
                advice = " For a result that holds just for these, add --resample-by segment."
            message = (
                f"A test with {cause} cannot reach significance: p is at least {least:.2g}, "
                f"however much the systems differ.{advice}"
            )
            yield ScoreWarning(message, None, *sample.column)


def _with_means(domains: Sequence[Sample], systems: Sequence[str]) -> Iterator[Sample]:
    for reference in dict.fromkeys(each.column.reference for each in domains):
        yield from (own := [each for each in domains if each.column.reference == reference])
        names = [name for name in systems if all(name in each.names for each in own)]
        if len(own) > 1 and names:
            yield DomainMean(own, names)


def _within(column: Column) -> str:
    return "" if column.subset == WHOLE_SET else f" in '{column.subset}'"
