"""Finds listed words and phrases in a text, in any of their forms."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import regex

from paratune.text.markup import OBJECT, find_names, flat_codes
from paratune.text.morphology import PADDING, Morphology

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Line_Break=Complex_Context}"
_KATAKANA = r"\p{Katakana}ーｰﾞﾟ"
_HYPHENS = "-‐‑"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}\xad\u200d]--[{_UNSPACED}{_KATAKANA}\p{{Hangul}}]]+"
_WORD = rf"{_LETTERS}(?:(?:_|\.(?=\p{{Ll}})){_LETTERS})*"  # It may be user_id or config.yaml.
# A token is a word, a character of an unspaced script, or a sign such as the + of C++.
# Spaces and hyphens only separate. Java writes an apostrophe twice.
_TOKEN = regex.compile(
    rf"{_WORD}|[{_KATAKANA}]+|\p{{Hangul}}+|''|[^{_HYPHENS}\s\p{{Cf}}־་・･]\p{{M}}*", regex.V1
)
_HYPHENATED = regex.compile(rf"{_WORD}(?:[{_HYPHENS}]{_WORD})+|{_TOKEN.pattern}", regex.V1)
_ENTITY = re.compile(r"&#?\w+;")
_SPACED_AT_WILL = regex.compile(rf"[{_KATAKANA}]+|\p{{Hangul}}+")
_LONGEST_ACRONYM = 5

Token: TypeAlias = "regex.Match[str]"


class Phrase(NamedTuple):
    text: str
    is_name: bool = False  # Its capitals must be there: Word is not a word.


class Match(NamedTuple):
    start: int
    end: int
    phrase: int  # Its position among the finder's phrases.


class _Word(NamedTuple):
    text: str
    is_in_name: bool

    def has_capitals_in(self, written: str) -> bool:
        """An acronym keeps its capitals, so IT is not `it`. Other words may have any case."""
        if self.text.isupper() and 1 < len(self.text) <= _LONGEST_ACRONYM:
            return written[: len(self.text)].isupper()
        return not (self.is_in_name and self.text[0].isupper() and written[0].islower())


class PhraseFinder:
    """The time that a text takes does not depend on the number of phrases. Give both in NFC."""

    def __init__(self, phrases: Iterable[Phrase], morphology: Morphology) -> None:
        self._phrases, self._morphology = list(phrases), morphology
        # This is a trie: it has every beginning of a phrase, with the phrases that end there.
        self._beginnings: dict[tuple[_Word, ...], list[int]] = {}
        for number, (text, is_name) in enumerate(self._phrases):
            for spelling in _spellings(morphology.fixed_part(text)):
                words: tuple[_Word, ...] = ()
                for written in spelling:
                    words += (_Word(written, is_name),)
                    ending_here = self._beginnings.setdefault(words, [])
                ending_here.append(number)
        self._words_by_key = defaultdict[str, list[_Word]](list)
        for word in {words[-1] for words in self._beginnings}:
            for key in morphology.entry_keys(word.text):
                self._words_by_key[key].append(word)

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
        text = _blanked(text, patterns, _as_read)
        yield from self._matches(_TOKEN.finditer(text))
        if any(hyphen in text for hyphen in _HYPHENS):  # E-mail is also a spelling of email.
            yield from self._matches(_HYPHENATED.finditer(text))

    def _matches(self, tokens: Iterable[Token]) -> Iterator[Match]:
        begun = set[tuple[int, tuple[_Word, ...]]]()  # Each has its start, and its words so far.
        for token in tokens:
            earlier, begun = begun, set()
            for start, end, word in self._listed_words(token):
                for first, words in [(start, ()), *earlier]:
                    if (phrases := self._beginnings.get((*words, word))) is not None:
                        begun.add((first, (*words, word)))
                        yield from (Match(first, end, phrase) for phrase in phrases)

    def _listed_words(self, token: Token) -> set[tuple[int, int, _Word]]:
        """Returns the phrases' words that the token or a part of it may be, with their places."""
        return {
            (token.start() + start, token.start() + end, word)
            for start, end, keys in self._morphology.readings(token[0])
            for key in keys
            for word in self._words_by_key.get(key, ())
            if word.has_capitals_in(token[0][start:end])
        }


def tokens_in(text: str, patterns: Sequence[re.Pattern[str]] = ()) -> list[Token]:
    """Returns the words and signs, with those of each placeholder, tag or URL blanked out."""
    return list(_TOKEN.finditer(_blanked(text, patterns, _as_object)))


def _blanked(text: str, patterns: Sequence[re.Pattern[str]], blank: Callable[[str], str]) -> str:
    """The other words keep their positions, also in the branches of an ICU plural."""
    spans = [*((code.start, code.end) for code in flat_codes(text, patterns)), *find_names(text)]
    letters = list(text) if spans else []
    for start, end in sorted(spans, key=lambda span: span[1] - span[0]):  # A URL may hold a name.
        letters[start:end] = blank(text[start:end])
    return "".join(letters) or text


def _as_object(code: str) -> str:
    return OBJECT * len(code)


def _as_read(code: str) -> str:
    """A term may have an entity in it, as R&amp;D has, or be a whole name such as Node.js."""
    if _ENTITY.fullmatch(code) and len(sign := html.unescape(code)) == 1:
        return sign.ljust(len(code), PADDING if _TOKEN.match(sign) else " ")
    return code if "." in code and _TOKEN.fullmatch(code) else _as_object(code)


def _spellings(phrase: str) -> set[tuple[str, ...]]:
    """Audit-Protokoll may be written as one word, and 비밀번호 or ユーザーアカウント as two."""
    if phrase.isascii() and (plain := tuple(phrase.split())) and all(map(str.isalnum, plain)):
        return {plain, ("".join(plain),)}  # This is only quicker.
    words = tuple(_TOKEN.findall(phrase))
    cuts = range(2, len(phrase) - 1) if _SPACED_AT_WILL.fullmatch(phrase) else ()
    halves = {(phrase[:cut], phrase[cut:]) for cut in cuts}
    return {words, tuple(_TOKEN.findall("".join(words))), *halves} - {()}
