"""Works out what a column holds from its name, such as `source`, `German` or `ref_de`."""

import re
from functools import lru_cache
from typing import NamedTuple

from paratune.text.languages import is_language, primary_language, same_language


def _by_word(words: dict[str, str]) -> dict[str, str]:
    return {word: kind for kind, spellings in words.items() for word in spellings.split()}


# Columns that describe a row. Their names are compared without case, spaces and punctuation.
_FIELDS = _by_word(
    {
        "document": "doc docid document documentid docname",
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


class ColumnMeaning(NamedTuple):
    kind: str = ""  # This is a key of _FIELDS or _ROLES, or "id". It is empty for an unknown name.
    language: str | None = None
    number: str = ""  # This tells ref1 from ref2.


@lru_cache(maxsize=4096)
def read_heading(name: str) -> ColumnMeaning:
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
