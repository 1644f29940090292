"""GLOSSARY: a table with a column for each language, or TBX."""

from dataclasses import dataclass, field

from paratune.corpus.formats.directions import match_both
from paratune.corpus.glossary.concepts import merged_terms
from paratune.corpus.glossary.table import TermTable
from paratune.corpus.glossary.tbx import TermBase
from paratune.corpus.glossary.terms import Glossary
from paratune.corpus.lines import Reading, format_of
from paratune.corpus.tables.sheets import Sheet
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.task import Input
from paratune.text.languages import Languages, best_match, same_language

_REVISION = 1  # Raise it whenever the same file would give other terms, or other matches.


@dataclass(frozen=True)
class GlossaryFile(Input):
    path: str
    reading: Reading = field(default_factory=Reading)

    def __str__(self) -> str:
        return str(locate(self.path))

    def fingerprint(self) -> str:
        return f"{Sheet(self.path, self.reading).fingerprint()} glossary/{_REVISION}"

    def open(self, languages: Languages | None = None, target: str | None = None) -> Glossary:
        """Reads the terms of one direction.

        Args:
            languages: The direction. Without it, the file's first language is the source.
            target: The target language, where only that is known.
        """
        is_tbx = format_of(self.path) in (".tbx", ".xml")
        file = TermBase(locate(self.path)) if is_tbx else TermTable(Sheet(self.path, self.reading))
        if not (codes := file.codes()):
            raise InputError(f"The glossary {self} has no terms.")
        languages = languages or self._direction(codes, target)
        if None in match_both(languages, codes):
            raise self._other_languages(codes, str(languages))
        if not (terms := merged_terms(file.concepts(languages))):
            raise InputError(f"The glossary {self} has no terms for {languages}.")
        return Glossary(terms, languages)

    def _direction(self, codes: list[str], target: str | None) -> Languages:
        if target is None and len(codes) > 2:
            raise InputError(f"The glossary {self} has {', '.join(codes)}. Choose with --tgt-lang.")
        code = best_match(target or codes[-1], codes)
        others = sorted(
            set(codes) - {code}, key=lambda c: (same_language(c, code or ""), codes.index(c))
        )
        if not (code and others):
            raise self._other_languages(codes, target or "two languages")
        return Languages(others[0], code)

    def _other_languages(self, codes: list[str], wanted: str) -> InputError:
        return InputError(f"The glossary {self} has terms in {', '.join(codes)}, but not {wanted}.")
