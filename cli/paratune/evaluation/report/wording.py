"""How the systems word their translations: how literally, with which terms and n-grams."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from statistics import mode
from sys import intern
from typing import NamedTuple

import numpy as np
import regex
from scipy.sparse import csr_array

from paratune.arrays import Integers
from paratune.evaluation.compared import Compared
from paratune.evaluation.measures import Measure
from paratune.metrics.bleu import Bleu
from paratune.metrics.terms import Terms
from paratune.text.words import count_words, split_tokens

_LEAST_SEGMENTS = 3  # A rarer word would pair up with any other rare word in its sentence.
_LEAST_DICE = 0.3
_FARTHEST = 100  # Only so many words of a line count, since comparing their order is quadratic.
_WORD = regex.compile(r"[\p{L}\p{N}]")


class Literalness(NamedTuple):
    word_for_word: float  # The percentage of known source words that got their usual partner.
    same_order: float  # The percentage of pairs of such words that kept their order.


class Style(NamedTuple):
    name: str
    is_reference: bool
    length: float  # Its words over those of the first reference, or else of the best system.
    literalness: Literalness | None


def measure_styles(compared: Compared, ranking: Sequence[str]) -> tuple[list[Style], int]:
    """Returns the styles, and the number of segments that they were measured on.

    These are the segments that all references cover or, if there are none, the first one's.
    """
    references, everything = compared.references, set(range(len(compared.origins)))
    numbers = sorted(everything.intersection(*(reference.numbers for reference in references)))
    if not numbers:
        numbers, references = references[0].numbers, references[:1]
    texts = [(name, False, [compared.outputs[name][n] for n in numbers]) for name in ranking]
    for reference in references:
        by_number = dict(zip(reference.numbers, reference.streams[0], strict=True))
        texts.append((reference.name, True, [by_number[n] for n in numbers]))
    words = [sum(map(count_words, lines)) for *_, lines in texts]
    measures: Sequence[Literalness | None] = [None] * len(texts)
    if compared.sources:
        measures = literalness(
            [compared.sources[n] for n in numbers], [lines for *_, lines in texts]
        )
    unit = words[len(compared.outputs) if references else 0] or 1
    return [
        Style(name, is_reference, count / unit, measure)
        for (name, is_reference, _), count, measure in zip(texts, words, measures, strict=True)
    ], len(numbers)


def literalness(
    sources: Sequence[str], translations: Sequence[Sequence[str]]
) -> list[Literalness | None]:
    """Measures how closely each translation follows the sources, or gives None for too little text.

    The dictionary is learnt from these very texts, so it leans towards their majority.
    """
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


class FailingTerm(NamedTuple):
    term: str
    wanted: str
    segments: int
    missed: Counter[str]  # In how many of those segments each system fails.
    example: int  # The line in which most systems fail.


def failing_terms(compared: Compared, measures: Sequence[Measure]) -> dict[str, list[FailingTerm]]:
    """Returns, for each glossary among the metrics, the terms that fail, from the worst down."""
    found = {}
    for measure in measures:
        if not isinstance(measure.metric, Terms) or compared.sources is None:
            continue
        sources = [compared.sources[number] for number in measure.numbers]
        failures = defaultdict[tuple[str, str, int], list[tuple[str, int]]](list)
        for system, lines in compared.outputs.items():
            for each in measure.metric.by_term([lines[n] for n in measure.numbers], sources):
                for place in each.missed:
                    failures[each.term, each.wanted, len(each.lines)].append((system, place))
        terms = []
        for term, pairs in sorted(failures.items(), key=lambda item: -len(item[1])):
            systems, places = zip(*pairs, strict=True)
            terms.append(FailingTerm(*term, Counter(systems), measure.numbers[mode(places)] + 1))
        found[measure.scale.title] = terms
    return found


_LONGEST, _SHOWN = 4, 4


class Contrast(NamedTuple):
    reference: str
    gained: list[tuple[str, int]]  # Each has its number of extra matches.
    lost: list[tuple[str, int]]


class _Ngrams(NamedTuple):
    """The n-grams of one length, numbered in alphabetical order."""

    length: int
    counts: csr_array  # (lines, n-grams)
    tokens: list[str]  # Those of all the lines, end to end.
    places: Integers  # Where in `tokens` each n-gram first begins.

    def top(self, surplus: Integers) -> list[tuple[str, int]]:
        ahead = np.flatnonzero(surplus > 0)
        best = ahead[np.argsort(-surplus[ahead], kind="stable")[:_SHOWN]]
        texts = (" ".join(self.tokens[start : start + self.length]) for start in self.places[best])
        return list(zip(texts, surplus[best].tolist(), strict=True))


def contrasts(compared: Compared, bleu: Bleu, baseline: str) -> dict[str, list[Contrast]]:
    """Finds the n-grams behind each system's difference from the baseline (the paper's 5.3).

    Every match of one length is worth the same to BLEU, so the n-grams are ranked by their counts.
    """
    references, size = compared.references, len(compared.origins)
    others = [system for system in compared.outputs if system != baseline]
    if not others:
        return {}
    texts = [compared.outputs[system] for system in (baseline, *others)]
    for reference in references:
        for stream in reference.streams:
            covered = dict(zip(reference.numbers, stream, strict=True))
            texts.append([covered.get(number, "") for number in range(size)])
    found = {system: [Contrast(each.name, [], []) for each in references] for system in others}
    # Interned tokens take the memory of one vocabulary, however many systems there are.
    lines = [list(map(intern, line)) for text in texts for line in bleu.tokens(text)]
    for ngrams in reversed(list(_ngrams(lines))):
        counts = (ngrams.counts[n * size : (n + 1) * size] for n in range(len(texts)))
        base, *outputs = (next(counts) for _ in compared.outputs)
        for column, reference in enumerate(references):
            allowed = reduce(csr_array.maximum, [next(counts) for _ in reference.streams])
            matched = base.minimum(allowed).sum(0)
            for system, output in zip(others, outputs, strict=True):
                surplus = output.minimum(allowed).sum(0) - matched
                found[system][column].gained.extend(ngrams.top(surplus))
                found[system][column].lost.extend(ngrams.top(-surplus))
    return found


def _ngrams(lines: Sequence[list[str]]) -> Iterator[_Ngrams]:
    """Starts with the 2-grams, since single words would be mostly articles and commas."""
    tokens = [token for line in lines for token in line]
    numbers = {token: number for number, token in enumerate(sorted(set(tokens)))}
    words = np.array([numbers[token] for token in tokens], int)
    lengths = np.array(list(map(len, lines)))
    rows, ends = np.arange(len(lines)).repeat(lengths), lengths.cumsum().repeat(lengths)
    starts, ngrams = np.arange(len(tokens)), words
    for length in range(2, _LONGEST + 1):
        # An n-gram is a shorter one and the next word, if its line has one.
        fits = starts + length <= ends[starts]
        starts = starts[fits]
        pairs = ngrams[fits] * len(numbers) + words[starts + length - 1]
        _, first, ngrams = np.unique(pairs, return_index=True, return_inverse=True)
        cells = np.ones(len(starts), int), (rows[starts], ngrams)
        yield _Ngrams(length, csr_array(cells, (len(lines), len(first))), tokens, starts[first])
