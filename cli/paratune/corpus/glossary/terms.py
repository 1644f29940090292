"""Finds a glossary's terms in a source, and checks that a translation uses them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from paratune.corpus.nbest.candidates import Entry
from paratune.text.languages import Languages
from paratune.text.morphology import morphology_of
from paratune.text.phrases import Phrase, PhraseFinder, tokens_in

_CACHED_LINES = 20_000


class Term(NamedTuple):
    source: str
    allowed: tuple[str, ...] = ()  # The preferred translation comes first.
    forbidden: tuple[str, ...] = ()
    note: str = ""

    @property
    def is_kept(self) -> bool:
        """Tells whether the term stays untranslated."""
        return self.allowed == (self.source,)


class Occurrence(NamedTuple):
    start: int  # Both count in the source's NFC form.
    end: int
    term: Term


class Failure(NamedTuple):
    term: Term
    forbidden: str | None = None  # The translation has this. If None, it has no allowed one.

    def __str__(self) -> str:
        wanted = f"not {self.forbidden}" if self.forbidden else " | ".join(self.term.allowed)
        return f"{self.term.source}: {wanted}"


class Glossary:
    """The terms of one direction.

    A doubtful form never makes a demand: it is neither a source term nor a forbidden translation.
    But it does count as an allowed translation.
    """

    def __init__(self, terms: Iterable[Term], languages: Languages) -> None:
        self.terms, self.languages = list(terms), languages
        self._find = lru_cache(_CACHED_LINES)(self._distinct_terms)
        self._finder_of = lru_cache(_CACHED_LINES)(self._target_finder)

    def __len__(self) -> int:
        return len(self.terms)

    def __reduce__(self) -> tuple[object, ...]:
        return Glossary, (self.terms, self.languages)  # The caches cannot be pickled.

    def find(self, source: str, patterns: Sequence[re.Pattern[str]] = ()) -> list[Term]:
        """Returns the source's terms in order, each once. `patterns` match further codes."""
        return list(self._find(source, tuple(patterns)))

    def occurrences(
        self, source: str, patterns: Sequence[re.Pattern[str]] = ()
    ) -> list[Occurrence]:
        text = nfc(source)
        return [
            Occurrence(start, end, self.terms[number])
            for start, end, number in self._source_finder.longest(text, patterns)
            if not _is_noun_as_verb(self.terms[number], text[start:end])
        ]

    def failures(
        self, source: str, translation: str, patterns: Sequence[re.Pattern[str]] = ()
    ) -> list[Failure]:
        """Returns at most one failure for each term. A term that recurs is needed only once."""
        terms, text = self.find(source, patterns), nfc(translation)
        forbidden, failures = self._forbidden_in(text, terms), []
        for term in terms:
            if used := next((each for each in term.forbidden if each in forbidden), None):
                failures.append(Failure(term, used))
            elif term.allowed and not self._has_allowed(text, term):
                failures.append(Failure(term))
        return failures

    def mark(self, entries: Iterable[Entry]) -> None:
        """Records each candidate's number of failures, by which rerankers avoid it."""
        for entry in entries:
            for candidate in entry.candidates:
                failures = self.failures(entry.require_source(), candidate.text)
                candidate.wrong_terms = 0 if candidate.from_memory else len(failures)

    def _distinct_terms(self, source: str, patterns: Sequence[re.Pattern[str]]) -> tuple[Term, ...]:
        return tuple(dict.fromkeys(each.term for each in self.occurrences(source, patterns)))

    def _has_allowed(self, text: str, term: Term) -> bool:
        phrases = tuple(Phrase(each, term.is_kept) for each in term.allowed)
        return any(self._finder_of(phrases, True).matches(text)) or self._has_split(text, term)

    def _has_split(self, text: str, term: Term) -> bool:
        """A German or Dutch verb may come apart: auswählen in "Wählen Sie eine Datei aus"."""
        morphology = morphology_of(self.languages.target, True)
        if morphology.language not in ("de", "nl"):
            return False
        words = [token[0] for token in tokens_in(text)]
        return any(
            morphology.lemma(earlier.lower()) == morphology.fold(verb.removeprefix(particle))
            for verb in map(morphology.fixed_part, term.allowed)
            for position, particle in enumerate(words)
            if particle.islower() and verb.startswith(particle)
            for earlier in words[:position]
        )

    def _forbidden_in(self, text: str, terms: Sequence[Term]) -> set[str]:
        """Leaves out a word that is, or lies within, an allowed translation of any of the terms."""
        if not (forbidden := [each for term in terms for each in term.forbidden]):
            return set()
        listed = [*(each for term in terms for each in term.allowed), *forbidden]
        found = self._finder_of(tuple(map(Phrase, listed)), False).longest(text)
        return {listed[m.phrase] for m in found if m.phrase >= len(listed) - len(forbidden)}

    def _target_finder(self, phrases: tuple[Phrase, ...], is_lenient: bool) -> PhraseFinder:
        return PhraseFinder(phrases, morphology_of(self.languages.target, is_lenient))

    @cached_property
    def _source_finder(self) -> PhraseFinder:
        phrases = (Phrase(term.source, term.is_kept) for term in self.terms)
        return PhraseFinder(phrases, morphology_of(self.languages.source, False))


def _is_noun_as_verb(term: Term, written: str) -> bool:
    """`stored` is no form of the store that is a Filiale. The capital shows that it is a noun."""
    is_noun = term.source.islower() and all(text[0].isupper() for text in term.allowed or ["-"])
    return is_noun and written.lower().endswith("ed") and not term.source.endswith("ed")


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
