"""Drops the pairs that a reference-free metric scores worst, such as misaligned ones."""

from collections.abc import Sequence
from typing import Self

from paratune.cleaning.filters.filter import FilterContext
from paratune.cleaning.filters.scoring import Cut, ScoringFilter
from paratune.corpus.pairs import Pair
from paratune.errors import InputError
from paratune.metrics.table import MetricOptions, metric_class, metric_inputs
from paratune.storage.task import Input


class QualityFilter(ScoringFilter):
    usage = "=METRIC,THRESHOLD|PERCENT%"
    runs_in_main_process = True

    def __init__(self, metric: str, cut: Cut) -> None:
        self._name, self.cut = metric, cut
        self.reason = metric.partition(":")[0]
        self.higher_is_better = metric_class(metric).higher_is_better

    @classmethod
    def from_argument(cls, argument: str) -> Self:
        metric, cut = argument.rsplit(",", 1)
        return cls(metric, Cut.parse(cut))

    def inputs(self) -> list[Input]:
        return metric_inputs([self._name])

    def open(self, context: FilterContext) -> None:
        self._side = context.translated_side
        sides = context.languages.source, context.languages.target
        options = MetricOptions(language=sides[self._side], source_language=sides[1 - self._side])
        self._metric = options.build(self._name, context.runtime)
        if self._metric.needs_reference:
            raise InputError(
                f"The metric {self._name} needs a reference, and a corpus has none. Filter with "
                "one that reads only the source, such as similarity:NAME or CometKiwi."
            )
        self.use = self._metric.use

    def scores(self, pairs: Sequence[Pair]) -> list[float]:
        translations = [pair[self._side] for pair in pairs]
        originals = [pair[1 - self._side] for pair in pairs]
        statistics = self._metric.statistics(translations, [], sources=originals)
        return list(map(float, self._metric.score(statistics)))
