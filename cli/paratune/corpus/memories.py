"""Sentence pairs in translation memories (TMX) and localisation files (XLIFF 1.2 and 2)."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from paratune.corpus.languages import Languages, is_variety_of
from paratune.corpus.lines import open_decompressed
from paratune.errors import InputError
from paratune.storage.location import File

TMX_SUFFIXES = (".tmx",)
XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff")
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_MARKUP = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original format's codes, not text


def read_tmx(file: File, languages: Languages) -> Iterator[tuple[str, str]]:
    seen: set[str] = set()
    matched = False
    for event, unit in _elements(file, {"tu"}):
        if event == "end":
            variants = {
                variant.get(_XML_LANG, variant.get("lang", "")): _text(variant.find("{*}seg"))
                for variant in unit.findall("{*}tuv")
            }
            seen.update(variants)
            source, target = (
                next((text for code, text in variants.items() if is_variety_of(code, wanted)), "")
                for wanted in (languages.source, languages.target)
            )
            matched |= bool(source and target)
            yield source, target
    if not matched:
        raise _other_languages(file, languages, sorted(seen))


def read_xliff(file: File, languages: Languages) -> Iterator[tuple[str, str]]:
    sides = ("{*}source", "{*}target")
    for event, element in _elements(file, {"trans-unit", "segment"}):
        source = element.get("source-language", element.get("srcLang"))
        if event == "end":
            yield _text(element.find(sides[0])), _text(element.find(sides[1]))
        elif source and _name(element) in ("xliff", "file"):
            target = element.get("target-language", element.get("trgLang"))
            if _declares(source, target, languages):
                sides = ("{*}source", "{*}target")
            elif _declares(source, target, languages.reversed()):
                sides = ("{*}target", "{*}source")
            else:
                raise _other_languages(file, languages, [source, target or "no target"])


def _declares(source: str, target: str | None, languages: Languages) -> bool:
    return is_variety_of(source, languages.source) and (
        target is None or is_variety_of(target, languages.target)
    )


def _elements(file: File, units: set[str]) -> Iterator[tuple[str, Element]]:
    """Every element's start, and each unit's end, after which the unit is dropped from memory."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import iterparse

    parents: list[Element] = []
    with open_decompressed(file) as binary:
        try:
            for event, element in iterparse(binary, events=("start", "end")):
                if event == "start":
                    parents.append(element)
                    yield event, element
                    continue
                parents.pop()
                if _name(element) in units and parents:
                    yield event, element
                    parents[-1].remove(element)
        except DefusedXmlException as error:
            raise InputError(f"{file} declares XML entities. Save it without them.") from error
        except (ParseError, ValueError, LookupError) as error:
            raise InputError(f"{file} is not readable XML: {error}. Export it again.") from error


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _text(element: Element | None) -> str:
    if element is None:
        return ""
    for inner in element.iter():
        if _name(inner) in _MARKUP:
            inner.text = None
            del inner[:]
    return " ".join(line.strip() for line in "".join(element.itertext()).strip().split("\n"))


def _other_languages(file: File, languages: Languages, found: list[str]) -> InputError:
    return InputError(
        f"{file} has no {languages} pairs. Its languages are: {', '.join(found) or 'none'}. "
        "Check --src-lang and --tgt-lang."
    )
