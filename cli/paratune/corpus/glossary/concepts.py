"""What the glossary's file formats share: a concept's names in each language, and their status."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from paratune.corpus.glossary.terms import Term, nfc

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


class Concept(NamedTuple):
    """One row or entry. Each of its source terms may become any target that is not forbidden."""

    sources: Sequence[str]
    targets: Sequence[tuple[str, Status]]
    note: str = ""
    is_kept: bool = False  # Each source term is its own translation.


def merged_terms(concepts: Iterable[Concept]) -> list[Term]:
    """Makes one term of each source. What any of its concepts allows is allowed."""
    by_source: dict[str, list[Concept]] = {}
    for concept in concepts:
        for source in concept.sources if concept.targets or concept.is_kept else ():
            by_source.setdefault(nfc(source), []).append(concept)
    return [_term(source, own) for source, own in by_source.items()]


def _term(source: str, concepts: Sequence[Concept]) -> Term:
    targets = [(source, Status.ALLOWED) for concept in concepts if concept.is_kept]
    targets += [(nfc(text), status) for concept in concepts for text, status in concept.targets]
    statuses: dict[str, Status] = {}
    for text, status in sorted(targets, key=lambda target: target[1]):
        statuses.setdefault(text, status)
    return Term(
        source,
        tuple(text for text, status in statuses.items() if status != Status.FORBIDDEN),
        tuple(text for text, status in statuses.items() if status == Status.FORBIDDEN),
        " ".join(dict.fromkeys(concept.note for concept in concepts if concept.note)),
    )
