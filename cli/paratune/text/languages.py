"""Resolves language codes, names and locales, such as de, deu_Latn, de-AT and German.

Users' own spellings are kept in file names and stored folders. They are resolved only to be
compared. A label that names no language, such as src, matches only itself.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from paratune.errors import InputError

if TYPE_CHECKING:
    from langcodes import Language

# ISO 639 has given these codes to small languages, but in MT they name the sides of a corpus.
_SIDE_LABELS = frozenset({"src", "trg", "tgt", "ref", "hyp"})
_COMMON_LETTER = 8  # A letter of the alphabet occurs this often in about 18,000.
_CODE = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
# gettext and the shell add an encoding or a modifier, as in de_DE.UTF-8 and sr@latin.
_POSIX_LOCALE = re.compile(
    r"(?P<code>[a-z]{2,3}(?:_[A-Z]{2})?)(?=[.@])(?:\.(?i:utf-?8))?(?:@(?P<modifier>[A-Za-z]+))?"
)
# gettext's modifiers, and the subtags of BCP 47 that they stand for.
_MODIFIERS = {
    "latin": "Latn",
    "cyrillic": "Cyrl",
    "devanagari": "Deva",
    "valencia": "valencia",
    "ijekavian": "ijekavsk",
    "ijekavianlatin": "Latn-ijekavsk",
    "iqtelif": "Latn",
    "euro": "",
}
_VARIANTS = {"valencia": "Valencian", "ijekavsk": "Ijekavian"}


@dataclass(frozen=True)
class Languages:
    source: str
    target: str

    def __post_init__(self) -> None:
        for code in (self.source, self.target):
            if not _CODE.fullmatch(code) and ("/" in code or not is_language(code)):
                raise InputError(f"'{code}' is not a language code. Use one like en or pt-BR.")
        if self.source.lower() == self.target.lower():
            raise InputError(f"The source and target languages are both '{self.source}'.")
        if _resolve(self.source) == _resolve(self.target):
            raise InputError(
                f"The source language '{self.source}' and the target language '{self.target}' "
                "are one language. For two varieties of it, name them, as in en-US and en-GB."
            )

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    def languages(self) -> "Languages":
        return self

    def reversed(self) -> "Languages":
        return Languages(self.target, self.source)

    def matches(self, other: "Languages") -> bool:
        """Tells whether the other pair has the same direction, in whatever spelling."""
        return (
            best_match(self.source, (other.source, other.target)) == other.source
            and best_match(self.target, (other.target, other.source)) == other.target
        )


class HasLanguages(Protocol):
    """A pair of languages, or a model that knows its own."""

    def languages(self) -> Languages: ...


def primary_language(code: str) -> str:
    """Returns the language's shortest code, without script or region: de for deu_Latn or German."""
    return _resolve(code).language


def macrolanguage(code: str) -> str:
    """Returns the wider language that ISO 639 counts this one in: ar for Moroccan Arabic."""
    from langcodes.data_dicts import MACROLANGUAGES

    language = primary_language(code)
    return primary_language(MACROLANGUAGES.get(language, language))


def same_language(first: str, second: str) -> bool:
    """Ignores script and region, so en-US and en-GB are the same language."""
    return primary_language(first) == primary_language(second)


def is_language(name: str) -> bool:
    """Tells whether this is the code or the whole name of a written language.

    ISO 639 also has thousands of codes that spell ordinary words, such as key. Only the languages
    for which Unicode's locale data knows a script count here.
    """
    from langcodes.data_dicts import LIKELY_SUBTAGS

    locale = _resolve(name)
    return locale.language in LIKELY_SUBTAGS and locale.language != "und" and not locale.suffix


def language_name(code: str) -> str:
    """Returns the English name, with any script or region: German (Austria). A label stays."""
    from langcodes import Language

    locale = _resolve(code)
    if not _by_code(locale.language):
        return code
    name = Language.make(
        locale.language, script=locale.script, territory=locale.region
    ).display_name()
    if not (variant := _VARIANTS.get(locale.variant)):
        return name
    return f"{name[:-1]}, {variant})" if name.endswith(")") else f"{name} ({variant})"


def language_tag(code: str) -> str:
    """Returns the spelling of BCP 47, which files use: de for deu_Latn, and pt-BR for pt_BR."""
    if language := _by_code(code):
        return language.simplify_script().to_tag()
    return "-".join(filter(None, _resolve(code)[:4]))


def in_script_of(wanted: str, named: str) -> str:
    """Returns the language that a file names if its script is another: sr@latin for sr."""
    first, second = _resolve(wanted), _resolve(named)
    differs = first.language == second.language and _likely(first)[0] != _likely(second)[0]
    return named if differs and first.is_bare() else wanted


def is_latin_serbian(code: str) -> bool:
    return _resolve(code)[:2] == ("sr", "Latn")


def posix_locale(code: str) -> str:
    """Returns gettext's spelling: pt_BR for pt-BR, and sr@latin for sr-Latn."""
    if (posix := _POSIX_LOCALE.fullmatch(code)) and posix["modifier"]:
        return f"{posix['code']}@{posix['modifier']}"
    language, *subtags = language_tag(code).split("-")
    regions = [each for each in subtags if each.isupper()]
    rest = "-".join(each for each in subtags if each not in regions)
    modifier = next((name for name, own in _MODIFIERS.items() if own == rest != ""), None)
    return (
        "_".join([language, *regions]) + f"@{modifier}"
        if modifier
        else "_".join([language, *subtags])
    )


@cache
def alphabet(code: str) -> frozenset[str]:
    """Returns a language's common letters in both cases, or none if the language is unknown.

    No library here has CLDR's alphabets, so the letters are counted in CLDR's names for languages,
    countries and units. Rare ones come from foreign names, as German's ã does from São Tomé.
    """
    from babel import Locale, UnknownLocaleError

    resolved = _resolve(code)
    try:
        locale = Locale.parse("_".join(filter(None, [resolved.language, _likely(resolved)[0]])))
    except (UnknownLocaleError, ValueError):
        return frozenset()
    tables = locale.languages, locale.territories, locale.currencies, locale.scripts
    units = locale.unit_display_names.values()
    text = " ".join(name for table in (*tables, *units) for name in table.values()).lower()
    letters = {c for c, n in Counter(text).items() if c.isalpha() and n >= _COMMON_LETTER}
    # Some letters, such as ß or Russian's ь, begin no word, and so need no capital.
    capitals = {word[0].upper() for word in text.split() if word[0] in letters}
    return frozenset(letters | capitals)


def best_match(wanted: str, offered: Iterable[str]) -> str | None:
    """Returns the offered spelling that serves best for the wanted language, if any does.

    The exact locale comes first, then the bare language, then another region's variety. A variety
    in another script, such as zh-Hant for zh-Hans, does not serve. Ties go to the first offered.
    """
    locale = _resolve(wanted)
    serving = [code for code in offered if _serves(_resolve(code), locale)]
    return min(serving, key=lambda code: (_distance(code, wanted), code != wanted), default=None)


class _Locale(NamedTuple):
    language: str
    script: str | None = None
    region: str | None = None
    variant: str = ""  # For example, the 1996 of de-1996.
    suffix: str = ""  # A user's own addition, such as the para of de_para.

    def is_bare(self) -> bool:
        return not (self.script or self.region)


def _serves(offered: _Locale, wanted: _Locale) -> bool:
    """Tells whether the language is the same, and the script too unless one leaves that open.

    A bare sr or zh leaves it open, but by BCP 47 a bare be is in Cyrillic.
    """
    from langcodes.data_dicts import DEFAULT_SCRIPTS

    if offered.language != wanted.language:
        return False
    is_open = (offered.is_bare() or wanted.is_bare()) and wanted.language not in DEFAULT_SCRIPTS
    return is_open or _likely(offered)[0] == _likely(wanted)[0]


def _distance(offered: str, wanted: str) -> tuple[bool, ...]:
    """Returns a sort key. Its first differences count most."""
    have, want = _resolve(offered), _resolve(wanted)
    (script, region), (wanted_script, wanted_region) = _likely(have), _likely(want)
    return (
        have != want,
        have.suffix != want.suffix,
        script != wanted_script,
        have.region != want.region,
        have.region is not None,
        region != wanted_region,
        have.variant != want.variant,
    )


@lru_cache(maxsize=1024)
def _likely(locale: _Locale) -> tuple[str | None, str | None]:
    """Returns the script and the region, with the usual ones in place of those not given."""
    from langcodes import Language

    full = Language.make(locale.language, script=locale.script, territory=locale.region).maximize()
    return full.script, full.territory


@lru_cache(maxsize=4096)
def _resolve(spelling: str) -> _Locale:
    spelling = spelling.strip()
    if posix := _POSIX_LOCALE.fullmatch(spelling):
        code, modifier = posix["code"], posix["modifier"] or ""
        if modifier.lower() in _MODIFIERS:
            subtags = [*code.split("_"), *_MODIFIERS[modifier.lower()].split("-")]
            # BCP 47 has the script first, then the region, and then the variant.
            rest = sorted(filter(None, subtags[1:]), key=lambda tag: (len(tag) != 4, len(tag)))
            return _resolve("-".join([subtags[0], *rest]))
        if script := modifier and _code_named("script", modifier):
            return _resolve(re.sub("^[A-Za-z]+", rf"\g<0>_{script}", code))
        return _resolve(f"{code}_{modifier}" if modifier else code)
    if language := _by_code(spelling) or _by_name(spelling):
        language = language.prefer_macrolanguage().simplify_script()
        variant = "-".join([*(language.variants or ()), language.private or ""]).strip("-")
        # Bokmål is what people mean by Norwegian, unless they say Nynorsk.
        code = "no" if language.language == "nb" else language.language or "und"
        # FLORES writes Korean as kor_Hang, but Unicode's name for Korean's usual script is Kore.
        script = None if language.script == "Hang" else language.script
        return _Locale(code, script, language.territory, variant)
    if parts := re.fullmatch(r"([A-Za-z]+)[-_]([\w-]+)", spelling):
        return _resolve(parts[1])._replace(suffix=parts[2].lower())
    return _Locale(spelling.lower())


def _by_code(code: str) -> "Language | None":
    from langcodes import Language, tag_is_valid

    if not _CODE.fullmatch(code) or re.split("[-_]", code.lower())[0] in _SIDE_LABELS:
        return None
    # The library would read the ref of de_ref as a dialect, and not as a user's own suffix.
    return Language.get(code) if tag_is_valid(code) and not Language.get(code).extlangs else None


def _by_name(name: str) -> "Language | None":
    """Reads a name in any language, with perhaps a script or region: German (Austria)."""
    from langcodes import Language

    if name.isascii() and len(name) < 4:  # This is an unknown code, even if it spells some name.
        return None
    if code := _code_named("language", name):
        return Language.get(code)
    parts = re.fullmatch(r"([^()]+) \(([^()]+)\)", name)
    if parts and (code := _code_named("language", parts[1])):
        subtag = _code_named("territory", parts[2]) or _code_named("script", parts[2]) or parts[2]
        return _by_code(f"{code}-{subtag}")
    return None


def _code_named(category: str, name: str) -> str | None:
    """Matches whole names only. `langcodes.find` would take "German cars sell" for German."""
    from language_data.names import get_trie_value, normalize_name

    names, key = _names(category), normalize_name(name)
    return get_trie_value(names, key) if key in names else None


@cache
def _names(category: str) -> Any:
    from language_data.names import load_trie
    from language_data.util import data_filename

    return load_trie(data_filename(f"trie/und/name_to_{category}.marisa"))
