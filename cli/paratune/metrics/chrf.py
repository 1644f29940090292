"""chrF as sacreBLEU defines it: character 6-grams without spaces, recall counting double."""

from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics.chrf import CHRF

from paratune.arrays import Floats, Integers
from paratune.metrics.metric import Metric, Streams
from paratune.metrics.ngrams import Sentences, clipped_matches, segment_numbers
from paratune.metrics.word_boundaries import signature_of

ORDER, BETA = 6, 2


class Chrf(Metric):
    """A row of statistics counts the hypothesis's n-grams, the reference's, and the matches."""

    title = "chrF"

    def statistics(
        self,
        hypotheses: Sequence[str],
        references: Streams,
        segments: Sequence[int] | None = None,
        sources: Sequence[str] | None = None,
    ) -> Floats:
        proposed = self._sentences(hypotheses, segment_numbers(len(hypotheses), segments))
        each = np.stack([self._against(proposed, stream) for stream in references])
        best: Floats = each[self.score(each).argmax(0), np.arange(len(hypotheses))]
        return best

    def score(self, totals: Floats) -> Floats:
        proposed, known, matches = np.split(totals, 3, axis=-1)
        counted = (proposed > 0) & (known > 0)
        orders = np.maximum(counted.sum(-1), 1)
        # Adding in sacreBLEU's order makes two references that tie there tie here too.
        precision = np.cumsum(matches / np.maximum(proposed, 1), -1)[..., -1] / orders
        recall = np.cumsum(matches / np.maximum(known, 1), -1)[..., -1] / orders
        weighted = np.maximum(BETA**2 * precision + recall, 1e-300)
        return np.asarray(100 * ((1 + BETA**2) * precision * recall / weighted))

    def agreement(
        self, lists: Sequence[Sequence[str]], sources: Sequence[str] | None = None
    ) -> Floats:
        """Counts each list's shared n-grams once, which is far quicker than scoring every pair."""
        from paratune.metrics.consensus import shared_ngrams

        sizes = np.array([len(texts) for texts in lists])
        offsets, segments = np.cumsum([0, *sizes]), np.repeat(np.arange(len(lists)), sizes)
        every = self._sentences([text for texts in lists for text in texts], segments)
        matches = shared_ngrams(every.ids, np.cumsum([0, *every.lengths]), offsets, ORDER)
        counts = every.ngram_counts(ORDER)
        expected, partners = (
            np.add.reduceat(own, offsets[:-1])[segments] - own for own in (counts, np.sign(counts))
        )
        return self.score(np.hstack([counts * partners, expected, matches]).astype(float))

    def signature(self, references: int) -> str:
        return signature_of(CHRF(lowercase=self.settings.lowercase), references)

    def _against(self, proposed: Sentences, stream: Sequence[str]) -> Floats:
        known = self._sentences(stream, np.arange(len(stream)))
        expected = known.ngram_counts(ORDER)[proposed.segments]
        offered = proposed.ngram_counts(ORDER) * (expected > 0)
        return np.hstack([offered, expected, clipped_matches(proposed, known, ORDER)]).astype(float)

    def _sentences(self, texts: Sequence[str], segments: Integers) -> Sentences:
        bare = [
            "".join((text.lower() if self.settings.lowercase else text).split()) for text in texts
        ]
        ids = np.frombuffer("".join(bare).encode("utf-32-le"), "<u4").astype(np.int64)
        return Sentences(ids, np.fromiter(map(len, bare), np.int64), segments)
