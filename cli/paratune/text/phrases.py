"""Finds listed words and phrases in a text, in any of their forms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import regex

from paratune.text.markup import OBJECT, find_codes
from paratune.text.morphology import Morphology

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Line_Break=Complex_Context}"
_KATAKANA = r"\p{Katakana}ーｰﾞﾟ"
_HYPHENS = "-‐‑"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}\xad\u200d]--[{_UNSPACED}{_KATAKANA}\p{{Hangul}}]]+"
_WORD = rf"{_LETTERS}(?:(?:_|\.(?=\p{{Ll}})){_LETTERS})*"  # It may be user_id or config.yaml.
# A token is a word, a character of an unspaced script, or a sign such as the + of C++.
# Spaces and hyphens only separate.
_TOKEN = regex.compile(
    rf"{_WORD}|[{_KATAKANA}]+|\p{{Hangul}}+|[^{_HYPHENS}\s\p{{Cf}}־་・･]\p{{M}}*", regex.V1
)
_HYPHENATED = regex.compile(rf"{_WORD}(?:[{_HYPHENS}]{_WORD})+|{_TOKEN.pattern}", regex.V1)
_LONGEST_ACRONYM = 5

Token: TypeAlias = "regex.Match[str]"


class Phrase(NamedTuple):
    text: str
    is_name: bool = False  # Its capitals must be there: Word is not a word.


class Match(NamedTuple):
    start: int
    end: int
    phrase: int  # Its position among the finder's phrases.


class _Pattern(NamedTuple):
    phrase: int
    words: Sequence[str]


class PhraseFinder:
    """The time that a text takes does not depend on the number of phrases. Give both in NFC."""

    def __init__(self, phrases: Iterable[Phrase], morphology: Morphology) -> None:
        self._phrases, self._morphology = list(phrases), morphology
        self._by_first_word = defaultdict[str, list[_Pattern]](list)
        for number, phrase in enumerate(self._phrases):
            for words in _spellings(morphology.without_ending(phrase.text)):
                for key in morphology.entry_keys(words[0]):
                    self._by_first_word[key].append(_Pattern(number, words))

    def longest(self, text: str, patterns: Sequence[re.Pattern[str]] = ()) -> list[Match]:
        """Of matches that overlap, keeps the longest, and then the one that is spelt as listed."""

        def rank(match: Match) -> tuple[int, bool, bool, int, Match]:
            written, listed = text[match.start : match.end], self._phrases[match.phrase].text
            is_inflected = self._morphology.fold(written) != self._morphology.fold(listed)
            return -len(written), is_inflected, written != listed, -len(listed), match

        kept, taken = [], set[int]()
        for match in sorted(self.matches(text, patterns), key=rank):
            if taken.isdisjoint(span := range(match.start, match.end)):
                kept.append(match)
                taken.update(span)
        return sorted(kept)

    def matches(self, text: str, patterns: Sequence[re.Pattern[str]] = ()) -> Iterator[Match]:
        """Yields every match outside the text's codes, which include those of `patterns`."""
        text = _blanked(text, patterns)
        yield from self._matches(list(_TOKEN.finditer(text)))
        if any(hyphen in text for hyphen in _HYPHENS):  # E-mail is also a spelling of email.
            yield from self._matches(list(_HYPHENATED.finditer(text)))

    def _matches(self, tokens: Sequence[Token]) -> Iterator[Match]:
        for position, token in enumerate(tokens):
            for first in self._morphology.readings(token[0]):
                listed = (self._by_first_word.get(key, ()) for key in first.keys)
                for phrase, words in {pattern for each in listed for pattern in each}:
                    end = token.start() + first.end
                    if not self._has_capitals(phrase, words[0], token[0][first.start : first.end]):
                        continue
                    if end := self._continued(phrase, words[1:], tokens, position + 1, end):
                        yield Match(token.start() + first.start, end, phrase)

    def _continued(
        self,
        phrase: int,
        words: Sequence[str],
        tokens: Sequence[Token],
        at: int,
        end: int,
    ) -> int | None:
        """Returns where the phrase ends, if its other words follow from this token on."""
        if at + len(words) > len(tokens):
            return None
        for word, token in zip(words, tokens[at : at + len(words)], strict=True):
            keys = self._morphology.entry_keys(word)
            ends = [
                each.end
                for each in self._morphology.readings(token[0])
                if each.keys & keys
                and self._has_capitals(phrase, word, token[0][each.start : each.end])
            ]
            if not ends:
                return None
            end = token.start() + max(ends)
        return end

    def _has_capitals(self, phrase: int, listed: str, written: str) -> bool:
        """An acronym keeps its capitals, so IT is not `it`. Other words may have any case."""
        if listed.isupper() and 1 < len(listed) <= _LONGEST_ACRONYM:
            return written[: len(listed)].isupper()
        return not (self._phrases[phrase].is_name and listed[0].isupper() and written[0].islower())


def tokens_in(text: str, patterns: Sequence[re.Pattern[str]] = ()) -> list[Token]:
    """Returns the words and signs, with those of each placeholder, tag or URL blanked out."""
    return list(_TOKEN.finditer(_blanked(text, patterns)))


def _blanked(text: str, patterns: Sequence[re.Pattern[str]]) -> str:
    """Keeps the positions, and the words in the branches of an ICU plural."""
    letters = list(text) if (codes := find_codes(text, patterns)) else []
    for code in codes:
        letters[code.start : code.end] = OBJECT * len(code.text)
        for start, end in code.branches:
            letters[code.start + start : code.start + end] = _blanked(
                code.text[start:end], patterns
            )
    return "".join(letters) or text


def _spellings(phrase: str) -> set[tuple[str, ...]]:
    """A phrase may also be written as one word: Audit-Protokoll as Auditprotokoll."""
    words = tuple(_TOKEN.findall(phrase))
    return {words, tuple(_TOKEN.findall("".join(words)))} - {()}
