"""What the glossary's file formats share: a concept's names in each language, and their status."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from operator import itemgetter

from paratune.corpus.formats.directions import Varieties
from paratune.corpus.glossary.terms import Term, nfc
from paratune.text.languages import Languages, primary_language
from paratune.warning import warn_once

# Tools and people say these two things in many ways.
FORBIDDEN = re.compile(
    r"forbid(?:den)?|prohibited|banned|avoid|deprecated|superseded|obsolete|rejected"
    r"|not[ _-]?(?:recommended|allowed)|(?:do[ _-]?not|don['’]?t|never)[ _-]?use",
    re.IGNORECASE,
)
KEPT = re.compile(
    r"(?:do[ _-]?not|don['’]?t|never|no)[ _-]?translate|(?:un|non[ _-]?)translat(?:able|ed)"
    r"|\bdnt\b|\bkeep\b",
    re.IGNORECASE,
)
# Dictionaries put these before a verb, as in "to sign in". A sentence often has it without.
_INFINITIVE_MARKS = {"en": "to ", "ro": "a ", "da": "at ", "no": "å ", "sv": "att "}


class Status(IntEnum):
    PREFERRED = 0
    ALLOWED = 1
    FORBIDDEN = 2

    @classmethod
    def named(cls, label: str) -> "Status":
        """Reads a label such as `deprecatedTerm-admn-sts` or `Do not use`."""
        if FORBIDDEN.search(label):
            return cls.FORBIDDEN
        return cls.PREFERRED if label.lower().startswith("preferred") else cls.ALLOWED


@dataclass(slots=True)
class Section:
    """What a concept says in one language."""

    terms: list[tuple[str, Status]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_kept: bool = False  # The source term stays untranslated.
    status: Status | None = None  # A table gives one status for all the terms of a cell.


# A row or an entry, by language. What it says without naming a language concerns the target.
Concept = dict[str | None, Section]


def languages_in(concepts: Iterable[Concept]) -> list[str]:
    """Lists the languages in the order of the file."""
    return list(dict.fromkeys(code for concept in concepts for code in concept if code))


def terms_of(concepts: Sequence[Concept], languages: Languages, file: object) -> list[Term]:
    """Makes one term of each word or phrase in the source language, however often it is listed."""
    choose = Varieties(lambda: languages_in(concepts)).chooser(languages)
    source_mark, target_mark = (
        _INFINITIVE_MARKS.get(primary_language(code), "")
        for code in (languages.source, languages.target)
    )
    by_source, blank = defaultdict[str, list[Section]](list), Section()
    for concept in concepts:
        source, target = choose(tuple(code for code, own in concept.items() if code and own.terms))
        if source:
            shared = concept.get(None, blank)
            rule = _rule(shared, concept[source], concept[target] if target else blank)
            for text, _ in concept[source].terms:  # Even a forbidden one has to be translated.
                by_source[nfc(text).removeprefix(source_mark)].append(rule)
    terms = [_term(source, rules, target_mark) for source, rules in by_source.items()]
    usable = [term for term in terms if term.allowed or term.forbidden]
    if usable and (gaps := [term.source for term in terms if not (term.allowed or term.forbidden)]):
        warn_once(f"{file} has no {languages.target} for {len(gaps):,} term(s), such as {gaps[0]}.")
    return usable


def _rule(shared: Section, source: Section, target: Section) -> Section:
    """Joins all that one concept says about translating its source terms."""
    status = shared.status if target.status is None else target.status
    terms = [
        (text, own if status is None or own == Status.FORBIDDEN else status)
        for text, own in target.terms
    ]
    notes = shared.notes + source.notes + target.notes
    return Section(terms + shared.terms, notes, shared.is_kept or source.is_kept or target.is_kept)


def _term(source: str, rules: Sequence[Section], infinitive_mark: str) -> Term:
    """What one rule allows is allowed, since the word may have several senses."""
    targets = [(source, Status.ALLOWED) for rule in rules if rule.is_kept]
    notes: list[str] = []
    for rule in rules:
        targets += rule.terms
        notes += rule.notes
    allowed: list[str] = []
    forbidden: list[str] = []
    for written, status in sorted(targets, key=itemgetter(1)):
        text = nfc(written).removeprefix(infinitive_mark)
        if status != Status.FORBIDDEN:
            allowed += [text] * (text not in allowed)
        # An allowed word has a capital too, where it begins a sentence.
        elif not {text, text[0].lower() + text[1:]} & {*allowed, *forbidden}:
            forbidden.append(text)
    return Term(source, tuple(allowed), tuple(forbidden), " ".join(dict.fromkeys(notes)))
