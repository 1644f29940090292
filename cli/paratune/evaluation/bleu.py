"""BLEU as sacreBLEU defines it, with its tokenisers."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU

from paratune.corpus.languages import primary_language
from paratune.errors import InputError
from paratune.evaluation.metric import MetricName, Streams, Tokeniser, signature_of
from paratune.evaluation.ngrams import Integers, Sentences, clipped_matches, segment_numbers

ORDER = 4
# A row of statistics: the two lengths, then the matches and the n-gram totals of each order.
LENGTH, REFERENCE_LENGTH, MATCHES, TOTALS = 0, 1, 2, 2 + ORDER


class Bleu:
    name: MetricName = "bleu"

    def __init__(
        self,
        tokenise: Tokeniser | None = None,
        lowercase: bool = False,
        language: str | None = None,
    ) -> None:
        target = primary_language(language or "")
        try:
            self._sacrebleu = BLEU(lowercase=lowercase, tokenize=tokenise, trg_lang=target)
        except RuntimeError as error:  # its message names the package to install
            raise InputError(" ".join(str(error).split())) from error
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)

    def statistics(
        self, hypotheses: Sequence[str], references: Streams, segments: Sequence[int] | None = None
    ) -> NDArray[np.float64]:
        proposed = self._sentences(hypotheses, segment_numbers(len(hypotheses), segments))
        every_segment = np.tile(np.arange(len(references[0])), len(references))
        known = self._sentences(list(chain(*references)), every_segment)
        # Sorted, so that the shorter of two equally close references is taken.
        lengths = np.sort(known.lengths.reshape(len(references), -1), 0)[:, proposed.segments]
        closest = np.take_along_axis(lengths, abs(lengths - proposed.lengths).argmin(0)[None], 0)[0]
        matches = clipped_matches(proposed, known, ORDER)
        columns = [proposed.lengths, closest, matches, proposed.ngram_counts(ORDER)]
        return np.column_stack(columns).astype(np.float64)

    def score(self, totals: NDArray[np.float64]) -> NDArray[np.float64]:
        return _brevity_penalty(totals) * _precision(totals)

    def signature(self, references: int) -> str:
        return signature_of(self._sacrebleu, references)

    def tokens(self, texts: Sequence[str]) -> list[list[str]]:
        cased = map(str.lower, texts) if self._sacrebleu.lowercase else texts
        return [self._sacrebleu.tokenizer(text.rstrip()).split() for text in cased]

    def _sentences(self, texts: Sequence[str], segments: Integers) -> Sentences:
        words = self.tokens(texts)
        ids = np.fromiter(map(self._numbers.__getitem__, chain.from_iterable(words)), np.int64)
        return Sentences(ids, np.fromiter(map(len, words), np.int64), segments)


def length_ratio(totals: NDArray[np.float64]) -> float:
    return float(totals[LENGTH] / max(totals[REFERENCE_LENGTH], 1))


def length_part(totals: NDArray[np.float64], baseline: NDArray[np.float64]) -> float:
    """The part of a difference in BLEU that the brevity penalty makes, at the mean precision.

    The rest is exactly the change in n-gram precision, at the mean penalty.
    """
    change = _brevity_penalty(totals) - _brevity_penalty(baseline)
    return float(change * (_precision(totals) + _precision(baseline)) / 2)


def _brevity_penalty(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    brevity = 1 - totals[..., REFERENCE_LENGTH] / np.maximum(totals[..., LENGTH], 1)
    return np.asarray(np.exp(np.minimum(brevity, 0)))


def _precision(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    matches, ngrams = totals[..., MATCHES:TOTALS], totals[..., TOTALS:]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, -1))
    precision = np.log(smoothed / np.maximum(ngrams, 1)).mean(-1)
    return np.where(matches.any(-1) & ngrams.all(-1), 100 * np.exp(precision), 0.0)
