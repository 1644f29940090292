"""The base of the kinds whose values are a metric's scores."""

from collections.abc import Sequence

from paratune.corpus.nbest.candidates import Entry
from paratune.metrics.metric import Metric
from paratune.metrics.table import MetricOptions, metric_class, metric_inputs
from paratune.metrics.word_boundaries import tokeniser_of_language
from paratune.reranking.feature_kinds.kind import FeatureContext, FeatureKind
from paratune.storage.task import Input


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
        """The language only chooses a tokeniser, and a learned metric has its own."""
        is_learned = metric_class(self.argument).takes_model
        return None if is_learned else tokeniser_of_language(context.target())

    def metric(self) -> str:
        return self.argument

    def build_metric(self, context: FeatureContext) -> Metric:
        options = MetricOptions(language=context.target())
        return context.loaded(
            ("metric", self.argument), lambda: options.build(self.argument, context.runtime)
        )


def sources_for(metric: Metric, entries: Sequence[Entry]) -> list[str] | None:
    """Returns the sources if the list has them, and refuses a list that lacks needed ones."""
    if metric.needs_source or all(entry.source is not None for entry in entries):
        return [entry.require_source() for entry in entries]
    return None
