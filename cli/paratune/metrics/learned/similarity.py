"""similarity:NAME is the cosine between two texts' sentence-transformers embeddings."""

from paratune.engines.protocols import Runtime
from paratune.metrics.learned.base import LearnedMetric, MetricNetwork, Passage, SegmentTexts
from paratune.metrics.learned.checkpoint import ModelFiles


class Similarity(LearnedMetric):
    title = "Similarity"
    packages = ("torch", "transformers")
    needs_reference = False  # Without one, a translation is compared with its source.

    def _check(self, settings: ModelFiles) -> None:
        from paratune.metrics.learned.similarity_network import listed_modules

        listed_modules(settings)

    def _load(self, files: ModelFiles, runtime: Runtime) -> MetricNetwork:
        from paratune.metrics.learned.similarity_network import SimilarityNetwork

        return SimilarityNetwork(files, runtime)

    def _passages(self, comparison: SegmentTexts) -> list[Passage]:
        hypothesis, source, reference = comparison
        other = source if reference is None else reference
        return [(hypothesis,), (other or "",)]
