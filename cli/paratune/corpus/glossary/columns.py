"""Tells from a glossary table's header what each column holds, and in which language."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from paratune.corpus.formats.columns import is_telling, read_heading
from paratune.corpus.formats.directions import Direction
from paratune.corpus.glossary.concepts import FORBIDDEN, KEPT
from paratune.text.languages import language_tag, same_language

SOURCE, TARGET = "src", "tgt"  # These stand for a language that neither file nor user has named.
_SIDES = {"src": SOURCE, "tgt": TARGET, "translation": TARGET}
# The kinds of column, by a word in their name. The rest of the name may be a language or a side.
_KINDS = {
    "grammar": re.compile(r"gender|part of speech|\bpos\b"),
    "forbidden": FORBIDDEN,
    "kept": KEPT,
    "translatable": re.compile(r"\btranslat(?:able|e)\b"),
    "status": re.compile("status"),
    "note": re.compile("notes?|comments?|description|definition|context|examples?"),
    "synonyms": re.compile("allowed|admitted|synonyms?|alternatives?|variants?"),
    "terms": re.compile("preferred|approved|terms?|$"),
}


class Column(NamedTuple):
    name: str
    kind: str
    language: str | None
    is_doubtful: bool  # Names such as id, no and pos seldom mean the language that they spell.


@lru_cache
def read_columns(names: tuple[str, ...], wanted: Direction) -> list[Column]:
    """Returns the columns that matter. `source` and `target` get the wanted languages."""
    found = [column for column in map(_column, names) if column]
    if len(term_languages([column for column in found if not column.is_doubtful])) > 1:
        found = [c for c in found if not c.is_doubtful or _is_among(c.language, wanted)]
    listed = term_languages(found)
    named = [code for code in listed if code not in (SOURCE, TARGET)]
    source, target = wanted[0] or SOURCE, wanted[1] or TARGET
    # After a language's column, `source` says where a term was found.
    has_source = listed[:1] in ([SOURCE], [TARGET]) and not _is_among(source, named)
    has_target = len(named) < 2 and not _is_among(target, named)
    sides = {SOURCE: source if has_source else None, TARGET: target if has_target else None}
    found = [c._replace(language=sides.get(c.language or "", c.language)) for c in found]
    return [column for column in found if column.language or column.kind != "terms"]


def term_languages(columns: Sequence[Column]) -> list[str]:
    return list(dict.fromkeys(c.language for c in columns if c.kind == "terms" and c.language))


def is_pair(source: str, target: str) -> bool:
    """`status,Status` may begin a table without a header, but not `term,definition` or `en,xy`."""
    if not (source and target):
        return False
    first, second = _column(source.lower()), _column(target.lower())
    if first and second:
        return (first.kind, first.language) == (second.kind, second.language)
    known = first or second
    return not known or known.is_doubtful or known.language in (None, SOURCE, TARGET)


def _is_among(language: str | None, codes: Sequence[str | None]) -> bool:
    return any(language and code and same_language(language, code) for code in codes)


def _column(name: str) -> Column | None:
    """Reads a column's name: `Forbidden (de)` has the kind "forbidden" and the language "de"."""
    kind = next(kind for kind, words in _KINDS.items() if words.search(name))
    rest = _KINDS[kind].sub("", name).strip(" _-:?").removesuffix("()").strip()
    heading = read_heading(rest[1:-1] if re.fullmatch(r"[(\[].*[)\]]", rest) else rest)
    if heading.language:
        is_doubtful = heading.kind == "id" or not is_telling(heading)
        return Column(name, kind, language_tag(heading.language), is_doubtful)
    side = SOURCE if name in ("term", "terms") else _SIDES.get(heading.kind)
    return Column(name, kind, side, False) if side or kind != "terms" else None
