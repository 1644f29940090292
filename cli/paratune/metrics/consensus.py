"""Counts the n-grams that each candidate shares with the others of its segment, in linear time."""

import numpy as np

from paratune.arrays import Integers
from paratune.compiling import compiled


@compiled
def shared_ngrams(ids: Integers, starts: Integers, offsets: Integers, order: int) -> Integers:
    """Sums each sentence's clipped matches with the other sentences of its segment.

    The result is (sentences, order). Sentence i is ids[starts[i]:starts[i + 1]], and the sentences
    of segment s start at offsets[s].

    The k-th occurrence of an n-gram in a sentence is an item of its own. Two sentences' clipped
    matches are then the items that both hold, so counting each item's holders is enough.
    """
    matches = np.zeros((len(starts) - 1, order), np.int64)
    for segment in range(len(offsets) - 1):
        bounds = starts[offsets[segment] : offsets[segment + 1] + 1]
        tokens, bounds = ids[bounds[0] : bounds[-1]], bounds - bounds[0]
        ngrams = np.zeros(len(tokens), np.int64)
        for n in range(order):
            _extend(ngrams, tokens, bounds, n)
            items, holders = _items(ngrams, bounds, n)
            for sentence in range(len(bounds) - 1):
                for position in range(bounds[sentence], bounds[sentence + 1] - n):
                    matches[offsets[segment] + sentence, n] += holders[items[position]] - 1
    return matches


@compiled
def _extend(ngrams: Integers, tokens: Integers, bounds: Integers, n: int) -> None:
    """Adds a token to each n-gram. An n-gram is numbered by the position where it first occurs."""
    size = 4
    while size < 2 * len(tokens):
        size *= 2
    keys, firsts = np.full(size, -1), np.empty(size, np.int64)
    for sentence in range(len(bounds) - 1):
        for position in range(bounds[sentence], bounds[sentence + 1] - n):
            key = (ngrams[position] << 32) | tokens[position + n]
            slot = (key * 0x2545F4914F6CDD1D >> 32) & (size - 1)
            while keys[slot] != key:
                if keys[slot] < 0:
                    keys[slot], firsts[slot] = key, position
                else:
                    slot = (slot + 1) & (size - 1)
            ngrams[position] = firsts[slot]


@compiled
def _items(ngrams: Integers, bounds: Integers, n: int) -> tuple[Integers, Integers]:
    """Returns the item at each position, and how many sentences hold each item."""
    items, holders = np.empty_like(ngrams), np.zeros_like(ngrams)
    latest, successors = np.full_like(ngrams, -1), np.full_like(ngrams, -1)
    for sentence in range(len(bounds) - 1):
        for position in range(bounds[sentence], bounds[sentence + 1] - n):
            item = ngram = ngrams[position]
            if latest[ngram] >= bounds[sentence]:  # It came earlier in this sentence.
                earlier = items[latest[ngram]]
                if successors[earlier] < 0:
                    successors[earlier] = position
                item = successors[earlier]
            items[position], latest[ngram] = item, position
            holders[item] += 1
    return items, holders
