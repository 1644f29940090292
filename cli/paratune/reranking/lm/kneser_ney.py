"""Estimates an interpolated modified Kneser-Ney model in memory, and writes it as ARPA.

It follows Heafield et al. (2013), as `lmplz --discount_fallback` does.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from paratune.arrays import Floats, Integers

_SPECIALS = ("<unk>", "<s>", "</s>")
_START, _END = 1, 2
_FALLBACK_DISCOUNTS = np.array([0, 0.5, 1, 1.5])


@dataclass
class _Order:
    """The distinct n-grams of one length. `prefix` and `suffix` are rows of the order below."""

    prefix: Integers  # The n-gram without its last word.
    suffix: Integers  # The n-gram without its first word.
    word: Integers  # Its last word.
    counts: Integers
    at_start: NDArray[np.bool_]  # Whether it begins with <s>.
    # lmplz estimates the discounts with one raw count among the adjusted ones: that of the n-gram
    # which sorts last, read backwards. In a small vocabulary this shows, so it is done here too.
    last: int
    last_count: int


def arpa_lines(sentences: Iterable[list[str]], order: int) -> Iterator[str]:
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    for special in _SPECIALS:
        numbers[special]
    text = array("q")
    for sentence in sentences:
        text.extend((_START, *map(numbers.__getitem__, sentence), _END))
    orders = _count(np.asarray(text), len(numbers), order)
    probabilities, backoffs = _estimate(orders)

    yield "\\data\\"
    yield from (f"ngram {n}={len(grams.word)}" for n, grams in enumerate(orders, 1))
    words, names = list(numbers), list(numbers)
    for n, grams in enumerate(orders, 1):
        yield from ("", f"\\{n}-grams:")
        if n > 1:
            parts = zip(grams.prefix.tolist(), grams.word.tolist(), strict=True)
            names = [f"{names[prefix]} {words[word]}" for prefix, word in parts]
        rows = zip(np.minimum(np.log10(probabilities[n - 1]), 0).tolist(), names, strict=True)
        if n == order:
            yield from (f"{logprob:.7g}\t{name}" for logprob, name in rows)
        else:
            weighted = zip(rows, np.log10(backoffs[n]).tolist(), strict=True)
            yield from (f"{logprob:.7g}\t{name}\t{w:.7g}" for (logprob, name), w in weighted)
    yield from ("", "\\end\\")


def _count(text: Integers, vocabulary: int, order: int) -> list[_Order]:
    words, nothing = np.arange(vocabulary), np.zeros(vocabulary, np.int64)
    counts, last = np.bincount(text), vocabulary - 1
    orders = [_Order(nothing, nothing, words, counts, words == _START, last, counts[last])]
    ending_here = text  # This is the row of the n-gram that ends at each position, or -1.
    for n in range(1, order):
        ends = 1 + np.flatnonzero((ending_here[:-1] >= 0) & (text[1:] != _START))
        _, first, rows, counts = np.unique(
            ending_here[ends - 1] * vocabulary + text[ends],
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        example = ends[first]
        prefix, suffix, lower = ending_here[example - 1], ending_here[example], orders[-1]
        # Below the top order, an n-gram counts once for each word that precedes it.
        preceding = np.bincount(suffix, minlength=len(lower.word))
        lower.counts = np.where(lower.at_start, lower.counts, preceding)
        longer = np.flatnonzero(suffix == last)
        last = int(longer[text[example[longer] - n].argmax()]) if len(longer) else -1
        at_start, last_count = lower.at_start[prefix], counts[last] if len(longer) else 0
        orders.append(_Order(prefix, suffix, text[example], counts, at_start, last, last_count))
        ending_here = np.full(len(text), -1)
        ending_here[ends] = rows
    orders[0].counts[_START] = 0  # The start of a sentence is never predicted.
    return orders


def _estimate(orders: list[_Order]) -> tuple[list[Floats], list[Floats]]:
    """Returns each order's probabilities, and each context's weight for the order below."""
    probabilities, backoffs = [], []
    lower = np.array([1 / (len(orders[0].word) - 1)])
    for grams in orders:
        sample = np.where(
            np.arange(len(grams.counts)) == grams.last, grams.last_count, grams.counts
        )
        discounts = _discounts(sample)[np.minimum(grams.counts, 3)]
        totals = np.bincount(grams.prefix, grams.counts, len(lower))
        freed = np.bincount(grams.prefix, discounts, len(lower))
        backoff = np.divide(freed, totals, out=np.ones(len(lower)), where=totals > 0)
        own = (grams.counts - discounts) / totals[grams.prefix]
        lower = own + backoff[grams.prefix] * lower[grams.suffix]
        probabilities.append(lower)
        backoffs.append(backoff)
    probabilities[0][_START] = 1
    return probabilities, backoffs


def _discounts(counts: Integers) -> Floats:
    """Returns the discounts for counts of 0, 1, 2, and 3 or more."""
    having = np.bincount(np.minimum(counts, 5), minlength=6)
    if not having[1:4].all():
        return _FALLBACK_DISCOUNTS
    k = np.arange(1, 4)
    ratio = having[1] / (having[1] + 2 * having[2])
    discounts = k - (k + 1) * ratio * having[k + 1] / having[k]
    return np.append(0, discounts) if (discounts > 0).all() else _FALLBACK_DISCOUNTS
