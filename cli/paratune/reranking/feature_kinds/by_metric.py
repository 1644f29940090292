"""The kinds whose values are a metric's scores: consensus and quality."""

from abc import abstractmethod
from collections.abc import Sequence

from paratune import progress
from paratune.arrays import Floats
from paratune.corpus.nbest.candidates import Entry, batches
from paratune.errors import InputError
from paratune.metrics.metric import Metric, MetricSettings, Streams
from paratune.metrics.table import metric_class, metric_inputs
from paratune.metrics.word_boundaries import tokeniser_of_language
from paratune.reranking.feature_kinds.kind import FeatureContext, FeatureKind, candidate_texts
from paratune.storage.task import Input

_MOST_CHARACTERS = 20_000_000  # All of a segment's candidates are compared in memory at once.


class MetricFeature(FeatureKind):
    argument_name = "METRIC"

    def __init__(self, argument: str = "") -> None:
        super().__init__(argument)
        metric_class(argument)  # This refuses a misspelt name at once.

    def inputs(self) -> list[Input]:
        return metric_inputs([self.argument])

    def fingerprint(self) -> str:
        row, model = self.argument.partition(":")[0], super().fingerprint()
        return f"{row} {model}" if self.inputs() else model

    def language_fingerprint(self, context: FeatureContext) -> str | None:
        """The language only chooses a tokeniser, which a metric with a model does not use."""
        has_model = metric_class(self.argument).takes_model
        return None if has_model else tokeniser_of_language(context.target())

    def check(self, context: FeatureContext) -> None:
        """A missing endpoint should show before the other features take their time."""
        if not metric_class(self.argument).loads_network:
            self._open(context)

    def _open(self, context: FeatureContext) -> Metric:
        name = self.argument
        settings = MetricSettings(
            name,
            language=context.target(),
            runtime=context.runtime,
            glossary=context.glossary,
            source_language=context.source(),
        )
        return context.loaded(("metric", name), lambda: metric_class(name)(settings))

    def metric(self) -> str:
        return self.argument

    def values(self, entries: Sequence[Entry], context: FeatureContext) -> list[float]:
        metric, values, done = self._open(context), list[float](), 0
        for batch in batches(entries):
            values += self.scores(metric, batch)
            done += len(batch)
            progress.report(f"scoring with {metric.name}", done, len(entries))
        context.engines.update(filter(None, [metric.use]))
        return values

    @abstractmethod
    def scores(self, metric: Metric, batch: Sequence[Entry]) -> list[float]:
        """Returns the values of a batch that fits in memory."""


class Consensus(MetricFeature):
    """A candidate's score against the other candidates of its segment (minimum Bayes risk)."""

    def scores(self, metric: Metric, batch: Sequence[Entry]) -> list[float]:
        lists = [[candidate.text for candidate in entry.candidates] for entry in batch]
        if (size := max(sum(map(len, texts)) for texts in lists)) > _MOST_CHARACTERS:
            raise InputError(
                f"One segment's candidates have {size:,} characters, and the limit for a "
                f"consensus is {_MOST_CHARACTERS:,}. Keep fewer candidates."
            )
        return list(metric.agreement(lists, _sources(metric, batch)))


class Quality(MetricFeature):
    """A quality estimate: a metric's score of a candidate, given the source and no reference."""

    def scores(self, metric: Metric, batch: Sequence[Entry]) -> list[float]:
        if metric.needs_reference:
            raise InputError(
                f"The metric {metric.name} needs a reference, so it cannot estimate quality. "
                "Use a reference-free metric, or give this one as --consensus-by."
            )
        return list(metric.score(candidate_statistics(metric, batch, [])))


def candidate_statistics(metric: Metric, batch: Sequence[Entry], references: Streams) -> Floats:
    """Returns a row for each candidate. Each of the references has a line for each entry."""
    segments = [number for number, entry in enumerate(batch) for _ in entry.candidates]
    return metric.statistics(candidate_texts(batch), references, segments, _sources(metric, batch))


def _sources(metric: Metric, entries: Sequence[Entry]) -> list[str] | None:
    """Returns the sources if the list has them, and refuses a list that lacks needed ones."""
    if metric.needs_source or all(entry.source is not None for entry in entries):
        return [entry.require_source() for entry in entries]
    return None
