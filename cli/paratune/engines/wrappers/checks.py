"""Finds the flaws that show in a translation and its source, whichever model wrote it."""

import unicodedata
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
from paratune.text.languages import Languages, same_language
from paratune.text.loops import Repetition, worst_repetition
from paratune.text.numbers import Numbers
from paratune.text.sentences import split_sentences
from paratune.text.words import count_words

_LOOP_WEIGHT = 75  # A phrase of 38 bytes reaches this when said twice, and "the" at five times.
_SHORTEST = 0.4  # A translation is far too short below this share of its source's length.
_FEWEST_WORDS = 5  # The length of a shorter source says too little.
_COPIED_SHARE = 0.9
# Tags, placeholders, addresses and handles are meant to be copied.
_UNTRANSLATABLE = regex.compile(
    r">>[\w-]{1,30}<<|</?[A-Za-z0-9][^<>]{0,500}>|\{[^{}\s]{0,100}\}|%[\w$.()]{1,30}|[@#]\w+"
    r"|(?<![!-~])[!-~]{0,200}(?:\w[_/@\\]\w|://|\w\.[a-z]{2})[!-~]*"
)
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\p{L}[\p{L}\p{M}\d--\p{Han}]*", regex.V1)
_HAN = regex.compile(r"\p{Han}")


@dataclass(frozen=True)
class OutputChecks:
    """The languages are optional. They say which words scale a number, and where sentences end."""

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
        return list(_Source(source, self).flaws(candidate, CHECKS))

    def each(self, entry: Entry, names: Sequence[str] = CHECKS) -> list[list[Flaw]]:
        """Returns the flaws of each candidate, by the checks with these names."""
        source = _Source(entry.source, self)
        return [list(source.flaws(candidate, names)) for candidate in entry.candidates]

    def avoided(self, entry: Entry) -> list[bool]:
        """Tells for each candidate whether another one has no flaws, or only lesser ones."""
        gravity = [sum(1 << CHECKS.index(name) for name, _ in own) for own in self.each(entry)]
        least = min(gravity)
        return [each > least for each in gravity]


class _Source:
    """Reads a source once for all of its candidates. Without a text, fewer checks are possible."""

    def __init__(self, text: str | None, checks: OutputChecks) -> None:
        self._text, self._is_known, self._checks = text or "", text is not None, checks

    def flaws(self, candidate: Candidate, names: Sequence[str]) -> Iterator[Flaw]:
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
        whole = _Measured(text)
        if COPIED in names and self._is_copied(whole):
            yield Flaw(COPIED)
        if TOO_SHORT in names and self._is_too_short(whole, candidate):
            yield Flaw(TOO_SHORT)
        if CHANGED_NUMBER in names:
            numbers = Numbers(text, self._checks.target_language)
            if change := self._numbers.change_in(numbers):
                yield Flaw(CHANGED_NUMBER, f"({change})")

    def _expects_more_than(self, marks: str) -> bool:
        """Marks alone will do for a source such as "***", and a blank for a blank."""
        if not self._is_known:
            return not marks.strip()
        return any(map(str.isalnum, self._text)) if marks.strip() else bool(self._text.strip())

    def _loop(self, text: str) -> str | None:
        found = worst_repetition(text, step=8)
        if not found or found.weight() < _LOOP_WEIGHT:
            return None
        own = self._repetition
        if own and found.times() < 2 * own.times() and found.repeated < 5 * own.repeated:
            return None
        return found.unit.decode(errors="ignore").strip()[:30] or "spaces"

    def _is_copied(self, translation: "_Measured") -> bool:
        if self._checks.is_within_one_language:
            return False
        return self._whole.is_copied_as(translation) or any(
            sentence.is_copied_within(translation) for sentence in self._sentences
        )

    def _is_too_short(self, translation: "_Measured", candidate: Candidate) -> bool:
        """A paragraph is also too short if the decoder lost most of one of its sentences."""
        pairs = [(self._whole, translation)]
        if len(parts := candidate.sentences()) == len(self._sentences):
            pairs += zip(self._sentences, map(_Measured, parts), strict=True)
        return any(source.is_far_longer_than(target) for source, target in pairs)

    @cached_property
    def _whole(self) -> "_Measured":
        return _Measured(self._text)

    @cached_property
    def _sentences(self) -> list["_Measured"]:
        sentences = split_sentences(self._text, self._checks.source_language)
        return list(map(_Measured, sentences)) if len(sentences) > 1 else []

    @cached_property
    def _numbers(self) -> Numbers:
        return Numbers(self._text, self._checks.source_language)

    @cached_property
    def _repetition(self) -> Repetition | None:
        return worst_repetition(self._text, step=3)


class _Measured:
    def __init__(self, text: str) -> None:
        self.text = unicodedata.normalize("NFC", text)
        self.folded = self.text.casefold()

    @cached_property
    def words(self) -> list[str]:
        """The words that a translation should change. Each Chinese character counts as one."""
        return _WORD.findall(_UNTRANSLATABLE.sub(" ", self.text))

    @cached_property
    def spelling(self) -> str:
        return " ".join(self.words).casefold()

    @cached_property
    def length(self) -> float:
        return count_words(self.text)

    @cached_property
    def size(self) -> int:
        """The length in letters of an alphabet. Decomposing turns Hangul into such letters."""
        return len(unicodedata.normalize("NFD", self.text)) + 2 * len(_HAN.findall(self.text))

    @cached_property
    def is_prose(self) -> bool:
        """A single word or a short name often stays the same in translation."""
        length = count_words(" ".join(self.words))
        return length >= _FEWEST_WORDS or (
            length >= 2 and not all(w[0].isupper() for w in self.words)
        )

    def is_copied_as(self, other: "_Measured") -> bool:
        """Nearly all of the other's words are from this text, and make up half of it or more."""
        if not self.is_prose or self._share_within(other) < 0.4:
            return False
        shared = sum(word in self._vocabulary for word in other.spelling.split())
        return shared >= max(_COPIED_SHARE * len(other.words), len(self.words) / 2)

    def is_copied_within(self, other: "_Measured") -> bool:
        is_long = self.is_prose and self.length >= _FEWEST_WORDS
        return is_long and self._share_within(other) == 1 and self.spelling in other.spelling

    def is_far_longer_than(self, other: "_Measured") -> bool:
        """Languages differ much in their words or in their letters, but seldom in both."""
        if len(other.text) >= _SHORTEST * self.size:
            return False
        if not other.text.strip():
            return bool(self.words)
        return (
            self.length >= _FEWEST_WORDS
            and other.length < _SHORTEST * self.length
            and other.size < _SHORTEST * self.size
        )

    @cached_property
    def _vocabulary(self) -> set[str]:
        return set(self.spelling.split())

    def _share_within(self, other: "_Measured") -> float:
        """This spares most translations the slow search for their words."""
        return sum(map(other.folded.__contains__, self._vocabulary)) / len(self._vocabulary)
