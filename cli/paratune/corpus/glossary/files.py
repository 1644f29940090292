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
        source: str | None = None,
    ) -> Glossary:
        """Reads the terms of one direction.

        Args:
            languages: The direction, if it is known.
            target: The target language, where the direction may not be known.
            sources: An unknown source language is the one whose terms these texts have most of,
                or else the file's first.
            source: The source language, where the direction may not be known.
        """
        if languages:
            source, target = languages.source, languages.target
        elif source and target:
            languages = Languages(source, target)
        if format_of(self.path) in (".tbx", ".xml"):
            concepts = read_tbx(locate(self.path))
        else:
            sheet = Sheet(self.path, self.reading, keeps_breaks=True)
            concepts = read_table(sheet, (source, target))
        self._require(languages_in(concepts), source, target)
        languages = languages or _direction(concepts, source, target, sources)
        if not (terms := terms_of(concepts, languages, self)):
            raise OtherLanguages(f"The glossary {self} has no terms for {languages}.")
        if languages.source == SOURCE and same_language(languages.target, "en"):
            raise InputError(f"The glossary {self} names no source language. Give --src-lang.")
        if languages.source == SOURCE:
            warn_once(f"The glossary {self} names no source language, so English is assumed.")
            languages = Languages("en", languages.target)
        return Glossary(terms, languages)

    def _require(self, codes: list[str], source: str | None, target: str | None) -> None:
        """Refuses a file whose languages lack a wanted one, or leave the target open."""
        if not codes:
            raise InputError(f"The glossary {self} has no terms.")
        wanted = list(filter(None, (source, target)))
        found: Sequence[str | None] = [best_match(code, codes) for code in wanted]
        if source and target:
            found = match_both(Languages(source, target), codes)
        if None in found or len(codes) < 2:
            raise OtherLanguages(
                f"The glossary {self} has terms in {', '.join(codes)}, but is needed for "
                f"{' to '.join(wanted) or 'two languages'}."
            )
        if TARGET in codes and not target:
            raise InputError(f"The glossary {self} names no target language. Give --tgt-lang.")
        if len(codes) > 2 and not target:
            raise InputError(f"The glossary {self} has {', '.join(codes)}. Choose with --tgt-lang.")


def _direction(
    concepts: list[Concept], source: str | None, target: str | None, sources: Sequence[str]
) -> Languages:
    sample = " ".join(sources)[:_SAMPLED_CHARACTERS].casefold()

    def evidence(code: str) -> tuple[bool, int]:
        terms = {text for each in concepts if code in each for text, _ in each[code].terms}
        found = sum(len(text) for text in terms if text.casefold() in sample)
        return not same_language(code, target or ""), found

    codes = languages_in(concepts)
    source, target = (code and best_match(code, codes) for code in (source, target))
    source = source or max((code for code in codes if code != target), key=evidence)
    return Languages(source, target or next(code for code in codes if code != source))
