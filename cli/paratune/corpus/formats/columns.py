"""Chooses the columns of a table that hold a text, or the two sides of a corpus."""

from collections.abc import Sequence

from paratune.corpus.formats.directions import match_both
from paratune.corpus.formats.format import Role, Wanted
from paratune.corpus.formats.headings import TEXT_KINDS, ColumnMeaning, read_heading
from paratune.errors import InputError, unknown_name
from paratune.text.languages import Languages, best_match

# The kinds of column that can play each role, from the best to the worst.
_PREFERRED: dict[Role, tuple[str, ...]] = {
    "src": ("src", "text"),
    "ref": ("ref", "tgt", "translation", "text", "hyp"),
    "hyp": ("hyp", "translation", "tgt", "text"),
}


class Columns:
    def __init__(self, file: object, names: Sequence[str], has_header: bool = True) -> None:
        self._file, self.names, self.has_header = file, list(names), has_header
        self.headings = [read_heading(name) if has_header else ColumnMeaning() for name in names]

    @classmethod
    def numbered(cls, file: object, count: int) -> "Columns":
        return cls(file, [str(number + 1) for number in range(count)], has_header=False)

    def field(self, *kinds: str) -> int | None:
        """Returns the first column of the first of these kinds that the table has."""
        return next((n for kind in kinds for n in self._of_kind(kind)), None)

    def named(self, name: str) -> int | None:
        """Finds a column by its name, a part of a nested name, its number or its language."""
        wanted, names = name.lower(), [each.lower() for each in self.names]
        if name.isdecimal() and 0 < int(name) <= len(names):
            return int(name) - 1
        found = [n for n, each in enumerate(names) if each == wanted]
        found += [n for n, each in enumerate(names) if wanted in each.split(".")]
        return next(iter(found or self._in_language(name)), None)

    def require(self, name: str) -> int:
        if (column := self.named(name)) is None:
            raise InputError(f"{self._file}: {unknown_name('column', name, self.names)}")
        return column

    def for_text(self, wanted: Wanted) -> list[int]:
        """Returns the columns that serve the wanted text equally well."""
        language = wanted.language or (wanted.target_language if wanted.role != "src" else None)
        in_language = self._in_language(language) if language else []
        if wanted.language and in_language:
            return self._preferred(wanted.role, in_language) or in_language
        others = self._in_language(wanted.target_language or "") if wanted.role == "src" else []
        eligible = [
            n
            for n, heading in enumerate(self.headings)
            if n in in_language or not (n in others or (language and heading.language))
        ]
        found = self._preferred(wanted.role, eligible)
        unknown = [n for n in eligible if not self.headings[n].kind and self.names[n]]
        kind = self.headings[found[0]].kind if found else ""
        if kind == "text":
            return [n for n in found if n in in_language] or found
        if kind == "hyp" and wanted.role == "ref" and self.field("src") is not None:
            return found + unknown  # An unknown column, such as post_edit, may be the reference.
        if kind == "src" and self.field("ref", "tgt", "translation", "hyp") is None:
            # Beside a column called text, `source` may name the website that the text came from.
            return found + [n for n in self._of_kind("text") if not self.headings[n].language]
        return found or ([] if any(h.kind in TEXT_KINDS for h in self.headings) else unknown)

    def for_pairs(self, languages: Languages) -> tuple[int, int] | None:
        """Returns the source and the target column: by their languages, or else by their roles."""
        for with_ids in (False, True):
            codes = match_both(languages, self._codes(with_ids, languages))
            sources, targets = (self._labelled(code) for code in codes)
            unlabelled = [n for n, heading in enumerate(self.headings) if not heading.language]
            unlabelled = [n for n in unlabelled if n not in sources + targets]
            source = self._preferred("src", sources or unlabelled) or sources
            rest = [n for n in unlabelled if sources or self.headings[n].kind != "text"]
            target = self._preferred("ref", targets or rest) or targets
            if len(source) == len(target) == 1:
                return source[0], target[0]
            if len(source) == 2 and not (target or sources):  # They may be sentence1 and sentence2.
                return source[0], source[1]
        return None

    def _preferred(self, role: Role, among: Sequence[int]) -> list[int]:
        for kind in _PREFERRED[role]:
            if found := [n for n in among if self.headings[n].kind == kind]:
                return found
        return []

    def _of_kind(self, kind: str) -> list[int]:
        return [n for n, heading in enumerate(self.headings) if heading.kind == kind]

    def _codes(self, with_ids: bool, languages: Languages | None = None) -> list[str]:
        """Lists the columns' languages. A user's own label, such as `complex`, counts as one."""
        own = {languages.source.lower(), languages.target.lower()} if languages else set()
        return [
            heading.language or name
            for name, heading in zip(self.names, self.headings, strict=True)
            if (heading.language or name.lower() in own) and (with_ids or heading.kind != "id")
        ]

    def _labelled(self, code: str | None) -> list[int]:
        labels = zip(self.names, self.headings, strict=True)
        return [n for n, (name, heading) in enumerate(labels) if (heading.language or name) == code]

    def _in_language(self, language: str) -> list[int]:
        has_roles = self.field("src", "ref", "tgt", "translation", "hyp") is not None
        has_text = any(h.kind == "text" and not h.language for h in self.headings)
        code = best_match(language, self._codes(False))
        if code is None and not (has_roles or has_text):
            code = best_match(language, self._codes(True))
        return self._labelled(code)
