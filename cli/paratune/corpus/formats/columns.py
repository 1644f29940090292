"""Works out what each column holds from its name, and chooses those of a text or a corpus."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from paratune.corpus.formats.directions import match_both
from paratune.corpus.formats.format import Role, Wanted
from paratune.errors import InputError, unknown_name
from paratune.text.languages import (
    Languages,
    best_match,
    is_language,
    primary_language,
    same_language,
)


def _by_word(words: dict[str, str]) -> dict[str, str]:
    return {word: kind for kind, spellings in words.items() for word in spellings.split()}


# Columns that describe a row. Their names are compared without case, spaces and punctuation.
_FIELDS = _by_word(
    {
        "document": "doc docid document documentid docname",
        "domain": "domain",
        "segment": "segid segmentid sentid sentenceid",
        "origlang": "origlang originallanguage",
        "source language": "srclang srclanguage sourcelang sourcelanguage sourcelocale",
        "target language": "tgtlang trglang tgtlanguage targetlang targetlanguage targetlocale",
        "language pair": "lp langpair languagepair",
        "language": "lang language locale",
    }
)
_ROLES = _by_word(
    {
        "src": "source src input original quelle quelltext ausgangstext origen 原文",
        "ref": "reference references ref refs referenz gold",
        "tgt": "target tgt trg ziel zieltext cible destino",
        "translation": "translation translations translated übersetzung traduction 译文 訳文",
        "hyp": "hypothesis hypotheses hyp hyps output outputs mt prediction pred candidate",
        "text": "text txt sentence sentences segment string column col",
    }
)
TEXT_KINDS = frozenset(_ROLES.values())
_WORD = re.compile(rf"(?<![^\W\d_])({'|'.join(_ROLES)})(?![^\W\d_])", re.IGNORECASE)
_PADDING = re.compile(r"(?i)[ _-](version|terms?|content|phrases?|side|words(/sentences)?)$")
# The kinds of column that can play each role, from the best to the worst.
_PREFERRED: dict[Role, tuple[str, ...]] = {
    "src": ("src", "text"),
    "ref": ("ref", "tgt", "translation", "text", "hyp"),
    "hyp": ("hyp", "translation", "tgt", "text"),
}


class ColumnMeaning(NamedTuple):
    kind: str = ""  # This is a key of _FIELDS or _ROLES, or "id". It is empty for an unknown name.
    language: str | None = None
    number: str = ""  # This tells ref1 from ref2.


@lru_cache(maxsize=4096)
def read_heading(name: str) -> ColumnMeaning:
    """Reads a column's name: `Target (de)` is ("tgt", "de"), and `ref2` is ("ref", None, "2")."""
    if len(name) > 80:
        return ColumnMeaning()
    if field := _FIELDS.get(re.sub(r"[\W_]", "", name.lower())):
        return ColumnMeaning(field)
    if name.lower() in ("id", "no"):  # These mean Indonesian and Norwegian only as a last resort.
        return ColumnMeaning("id", name)
    if language := _language_in(name):
        return ColumnMeaning("text", language)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    if not (kind := _role_in(spaced)):
        return ColumnMeaning()
    rest = _WORD.sub("", spaced).strip(" _-.:()[]/")
    if re.fullmatch(r"[A-Za-z]?|\d+", rest):
        return ColumnMeaning(kind, None, rest)
    if rest.lower() in ("id", "no") and not name.startswith("translation."):
        return ColumnMeaning()  # A name such as source_id holds no text.
    if language := _language_in(rest):
        # Hugging Face's datasets keep both sides under `translation`.
        return ColumnMeaning("text" if kind == "translation" else kind, language)
    # JSON nests several references or systems under one key, as in refs.human or refs.human.text.
    # Any other field at that depth, such as refs.human.translator, only describes one of them.
    _, *inner = spaced.split(".")
    if kind in ("ref", "hyp") and inner and (len(inner) == 1 or _role_in(inner[-1])):
        return ColumnMeaning(kind, None, rest)
    return ColumnMeaning()


def _role_in(name: str) -> str:
    """Returns the role that a name's words give, or nothing if they clash: original_target."""
    words = (word.lower() for word in _WORD.findall(name))
    kinds = [_ROLES[word] for word in words if word in _ROLES]
    if name.startswith("translation.") and len(kinds) > 1:
        del kinds[0]  # In translation.source, the first word only groups the two sides.
    telling = [kind for kind in kinds if kind != "text"]
    if "src" in telling and len(set(telling)) > 1:
        return ""
    return next(iter(telling or kinds), "")


def is_telling(heading: ColumnMeaning) -> bool:
    """Tells whether a name shows a header. Words such as `It` and `car` also spell languages."""
    code = heading.language
    if heading.kind != "text" or code is None or len(code) > 3:
        return bool(heading.kind)
    return not code.istitle() and len(primary_language(code)) == 2


def _language_in(name: str) -> str | None:
    """Also reads the spellings `# de`, `DE AT`, `German - Austria` and `German [de]`."""
    # Looking a name up is slow, and no language's name has many words or ends a sentence.
    if name.count(" ") > 4 or name.endswith((".", "!", "?")):
        return None
    bare = _PADDING.sub("", name.strip("#: "))
    bare = re.sub(r"^([A-Z][a-zA-Z]) ([A-Z][a-zA-Z])$", r"\1-\2", bare)
    spellings = [bare]
    parts = re.match(r"(.+?)(?: ?[(\[]| [-–] )([^,)\]]+)", bare)
    if parts and not _WORD.search(parts[2]):
        language, detail = parts.groups()
        spellings += [detail] * same_language(language, detail)
        spellings += [f"{language} ({detail})", language]
    return next(filter(is_language, spellings), None)


class Columns:
    """The columns of one table. Positions count from 0."""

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
