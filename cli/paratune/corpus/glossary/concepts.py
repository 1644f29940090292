"""What the glossary's file formats share: a concept's names in each language, and their status."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from paratune.corpus.formats.directions import Varieties
from paratune.corpus.glossary.terms import Term, nfc
from paratune.text.languages import Languages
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


@dataclass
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
    by_source = defaultdict[str, list[Section]](list)
    for concept in concepts:
        source, target = choose(tuple(code for code, own in concept.items() if code and own.terms))
        if source:
            sections = (concept.get(code) if code else None for code in (source, target))
            rule = _rule(concept.get(None), *sections)
            for text, _ in concept[source].terms:  # Even a forbidden one has to be translated.
                by_source[nfc(text)].append(rule)
    terms = [_term(source, rules) for source, rules in by_source.items()]
    usable = [term for term in terms if term.allowed or term.forbidden]
    if usable and (gaps := [term.source for term in terms if not (term.allowed or term.forbidden)]):
        warn_once(f"{file} has no {languages.target} for {len(gaps):,} term(s), such as {gaps[0]}.")
    return usable


def _rule(shared: Section | None, source: Section | None, target: Section | None) -> Section:
    """Joins all that one concept says about translating its source terms."""
    shared, source, target = shared or Section(), source or Section(), target or Section()
    status = shared.status if target.status is None else target.status
    terms = [
        (text, own if status is None or own == Status.FORBIDDEN else status)
        for text, own in target.terms
    ]
    notes = shared.notes + source.notes + target.notes
    return Section(terms + shared.terms, notes, shared.is_kept or source.is_kept or target.is_kept)


def _term(source: str, rules: Sequence[Section]) -> Term:
    """What one rule allows is allowed, since the word may have several senses."""
    targets = [(source, Status.ALLOWED) for rule in rules if rule.is_kept]
    targets += [(nfc(text), status) for rule in rules for text, status in rule.terms]
    statuses: dict[str, Status] = {}
    for text, status in sorted(targets, key=lambda target: target[1]):
        statuses.setdefault(text, status)
    return Term(
        source,
        tuple(text for text, status in statuses.items() if status != Status.FORBIDDEN),
        tuple(text for text, status in statuses.items() if status == Status.FORBIDDEN),
        " ".join(dict.fromkeys(note for rule in rules for note in rule.notes)),
    )
