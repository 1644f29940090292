"""BLEU as sacreBLEU defines it, with its tokenisers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from struct import Struct

import numpy as np
from sacrebleu.metrics.bleu import BLEU

from paratune.arrays import Floats, Integers
from paratune.errors import InputError
from paratune.metrics.metric import Metric, MetricSettings, Streams
from paratune.metrics.ngrams import Sentences, clipped_matches, segment_numbers
from paratune.metrics.word_boundaries import SpacingCheck, signature_of, tokeniser_of_language

ORDER = 4
# A row of statistics holds the two lengths, then the matches and the n-gram totals of each order.
LENGTH, REFERENCE_LENGTH, MATCHES, TOTALS = 0, 1, 2, 2 + ORDER
_ID = Struct("<I")
# 13a leaves such a word whole and cuts off a mark on either side. Its own rules are far slower.
_PLAIN_WORD = re.compile(r"""(["(]?)((?:[A-Za-z'-]|[^\s\0-\x7f])++)([")!?:;]?)([.,]?)(["“]?)""")


class _Memo(dict[str, bytes]):
    def __init__(self, compute: Callable[[str], bytes]) -> None:
        self._compute = compute

    def __missing__(self, key: str) -> bytes:
        found = self[key] = self._compute(key)
        return found


class Bleu(Metric):
    title = "BLEU"

    def __init__(self, settings: MetricSettings) -> None:
        super().__init__(settings)
        tokeniser = settings.tokenise or tokeniser_of_language(settings.language) or "13a"
        try:
            self._sacrebleu = BLEU(lowercase=settings.lowercase, tokenize=tokeniser)
        except RuntimeError as error:  # Its message names the package to install.
            raise InputError(" ".join(str(error).split())) from error
        self._tokeniser, self._by_word = tokeniser, tokeniser in ("13a", "none")
        self._check_spacing = SpacingCheck(self.title, settings)
        self._ids = defaultdict[str, bytes](map(_ID.pack, count()).__next__)
        self._packed_ids = _Memo(self._pack)

    def statistics(
        self,
        hypotheses: Sequence[str],
        references: Streams,
        segments: Sequence[int] | None = None,
        sources: Sequence[str] | None = None,
    ) -> Floats:
        if self._tokeniser in ("13a", "intl"):
            self._check_spacing(references)
        proposed = self._sentences(hypotheses, segment_numbers(len(hypotheses), segments))
        every_segment = np.tile(np.arange(len(references[0])), len(references))
        known = self._sentences(list(chain(*references)), every_segment)
        # The lengths are sorted, so that the shorter of two equally close references is taken.
        lengths = np.sort(known.lengths.reshape(len(references), -1), 0)[:, proposed.segments]
        closest = np.take_along_axis(lengths, abs(lengths - proposed.lengths).argmin(0)[None], 0)[0]
        matches = clipped_matches(proposed, known, ORDER)
        columns = [proposed.lengths, closest, matches, proposed.ngram_counts(ORDER)]
        return np.column_stack(columns).astype(np.float64)

    def score(self, totals: Floats) -> Floats:
        return _brevity_penalty(totals) * _precision(totals)

    def score_each(self, rows: Floats) -> Floats:
        """Leaves out the n-gram orders that a segment is too short for, as sentence BLEU does."""
        matches, ngrams = rows[..., MATCHES:TOTALS], rows[..., TOTALS:]
        precisions = np.where(ngrams > 0, _smoothed(matches) / np.maximum(ngrams, 1), 1)
        mean = precisions.prod(-1) ** (1 / np.maximum((ngrams > 0).sum(-1), 1))
        return np.where(matches.any(-1), 100 * _brevity_penalty(rows) * mean, 0.0)

    def signature(self, references: int) -> str:
        return signature_of(self._sacrebleu, references)

    def tokens(self, texts: Sequence[str]) -> list[list[str]]:
        return [list(chain(*map(self._split, pieces))) for pieces in self._pieces(texts)]

    def _sentences(self, texts: Sequence[str], segments: Integers) -> Sentences:
        ids_of = self._packed_ids.__getitem__
        packed = [b"".join(map(ids_of, pieces)) for pieces in self._pieces(texts)]
        lengths = np.fromiter(map(len, packed), np.int64) // _ID.size
        return Sentences(np.frombuffer(b"".join(packed), "<u4").astype(np.int64), lengths, segments)

    def _pieces(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """Cuts each text into parts that can be tokenised alone, so that results can be reused."""
        cased = map(str.lower, texts) if self._sacrebleu.lowercase else texts
        return (text.rstrip().split(" ") if self._by_word else [text.rstrip()] for text in cased)

    def _split(self, piece: str) -> list[str]:
        if self._by_word and piece.isalnum():
            return [piece]
        if self._tokeniser == "13a" and (plain := _PLAIN_WORD.fullmatch(piece)):
            return list(filter(None, plain.groups()))
        return list(self._sacrebleu.tokenizer(piece).split())

    def _pack(self, piece: str) -> bytes:
        return b"".join(map(self._ids.__getitem__, self._split(piece)))


def length_ratio(totals: Floats) -> float:
    return float(totals[LENGTH] / max(totals[REFERENCE_LENGTH], 1))


def length_part(totals: Floats, baseline: Floats) -> float:
    """Returns the part of a difference in BLEU that the brevity penalty makes.

    It is taken at the two systems' mean precision, so the rest is exactly the change in n-gram
    precision at their mean penalty.
    """
    change = _brevity_penalty(totals) - _brevity_penalty(baseline)
    return float(change * (_precision(totals) + _precision(baseline)) / 2)


def _brevity_penalty(totals: Floats) -> Floats:
    brevity = 1 - totals[..., REFERENCE_LENGTH] / np.maximum(totals[..., LENGTH], 1)
    return np.asarray(np.exp(np.minimum(brevity, 0)))


def _precision(totals: Floats) -> Floats:
    matches, ngrams = totals[..., MATCHES:TOTALS], totals[..., TOTALS:]
    if matches.all():  # Real test sets need no smoothing, and tuning comes here very often.
        return np.asarray(100 * np.sqrt(np.sqrt((matches / ngrams).prod(-1))))
    precision = np.sqrt(np.sqrt((_smoothed(matches) / np.maximum(ngrams, 1)).prod(-1)))
    return np.where(matches.any(-1) & ngrams.all(-1), 100 * precision, 0.0)


def _smoothed(matches: Floats) -> Floats:
    """The first order without a match counts half a match, the next a quarter, and so on."""
    return np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, -1))
