"""GLOSSARY: a table with a column for each language, or TBX."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from paratune.corpus.formats.directions import match_both
from paratune.corpus.glossary.columns import SOURCE, TARGET
from paratune.corpus.glossary.concepts import Concept, languages_in, terms_of
from paratune.corpus.glossary.table import read_table
from paratune.corpus.glossary.tbx import read_tbx
from paratune.corpus.glossary.terms import Glossary
from paratune.corpus.lines import Reading, format_of
from paratune.corpus.tables.sheets import Sheet
from paratune.errors import InputError, OtherLanguages
from paratune.storage.locate import locate
from paratune.storage.task import Input
from paratune.text.languages import Languages, best_match, same_language
from paratune.warning import warn_once

_REVISION = 1  # Raise it whenever the same file would give other terms, or other matches.
_SAMPLED_CHARACTERS = 20_000


@dataclass(frozen=True)
class GlossaryFile(Input):
    path: str
    reading: Reading = field(default_factory=Reading)

    def __str__(self) -> str:
        return str(locate(self.path))

    def fingerprint(self) -> str:
        return f"{Sheet(self.path, self.reading).fingerprint()} glossary/{_REVISION}"

    def open(
        self,
        languages: Languages | None = None,
        target: str | None = None,
        sources: Sequence[str] = (),
    ) -> Glossary:
        """Reads the terms of one direction.

        Args:
            languages: The direction, if it is known.
            target: The target language, where only that is known.
            sources: Without `languages`, the source language is the one whose terms these texts
                have most of, or else the file's first.
        """
        direction = (languages.source, languages.target) if languages else (None, target)
        wanted = list(filter(None, direction))
        if format_of(self.path) in (".tbx", ".xml"):
            concepts = read_tbx(locate(self.path))
        else:
            concepts = read_table(Sheet(self.path, self.reading, keeps_breaks=True), direction)
        if not (codes := languages_in(concepts)):
            raise InputError(f"The glossary {self} has no terms.")
        found = (
            match_both(languages, codes) if languages else [best_match(c, codes) for c in wanted]
        )
        if None in found or len(codes) < 2:
            raise OtherLanguages(
                f"The glossary {self} has terms in {', '.join(codes)}, but is needed for "
                f"{' to '.join(wanted) or 'two languages'}."
            )
        if TARGET in codes and not wanted:
            raise InputError(f"The glossary {self} does not name its languages. Give --tgt-lang.")
        if not wanted and len(codes) > 2:
            raise InputError(f"The glossary {self} has {', '.join(codes)}. Choose with --tgt-lang.")
        languages = languages or _direction(concepts, target, sources)
        if not (terms := terms_of(concepts, languages, self)):
            raise OtherLanguages(f"The glossary {self} has no terms for {languages}.")
        if languages.source == SOURCE and not same_language(languages.target, "en"):
            languages = Languages("en", languages.target)
        if SOURCE in codes:
            taken = "as written" if languages.source == SOURCE else "as English"
            warn_once(f"{self} does not name its source language, so its terms are sought {taken}.")
        return Glossary(terms, languages)


def _direction(concepts: list[Concept], target: str | None, sources: Sequence[str]) -> Languages:
    sample = " ".join(sources)[:_SAMPLED_CHARACTERS].casefold()

    def evidence(code: str) -> tuple[bool, int]:
        terms = {text for each in concepts if code in each for text, _ in each[code].terms}
        found = sum(len(text) for text in terms if text.casefold() in sample)
        return not same_language(code, target or ""), found

    codes = languages_in(concepts)
    own = best_match(target, codes) if target else None
    source = max((code for code in codes if code != own), key=evidence)
    return Languages(source, own or next(code for code in codes if code != source))
