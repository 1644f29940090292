"""Finds the texts that are most like a given one, among millions."""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from rapidfuzz import fuzz, process

from paratune.text.words import unspaced_share

_LEAST_SIMILARITY = 60  # Among a million sentences, an unrelated one often reaches 50%.
_COMPARED = 2000  # A text is compared with this many others, character by character.
_POSTINGS = 60_000  # A text's words are looked up, the rarest first, until they have so many hits.
_WORD_START = re.compile(r"(\w{1,5})\w*")


class NearIndex:
    """An inverted index shortlists the texts that share rare words, and RapidFuzz ranks those."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._ids = defaultdict[str, int](count().__next__)
        ids, sizes = array("I"), array("I")
        for words in map(_words, texts):
            ids.extend(map(self._ids.__getitem__, words))
            sizes.append(len(words))
        # Sorting the numbers (word, text) puts the texts of each word side by side.
        postings = np.asarray(ids, np.int64)
        postings <<= 32
        postings |= np.repeat(np.arange(len(texts), dtype=np.uint32), sizes)
        postings.sort()
        self._starts = postings.searchsorted(np.arange(len(self._ids) + 1) << 32)
        self._postings = postings.astype(np.int32)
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
        ids = sorted(self._ids[word] for word in _words(text) if word in self._ids)
        hits = sorted((self._postings[self._starts[n] : self._starts[n + 1]] for n in ids), key=len)
        if not hits:
            return []
        sizes = np.array([len(each) for each in hits])
        sizes = sizes[: 1 + sizes.cumsum().searchsorted(_POSTINGS)]
        numbers, places = np.unique(np.concatenate(hits[: len(sizes)]), return_inverse=True)
        shared = np.bincount(places, np.repeat(np.log(1 + len(self._texts) / sizes), sizes))
        scores = shared / np.maximum(self._lengths[numbers], len(text))
        best = np.argsort(-scores, kind="stable")[:_COMPARED]
        return [self._texts[number] for number in numbers[best].tolist()]


def _words(text: str) -> set[str]:
    """A word's first five letters stand for all its forms. Without spaces, two characters do."""
    if unspaced_share(text) > 0.5:
        return {text[n : n + 2] for n in range(len(text))}
    return set(_WORD_START.findall(text.lower()))
