"""The number of words in a candidate. In a script without spaces, characters count as parts."""

from collections.abc import Sequence

from paratune.corpus.nbest.candidates import Entry
from paratune.reranking.feature_kinds.kind import FeatureContext, FeatureKind, candidate_texts
from paratune.text.words import count_words


class Length(FeatureKind):
    def values(self, entries: Sequence[Entry], context: FeatureContext) -> list[float]:
        return list(map(count_words, candidate_texts(entries)))

    def language_fingerprint(self, context: FeatureContext) -> None:
        return None
