"""A quality estimate: a metric's score of a candidate, given the source and no reference."""

from collections.abc import Sequence

from paratune import progress
from paratune.corpus.nbest.candidates import Entry, batches
from paratune.errors import InputError
from paratune.reranking.feature_kinds.by_metric import MetricFeature
from paratune.reranking.feature_kinds.kind import FeatureContext, candidate_texts


class Quality(MetricFeature):
    def values(self, entries: Sequence[Entry], context: FeatureContext) -> list[float]:
        metric, values, done = self.build_metric(context), list[float](), 0
        if metric.needs_reference:
            raise InputError(
                f"The metric {metric.name} needs a reference, so it cannot estimate quality. "
                "Use a reference-free metric, or give this one as --consensus-by."
            )
        for batch in batches(entries):
            segments = [number for number, entry in enumerate(batch) for _ in entry.candidates]
            sources = [entry.require_source() for entry in batch]
            rows = metric.statistics(candidate_texts(batch), [], segments, sources)
            values += metric.score(rows).tolist()
            done += len(batch)
            progress.report(f"scoring with {metric.name}", done, len(entries))
        context.engines.update(filter(None, [metric.use]))
        return values
