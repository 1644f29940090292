"""Finds the texts that are most like a given one, among millions."""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rapidfuzz import fuzz, process

from paratune.arrays import Integers
from paratune.text.words import unspaced_share

_LEAST_SIMILARITY = 60  # Among a million sentences, an unrelated one often reaches 50%.
_COMPARED = 500  # A text is compared with this many others, character by character.
_POSTINGS = 60_000  # A text's words are looked up, the rarest first, until they have so many hits.
_WORD_START = re.compile(r"(\w{1,5})\w*")


class NearIndex:
    """An inverted index shortlists the texts that share rare words, and RapidFuzz ranks those."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._ids = defaultdict[str, int](count().__next__)  # A new word gets the next number.
        ids, sizes = array("I"), array("I")
        for words in map(_words, texts):
            ids.extend(map(self._ids.__getitem__, words))
            sizes.append(len(words))
        postings = _sorted_pairs(ids, np.repeat(np.arange(len(texts), dtype=np.int32), sizes))
        self._starts = postings.searchsorted(np.arange(len(self._ids) + 1) << 32)
        self._postings = postings.astype(np.int32)  # The texts of word n begin at starts[n].
        self._lengths = np.fromiter(map(len, texts), np.int32, len(texts))

    def closest(self, text: str, limit: int) -> list[tuple[str, float]]:
        """The similarity is the share of the two texts' characters that they have in common."""
        others = self._shortlist(text) if len(self._texts) > _COMPARED else self._texts
        found = process.extract(
            text,
            others,
            scorer=fuzz.ratio,
            processor=str.lower,
            limit=limit,
            score_cutoff=_LEAST_SIMILARITY,
        )
        return [(other, score / 100) for other, score, _ in found]

    def _shortlist(self, text: str) -> list[str]:
        """Ranks texts by the rarity of the words that they share with it, for their length."""
        ids = (self._ids[word] for word in sorted(_words(text)) if word in self._ids)
        hits = sorted((self._postings[self._starts[n] : self._starts[n + 1]] for n in ids), key=len)
        if not hits:
            return []
        sizes = np.array([len(each) for each in hits])
        sizes = sizes[: 1 + sizes.cumsum().searchsorted(_POSTINGS)]
        rarities = (10 * np.log(2 * len(self._texts) / sizes)).astype(np.int64)
        pairs = _sorted_pairs(np.concatenate(hits[: len(sizes)]), np.repeat(rarities, sizes))
        firsts = np.flatnonzero(np.diff(pairs >> 32, prepend=-1))
        numbers, shared = pairs[firsts] >> 32, np.add.reduceat(pairs & 0xFFFFFFFF, firsts)
        costs = -shared / np.maximum(self._lengths[numbers], len(text))
        good = np.flatnonzero(costs <= np.sort(costs)[:_COMPARED][-1])
        best = good[costs[good].argsort(kind="stable")[:_COMPARED]]
        return [self._texts[number] for number in numbers[best].tolist()]


def _sorted_pairs(high: ArrayLike, low: NDArray[Any]) -> Integers:
    """Packs each pair into the halves of one number, since those sort many times faster."""
    pairs = np.array(high, np.int64)
    pairs <<= 32
    pairs |= low
    pairs.sort()
    return pairs


def _words(text: str) -> set[str]:
    """A word's first five letters stand for all its forms. Without spaces, two characters do."""
    if unspaced_share(text) > 0.5:
        return {text[n : n + 2] for n in range(len(text))}
    return set(_WORD_START.findall(text.lower()))
