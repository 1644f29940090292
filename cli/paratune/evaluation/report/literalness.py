"""How closely translations follow the source, by a dictionary learnt from the texts themselves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import regex
from scipy.sparse import csr_array

from paratune.text.words import split_tokens

_LEAST_SEGMENTS = 3  # A rarer word would pair up with any other rare word in its sentence.
_LEAST_DICE = 0.3
_FARTHEST = 100  # Only so many words of a line count, since comparing their order is quadratic.
_WORD = regex.compile(r"[\p{L}\p{N}]")


class Literalness(NamedTuple):
    word_for_word: float  # The percentage of known source words that got their usual partner.
    same_order: float  # The percentage of pairs of such words that kept their order.


def literalness(
    sources: Sequence[str], translations: Sequence[Sequence[str]]
) -> list[Literalness | None]:
    """Measures each translation of the sources, or gives None if too few words can be paired."""
    source_words = list(map(_words, sources))
    texts = [list(map(_words, lines)) for lines in translations]
    dictionary = _dictionary(source_words, texts)
    # Only a word that stands once in its sentence has a clear place.
    expected = [
        [dictionary[word] for word in _single(words) if word in dictionary]
        for words in source_words
    ]
    return [_measure(expected, text) for text in texts]


def _words(line: str) -> list[str]:
    return list(filter(_WORD.match, split_tokens(line.lower())))[:_FARTHEST]


def _single(words: list[str]) -> list[str]:
    return [word for word, count in Counter(words).items() if count == 1]


def _dictionary(sources: list[list[str]], texts: list[list[list[str]]]) -> dict[str, str]:
    """Each source word's partner is the word that most often shares its segments (Dice)."""
    source_names, source = _presence([sources])
    target_names, target = _presence(texts)
    together, counts = (source.T @ target).tocoo(), source.sum(0)
    dice = 2 * together.data / (counts[together.row] + target.sum(0)[together.col])
    usable = np.flatnonzero((dice >= _LEAST_DICE) & (counts[together.row] >= _LEAST_SEGMENTS))
    order = usable[np.lexsort((together.col[usable], dice[usable]))]  # The best comes last.
    pairs = zip(together.row[order].tolist(), together.col[order].tolist(), strict=True)
    return {source_names[row]: target_names[column] for row, column in pairs}


def _presence(texts: list[list[list[str]]]) -> tuple[list[str], csr_array]:
    """Returns the words, and for each segment and word the share of the texts that have it."""
    names = sorted({word for text in texts for words in text for word in words})
    numbers = {word: number for number, word in enumerate(names)}
    cells = [
        (segment, numbers[word])
        for text in texts
        for segment, words in enumerate(text)
        for word in dict.fromkeys(words)
    ]
    places = np.array(cells, int).reshape(-1, 2).T
    counts = csr_array((np.ones(len(cells)), tuple(places)), (len(texts[0]), len(names)))
    return names, counts / len(texts)


def _measure(expected: list[list[str]], text: list[list[str]]) -> Literalness | None:
    found = in_order = pairs = 0
    for partners, words in zip(expected, text, strict=True):
        counts: Mapping[str, int] = Counter(words)
        found += sum(word in counts for word in partners)
        places = [words.index(word) for word in _single(partners) if counts[word] == 1]
        in_order += sum(a < b for a, b in combinations(places, 2))
        pairs += len(places) * (len(places) - 1) // 2
    if pairs < 100:
        return None
    return Literalness(100 * found / sum(map(len, expected)), 100 * in_order / pairs)
