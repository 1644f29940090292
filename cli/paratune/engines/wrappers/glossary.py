"""Wraps any translator, so that its translations use a glossary's terms.

A model that cannot be told the terms is asked up to three times, while a term is still wrong:

1. `Cancel the order`, the source as it is.
2. `Cancel the Auftrag`. Models mostly copy such a word, inflect it, and fit the sentence around it.
3. The source with a placeholder for the term, which then comes back uninflected.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from paratune.corpus.glossary.terms import Glossary, Occurrence, Term, nfc
from paratune.corpus.nbest.candidates import Candidate
from paratune.engines.flaws import (
    COPIED,
    FORBIDDEN_TERM,
    MISSING_TERM,
    TERM_FLAWS,
    UNKNOWN_CHARACTERS,
    Flaw,
    count_wrong_terms,
    is_missing,
)
from paratune.engines.protocols import Hypothesis, Search, Translator
from paratune.engines.wrappers.checks import OutputChecks
from paratune.text.languages import primary_language
from paratune.text.markup import MARKER_NUMBERS, Role, flat_codes, marker
from paratune.text.morphology import morphology_of
from paratune.text.phrases import tokens_in
from paratune.text.syntax import Syntax


class GlossaryTranslator:
    """Puts the candidates with the most terms first, and gives each wrong term as a flaw.

    Args:
        translator: The model, with the wrappers that split sentences and protect codes.
        glossary: The terms, in the model's direction.
        is_told: The model gets the terms in its own way, as an LLM does, and is asked only once.
        flags: Returns the formats that a line's file declares for it, by its number.
    """

    def __init__(
        self,
        translator: Translator,
        glossary: Glossary,
        is_told: bool = False,
        flags: Callable[[int], Sequence[str]] = lambda _: (),
    ) -> None:
        self.use, self._translator = translator.use, translator
        self._glossary, self._is_told, self._flags = glossary, is_told, flags

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        patterns = list(map(re.compile, search.protect_patterns))
        lines = [_Line(number, text, self._glossary, patterns) for number, text in numbered]
        guided = [line for line in lines if line.terms and not self._is_told]
        others = [line for line in lines if not line.terms or self._is_told]
        wide = replace(search, nbest=search.width)  # Beam search finds this many anyway.
        self._ask([_Request(line, line.source, {}) for line in others], search)
        self._ask([_Request(line, line.source, {}) for line in guided], wide)
        for hides_terms in (False, True):
            requests = (line.retry(hides_terms, self._flags(line.number)) for line in guided)
            self._ask(list(filter(None, requests)), replace(wide, protect=True))
        return [line.candidates[: search.nbest] for line in lines]

    def _ask(self, requests: Sequence["_Request"], search: Search) -> None:
        numbered = [(request.line.number, request.text) for request in requests]
        replies = self._translator.translate(numbered, search) if numbered else []
        for request, hypotheses in zip(requests, replies, strict=True):
            request.line.add(
                [h._replace(text=h.text.translate(request.hidden)) for h in hypotheses]
            )


class _Request(NamedTuple):
    line: "_Line"
    text: str
    hidden: dict[int, str]  # The translation that each marker's code point stands for.


class _Line:
    """A line and its candidates so far, with the fewest wrong terms first."""

    def __init__(
        self, number: int, source: str, glossary: Glossary, patterns: Sequence[re.Pattern[str]]
    ) -> None:
        self.number, self.source, self.candidates = number, source, list[Hypothesis]()
        self.terms = glossary.find(source, patterns)
        self._glossary, self._patterns = glossary, patterns
        self._supplied, self._asked = set[Term](), {source}
        self._first_best = Hypothesis("")  # What the line would get without a glossary.

    def add(self, hypotheses: list[Hypothesis]) -> None:
        """Takes the model's own candidates first. Later ones stay only if they have more terms."""
        if not self.terms or is_missing(hypotheses[0].flaws):
            self.candidates = self.candidates or hypotheses
            return
        flagged = list(map(self._flagged, hypotheses))
        if not self.candidates:
            self._first_best = flagged[0]
            self.candidates = [each for each in flagged if _wrong(each) >= _wrong(flagged[0])]
        better = [each for each in flagged if _wrong(each) < _wrong(self.candidates[0])]
        better = [self._with_copy_flaw(each) for each in better if self._is_no_worse(each)]
        self.candidates = sorted(better + self.candidates, key=_wrong)

    def retry(self, hides_terms: bool, flags: Sequence[str]) -> _Request | None:
        """Returns a source that holds the terms which have been wrong, if that is a new one."""
        if not _wrong(best := self.candidates[0]):
            return None
        failures = self._glossary.failures(self.source, best.text, self._patterns)
        wrong = {failure.term for failure in failures if failure.term.allowed}
        self._supplied |= wrong
        text, hidden = nfc(self.source), dict[int, str]()
        syntax = Syntax.of(text, flags, self._patterns)
        for start, end, term in reversed(self._places):
            if term not in self._supplied:
                continue
            before, written, after = text[:start], text[start:end], text[end:]
            wanted = written if term.is_kept else self._in_place_of(written, term, syntax, start)
            # The source's own word would only be translated again.
            if (hides_terms and term in wrong) or wanted.casefold() == written.casefold():
                stand_in = marker((-1 - len(hidden)) % MARKER_NUMBERS, Role.LONE)
                hidden[ord(stand_in)], wanted = wanted, stand_in
            # The term may have stood in a compound, or in a script without spaces.
            text = before + " " * before[-1:].isalnum() + wanted + " " * after[:1].isalnum() + after
        if not wrong or text in self._asked:
            return None
        self._asked.add(text)
        return _Request(self, text, hidden)

    def _in_place_of(self, written: str, term: Term, syntax: Syntax, start: int) -> str:
        """Returns the preferred translation, with the capital and escapes that the place needs."""
        text = term.allowed[0]
        # Many glossaries begin every entry with a capital. German nouns have theirs anyway.
        is_title = term.source[0].isupper() and written[0].islower() and text[1:].islower()
        if is_title and primary_language(self._glossary.languages.target) not in ("de", "lb"):
            text = text.lower()
        elif start == 0 and written[0].isupper() and text.islower():
            text = text[0].upper() + text[1:]
        return syntax.escaped(text.replace("&", "&amp;") if "&amp;" in written else text)

    def _flagged(self, hypothesis: Hypothesis) -> Hypothesis:
        failures = self._glossary.failures(self.source, hypothesis.text, self._patterns)
        flaws = [flaw for flaw in hypothesis.flaws if flaw.name not in TERM_FLAWS]
        flaws += [Flaw(FORBIDDEN_TERM if f.forbidden else MISSING_TERM, f"({f})") for f in failures]
        return hypothesis._replace(flaws=tuple(flaws))

    def _is_no_worse(self, hypothesis: Hypothesis) -> bool:
        """A term is not worth a lost code, another flaw, or source words that are left behind."""
        first = self._first_best
        return (
            self._wrong_codes(hypothesis.text) <= self._wrong_codes(first.text)
            and not self._leaves_more_behind(hypothesis.text)
            and self._other_flaws(hypothesis) <= self._other_flaws(first)
        )

    def _leaves_more_behind(self, text: str) -> bool:
        """One further word may belong to both languages, as Name does to English and German."""
        new = self._left_behind(text) - self._left_behind(self._first_best.text)
        if len(new) == 1 and not self._is_mostly_source(text):
            return not morphology_of(self._glossary.languages.target, True).knows(new.pop())
        return bool(new)

    def _is_mostly_source(self, text: str) -> bool:
        terms = self._words(" ".join(nfc(self.source)[start:end] for start, end, _ in self._places))
        return 2 * len(self._left_behind(text)) > len(self._source_words - terms)

    def _with_copy_flaw(self, hypothesis: Hypothesis) -> Hypothesis:
        """A source that the model copies is still untranslated when it has the terms in it."""
        was_copied = COPIED in self._other_flaws(self._first_best)
        if was_copied and self._is_mostly_source(hypothesis.text):
            return hypothesis._replace(flaws=(*hypothesis.flaws, Flaw(COPIED)))
        return hypothesis

    def _other_flaws(self, hypothesis: Hypothesis) -> set[str]:
        checks = OutputChecks.of(self._glossary.languages)
        flaws = *hypothesis.flaws, *checks.flaws(self.source, Candidate(hypothesis.text))
        return {name for name, _ in flaws} - {*TERM_FLAWS, UNKNOWN_CHARACTERS}

    def _wrong_codes(self, text: str) -> Counter[str]:
        """Returns the codes that the text has lost or invented."""
        wanted, found = (
            Counter(code.text for code in flat_codes(each, self._patterns))
            for each in (self.source, text)
        )
        return (wanted - found) + (found - wanted)

    def _left_behind(self, text: str) -> set[str]:
        return self._words(text) & self._source_words

    @cached_property
    def _places(self) -> list[Occurrence]:
        return self._glossary.occurrences(self.source, self._patterns)

    @cached_property
    def _source_words(self) -> set[str]:
        allowed = " ".join(text for term in self.terms for text in term.allowed)
        return self._words(self.source) - self._words(allowed)

    def _words(self, text: str) -> set[str]:
        """Single characters say nothing, since Chinese and Japanese share many."""
        words = (token[0].lower() for token in tokens_in(nfc(text), self._patterns))
        return {word for word in words if len(word) > 1 and word[0].isalpha()}


def _wrong(hypothesis: Hypothesis) -> int:
    return count_wrong_terms(hypothesis.flaws)
