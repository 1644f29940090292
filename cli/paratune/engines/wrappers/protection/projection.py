"""Puts tags back into a translation that was made without them.

Stand-ins in the middle of a phrase disturb a model. So the words within each pair of tags are also
translated on their own, and the tags go around the most similar words of the whole translation.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from paratune.engines.wrappers.protection.span import Marked, has_letters, joined, partners
from paratune.text.markup import OBJECT, Code, Role
from paratune.text.words import count_words, split_tokens

_LONGEST = 8  # In words. The edges of a longer phrase are too often misplaced.
_MOST_WORK = 20_000  # The search takes time in proportion to the characters times the codes.


class Phrase(NamedTuple):
    """A pair of tags in the source, and what lies between them."""

    opening: Code
    closing: Code
    content: Marked  # It has no tags.
    place: float  # This share of the text comes before it.
    inner: tuple["Phrase", ...]


def without_tags(marked: Marked) -> Marked:
    kept = [code for code in marked.codes if code.role not in (Role.OPENING, Role.CLOSING)]
    texts = [OBJECT if code in kept else "" for code in marked.codes]
    return Marked(re.sub("  +", " ", marked.filled(texts)).strip(), tuple(kept))


def phrases_in(marked: Marked) -> list[Phrase]:
    """Returns the outermost phrases, or none unless all the tags can be placed in this way."""
    if len(marked.skeleton) * len(marked.codes) > _MOST_WORK:
        return []
    if not partners(marked.codes) or any(code.role == Role.FIXED for code in marked.codes):
        return []
    phrases = list(_outermost(marked))
    texts = [phrase.content.skeleton for phrase in with_inner(phrases)]
    return phrases if all(has_letters(t) and count_words(t) <= _LONGEST for t in texts) else []


def with_inner(phrases: Sequence[Phrase]) -> Iterator[Phrase]:
    for phrase in phrases:
        yield phrase
        yield from with_inner(phrase.inner)


def with_tags(
    translation: Marked, phrases: Sequence[Phrase], clues: Mapping[Code, list[str]], least: float
) -> Marked | None:
    """Returns the translation with each phrase's tags, or None if a phrase is not found in it.

    Args:
        translation: The translation of the text without its tags.
        phrases: The tagged phrases of the source.
        clues: The likely translations of each phrase, by its opening tag.
        least: How similar to a clue the words must be, from 0 to 1.
    """
    text = translation.skeleton
    spans: dict[tuple[int, int], Phrase] = {}
    for phrase in phrases:
        free = (
            (similarity, -abs(start / len(text) - phrase.place), start, end)
            for clue in set(clues[phrase.opening])
            for similarity, start, end in _similar_spans(text, clue)
            if similarity >= least and all(end <= left or right <= start for left, right in spans)
        )
        if (best := max(free, default=None)) is None:
            return None
        spans[best[2:]] = phrase
    parts: list[Marked] = []
    position = 0
    for (start, end), phrase in sorted(spans.items()):
        if not (inner := with_tags(translation.between(start, end), phrase.inner, clues, least)):
            return None
        opening, closing = (Marked(OBJECT, (tag,)) for tag in (phrase.opening, phrase.closing))
        parts += translation.between(position, start), opening, inner, closing
        position = end
    return joined([*parts, translation.between(position, len(text))])


def _outermost(marked: Marked) -> Iterator[Phrase]:
    places = (place for place, character in enumerate(marked.skeleton) if character == OBJECT)
    positions, end = dict(zip(marked.codes, places, strict=True)), -1
    for opening, closing in sorted((partners(marked.codes) or {}).items()):
        if (start := positions[opening]) > end:
            content = marked.between(start + 1, end := positions[closing])
            place = start / len(marked.skeleton)
            yield Phrase(opening, closing, without_tags(content), place, tuple(_outermost(content)))


def _similar_spans(text: str, clue: str) -> Iterator[tuple[float, int, int]]:
    """Yields the similarity (Dice, of character bigrams), start and end of each run of tokens."""
    wanted, tokens = _bigrams(clue), list(_token_spans(text))
    for first, (start, _) in enumerate(tokens):
        for _, end in tokens[first : first + 2 * len(clue)]:
            if end - start > 2 * len(clue) + 4:
                break
            own = _bigrams(text[start:end])
            yield 2 * (own & wanted).total() / (own.total() + wanted.total()), start, end


def _bigrams(text: str) -> Counter[str]:
    padded = f" {text.casefold()} "
    return Counter(map(str.__add__, padded, padded[1:]))


def _token_spans(text: str) -> Iterator[tuple[int, int]]:
    end = 0
    for token in split_tokens(text):
        start = text.index(token, end)
        yield start, (end := start + len(token))
