"""Wraps any translator, so that its translations use a glossary's terms.

A model that cannot be told the terms gets a source that already holds them, as in "Open the
Vorgang". It mostly copies such a word, and fits the sentence around it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from paratune.corpus.glossary.terms import Glossary, Term, nfc
from paratune.corpus.nbest.candidates import Candidate
from paratune.engines.flaws import (
    FORBIDDEN_TERM,
    MISSING_TERM,
    TERM_FLAWS,
    Flaw,
    count_wrong_terms,
    is_missing,
)
from paratune.engines.protocols import Hypothesis, Search, Translator
from paratune.engines.wrappers.checks import OutputChecks
from paratune.text.markup import find_codes
from paratune.text.phrases import tokens_in


class GlossaryTranslator:
    """Puts the candidates with the most terms first, and gives each wrong term as a flaw.

    Args:
        translator: The model, with the wrappers that split sentences and protect codes.
        glossary: The terms, in the model's direction.
        is_told: The model gets the terms in its own way, as an LLM does in its prompt.
    """

    def __init__(self, translator: Translator, glossary: Glossary, is_told: bool = False) -> None:
        self.use, self._translator = translator.use, translator
        self._glossary, self._is_told = glossary, is_told

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        patterns = list(map(re.compile, search.protect_patterns))
        lines = [_Line(number, text, self._glossary, patterns) for number, text in numbered]
        if self._is_told:
            self._ask([(line, line.source) for line in lines], search)
        else:
            self._ask([(line, line.source) for line in lines if not line.terms], search)
            # Beam search finds this many candidates anyway.
            wide, lines_with_terms = (
                replace(search, nbest=search.width),
                [x for x in lines if x.terms],
            )
            self._ask([(line, line.source) for line in lines_with_terms], wide)
            self._ask([(x, text) for x in lines_with_terms for text in x.further_sources()], wide)
        return [line.candidates[: search.nbest] for line in lines]

    def _ask(self, requests: Sequence[tuple["_Line", str]], search: Search) -> None:
        if requests:
            found = self._translator.translate([(x.number, text) for x, text in requests], search)
            for (line, _), hypotheses in zip(requests, found, strict=True):
                line.add(hypotheses)


class _Line:
    def __init__(
        self, number: int, source: str, glossary: Glossary, patterns: Sequence[re.Pattern[str]]
    ) -> None:
        self.number, self.source, self._glossary, self._patterns = (
            number,
            source,
            glossary,
            patterns,
        )
        self.terms = glossary.find(source, patterns)
        self.candidates: list[Hypothesis] = []

    def add(self, hypotheses: list[Hypothesis]) -> None:
        if not self.terms or is_missing(hypotheses[0].flaws):
            self.candidates = self.candidates or hypotheses
            return
        known = {each.text for each in self.candidates}
        self.candidates += [self._flagged(each) for each in hypotheses if each.text not in known]
        self.candidates.sort(key=lambda each: count_wrong_terms(each.flaws))

    def further_sources(self) -> list[str]:
        failures = self._glossary.failures(self.source, self.candidates[0].text, self._patterns)
        wanted = {failure.term for failure in failures if failure.term.allowed}
        text = nfc(self.source)
        for start, end, term in reversed(self._glossary.occurrences(text, self._patterns)):
            if term in wanted:
                text = text[:start] + term.allowed[0] + text[end:]
        return [text] if wanted else []

    def _flagged(self, hypothesis: Hypothesis) -> Hypothesis:
        failures = self._glossary.failures(self.source, hypothesis.text, self._patterns)
        flaws = [flaw for flaw in hypothesis.flaws if flaw.name not in TERM_FLAWS]
        flaws += [Flaw(FORBIDDEN_TERM if f.forbidden else MISSING_TERM, f"({f})") for f in failures]
        return hypothesis._replace(flaws=tuple(flaws))
