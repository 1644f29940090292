"""TER, the translation edit rate, as sacreBLEU defines it."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from sacrebleu.metrics.ter import TER

from paratune.arrays import Floats, Integers
from paratune.errors import InputError
from paratune.metrics.metric import Metric, MetricSettings, Streams
from paratune.metrics.ngrams import segment_numbers
from paratune.metrics.shifts import count_edits
from paratune.metrics.word_boundaries import SpacingCheck, signature_of, tokeniser_of_language

TER_WORDS = 25_000  # A segment may have at most this many words.


class Ter(Metric):
    """A row of statistics holds the fewest edits, and the references' mean length."""

    title = "TER"
    higher_is_better = False

    def __init__(self, settings: MetricSettings) -> None:
        super().__init__(settings)
        usual = tokeniser_of_language(settings.language)
        # sacreBLEU's support for Asian scripts covers only Chinese and Japanese.
        self._is_asian = (usual or settings.tokenise) in ("zh", "ja-mecab")
        self._by_character = usual == "char"
        self._sacrebleu = TER(normalized=self._is_asian, asian_support=self._is_asian)
        self._check_spacing = SpacingCheck(self.title, settings)

    def statistics(
        self,
        hypotheses: Sequence[str],
        references: Streams,
        segments: Sequence[int] | None = None,
        sources: Sequence[str] | None = None,
    ) -> Floats:
        if not (self._is_asian or self._by_character):
            self._check_spacing(references)
        vocabulary: dict[str, int] = {}

        def ids(words: list[str]) -> Integers:
            return np.array([vocabulary.setdefault(w, len(vocabulary)) for w in words], np.int64)

        numbers = segment_numbers(len(hypotheses), segments).tolist()
        known = [[ids(self._words(t, n, 2)) for n, t in enumerate(stream)] for stream in references]

        @cache  # Systems often agree on a segment.
        def row(hypothesis: str, number: int) -> tuple[int, float]:
            proposed, own = ids(self._words(hypothesis, number)), [each[number] for each in known]
            return min(count_edits(proposed, each) for each in own), sum(map(len, own)) / len(own)

        return np.array(list(map(row, hypotheses, numbers)), np.float64)

    def score(self, totals: Floats) -> Floats:
        edits, length = totals[..., 0], totals[..., 1]
        return 100 * np.where(length > 0, edits / np.maximum(length, 1e-300), edits > 0)

    def signature(self, references: int) -> str:
        signature = signature_of(self._sacrebleu, references)
        return signature.replace("tok:tercom", "tok:char") if self._by_character else signature

    def _words(self, text: str, number: int, passes: int = 1) -> list[str]:
        """sacreBLEU normalises a reference in two passes, and a hypothesis in one."""
        for _ in range(passes):
            text = self._sacrebleu.tokenizer(text.rstrip())
        words = list("".join(text.split())) if self._by_character else text.split()
        if len(words) > TER_WORDS:
            raise InputError(
                f"Segment {number + 1:,} has {len(words):,} words, and TER's limit is "
                f"{TER_WORDS:,}. Split it into paragraphs, or use BLEU or chrF."
            )
        return words
