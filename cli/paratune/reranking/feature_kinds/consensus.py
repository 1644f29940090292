"""A candidate's score against the other candidates of its segment (minimum Bayes risk)."""

from collections.abc import Sequence

from paratune import progress
from paratune.corpus.nbest.candidates import Entry, batches
from paratune.errors import InputError
from paratune.reranking.feature_kinds.by_metric import MetricFeature, sources_for
from paratune.reranking.feature_kinds.kind import FeatureContext

_MOST_CHARACTERS = 20_000_000  # All of a segment's candidates are compared in memory at once.


class Consensus(MetricFeature):
    def values(self, entries: Sequence[Entry], context: FeatureContext) -> list[float]:
        metric, values, done = self.build_metric(context), list[float](), 0
        for batch in batches(entries):
            lists = [[candidate.text for candidate in entry.candidates] for entry in batch]
            if (size := max(sum(map(len, texts)) for texts in lists)) > _MOST_CHARACTERS:
                raise InputError(
                    f"One segment's candidates have {size:,} characters, and the limit for a "
                    f"consensus is {_MOST_CHARACTERS:,}. Keep fewer candidates."
                )
            values += metric.agreement(lists, sources_for(metric, batch)).tolist()
            done += len(batch)
            progress.report(f"consensus by {metric.name}", done, len(entries))
        context.engines.update(filter(None, [metric.use]))
        return values
