"""Finds the flaws that show in a translation and its source, whichever model wrote it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import regex

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.engines.flaws import (
    CHANGED_NUMBER,
    CHECKS,
    COPIED,
    CUT_OFF,
    EMPTY,
    LOOPING,
    TOO_SHORT,
    Flaw,
)
from paratune.engines.vocabulary.codec import LANGUAGE_TAG
from paratune.text.languages import Languages, same_language
from paratune.text.markup import find_codes
from paratune.text.numbers import garbled_number, missing_number
from paratune.text.sentences import split_sentences
from paratune.text.words import Repetition, count_words, worst_repetition

_LOOP_WEIGHT = 75  # A phrase of 38 bytes reaches this when said twice, and "the" at five times.
_SHORTEST = 0.4  # A translation is far too short below this share of its source's length.
_FEWEST_WORDS = 5  # A shorter source says too little about its translation's length.
# A word, or a single Chinese or Japanese character. A @handle or a #hashtag captures nothing.
_WORD = regex.compile(
    r"[@#]\w+|([\p{Han}\p{Hiragana}\p{Katakana}]|\p{L}[\p{L}\p{M}\d--\p{Han}]*)", regex.V1
)


@dataclass(frozen=True)
class OutputChecks:
    """Checks candidates against their source. The optional languages say where sentences end."""

    source_language: str | None = None
    target_language: str | None = None

    @classmethod
    def of(cls, languages: Languages | None) -> Self:
        return cls(languages.source, languages.target) if languages else cls()

    @classmethod
    def recorded_in(cls, details: Mapping[str, Any]) -> Self:
        """Takes the languages from a folder's details, or from the content of `weights.json`."""
        return cls(details.get("src_lang"), details.get("tgt_lang"))

    @cached_property
    def is_within_one_language(self) -> bool:
        """A copy is no flaw from British to American English, say."""
        source, target = self.source_language, self.target_language
        return bool(source and target and same_language(source, target))

    def flaws(self, source: str | None, candidate: Candidate) -> list[Flaw]:
        """Returns one candidate's flaws. Without a source, fewer checks are possible."""
        return list(_Source(source, self).flaws(candidate, CHECKS))

    def each(self, entry: Entry, names: Sequence[str] = CHECKS) -> list[list[Flaw]]:
        """Returns the flaws of each candidate, by the checks with these names."""
        source = _Source(entry.source, self)
        return [list(source.flaws(candidate, names)) for candidate in entry.candidates]

    def is_sound(self, source: str | None, candidate: Candidate) -> bool:
        """Tells whether no other candidate could make this one `avoided`."""
        flaws = _Source(source, self).flaws(candidate, CHECKS, only_certain=True)
        return not (candidate.wrong_terms or any(flaws))

    def avoided(self, entry: Entry) -> list[bool]:
        """Tells for each candidate whether another one has no flaws, or only lesser ones.

        Only flaws that are nearly certain count. A missing number may have been converted.
        Wrong terms are the least of the flaws, and the fewer the better.
        """
        source = _Source(entry.source, self)
        flaws = (source.flaws(each, CHECKS, only_certain=True) for each in entry.candidates)
        gravity = [
            (sum(1 << CHECKS.index(name) for name, _ in own), candidate.wrong_terms)
            for own, candidate in zip(flaws, entry.candidates, strict=True)
        ]
        least = min(gravity)
        return [each > least for each in gravity]


class _Source:
    """Analyses a source once for all of its candidates."""

    def __init__(self, text: str | None, checks: OutputChecks) -> None:
        self._text, self._is_known, self._checks = text or "", text is not None, checks

    def flaws(
        self, candidate: Candidate, names: Sequence[str], only_certain: bool = False
    ) -> Iterator[Flaw]:
        if candidate.from_memory:  # People have approved it.
            return
        text = candidate.text
        if not any(map(str.isalnum, text)) and self._expects_more_than(text):
            yield from [Flaw(EMPTY)] * (EMPTY in names)
            return
        if CUT_OFF in names and candidate.cut_off:
            yield Flaw(CUT_OFF)
        if LOOPING in names and (unit := self._loop(text)):
            yield Flaw(LOOPING, f"({unit})")
        if not self._text.strip():
            return
        if COPIED in names and self._is_copied(text):
            yield Flaw(COPIED)
        if TOO_SHORT in names and self._is_too_short(candidate):
            yield Flaw(TOO_SHORT)
        if CHANGED_NUMBER in names:
            yield from self._changed_number(text, only_certain)

    def _changed_number(self, text: str, only_certain: bool) -> Iterator[Flaw]:
        if garbled := garbled_number(self._text, text):
            yield Flaw(CHANGED_NUMBER, "({} became {})".format(*garbled))
        elif not only_certain and (missing := missing_number(self._text, text)):
            yield Flaw(CHANGED_NUMBER, f"({missing} is missing)")

    def _expects_more_than(self, marks: str) -> bool:
        """Punctuation alone may translate a source such as "***", and a blank line a blank one."""
        if not self._is_known:
            return not marks.strip()
        return any(map(str.isalnum, self._text)) if marks.strip() else bool(self._text.strip())

    def _loop(self, text: str) -> str | None:
        """Returns what the text repeats back to back, unless the source repeats about as much."""
        found = worst_repetition(text, step=8)
        if not found or found.weight() < _LOOP_WEIGHT:
            return None
        own = self._repetition
        if own and found.times() < 2 * own.times() and found.repeated < 5 * own.repeated:
            return None
        return found.unit.decode(errors="ignore").strip()[:30] or "spaces"

    def _is_copied(self, text: str) -> bool:
        """Tells whether the text is the source word for word, or holds a long sentence of it."""
        if self._checks.is_within_one_language:
            return False
        folded = text.casefold()
        for words, is_long in self._prose:
            if all(word in folded for word in words):  # This spares most texts the slow test.
                copy, own = " ".join(words), " ".join(_words(text)).casefold()
                if copy == own or (is_long and copy in own):
                    return True
        return False

    def _is_too_short(self, candidate: Candidate) -> bool:
        """A paragraph is also too short if the decoder lost most of one of its sentences."""
        pairs = [(self._text, candidate.text)]
        if len(parts := candidate.sentences()) == len(self._sentences):
            pairs += zip(self._sentences, parts, strict=True)
        return any(_is_far_shorter(target, source) for source, target in pairs)

    @cached_property
    def _sentences(self) -> list[str]:
        return split_sentences(self._text, self._checks.source_language)

    @cached_property
    def _prose(self) -> list[tuple[list[str], bool]]:
        """Has the words of the source and of each sentence, and whether they are five or more.

        Single words and short capitalised names are left out, since they often stay the same.
        """
        found = []
        for words in map(_words, {self._text, *self._sentences}):
            length = count_words(" ".join(words))
            is_long, is_name = length >= _FEWEST_WORDS, all(word[0].isupper() for word in words)
            if is_long or (length >= 2 and not is_name):
                found.append(([word.casefold() for word in words], is_long))
        return found

    @cached_property
    def _repetition(self) -> Repetition | None:
        return worst_repetition(self._text, step=3)


def _words(text: str) -> list[str]:
    """Returns the words that a translation should change, and so none within a code."""
    text = LANGUAGE_TAG.sub("", text)
    edges = [0, *(edge for code in find_codes(text) for edge in (code.start, code.end)), len(text)]
    prose = " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return list(filter(None, _WORD.findall(prose)))


def _is_far_shorter(text: str, source: str) -> bool:
    """Languages differ much in their number of words or of UTF-8 bytes, but seldom in both."""
    if not text.strip():
        return bool(_words(source))
    size, source_size = (len(each.encode(errors="replace")) for each in (text, source))
    if size >= _SHORTEST * source_size:
        return False
    length = count_words(source)
    return length >= _FEWEST_WORDS and count_words(text) < _SHORTEST * length
