"""Translation memories (TMX), in which a unit may have any number of languages."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from paratune.corpus.formats.directions import (
    SURVEYED,
    Direction,
    TranslationUnit,
    Varieties,
    counting_gaps,
    language_or_none,
    match_both,
    no_such_language,
    timestamp,
)
from paratune.corpus.formats.format import FileFormat, Wanted
from paratune.corpus.formats.inline_codes import exact_pair
from paratune.corpus.formats.xml_stream import XML_LANG, Element, segment_text, xml_elements
from paratune.corpus.lines import unwrapped
from paratune.corpus.pairs import UNTRANSLATED, LeftOut, Pair
from paratune.corpus.segments import NO_TEXT, Origin, Segment
from paratune.errors import InputError
from paratune.text.languages import Languages, best_match

_CONTEXT = re.compile(r"(x-)?(context|msgctxt|resname)", re.IGNORECASE)  # The types of a <prop>.
_MACHINE = "MT!"  # By Trados' custom, this is the author of an unedited machine translation.


class Tmx(FileFormat):
    suffixes = (".tmx",)
    has_parts = True  # FILE#de picks a language.
    revision = 2

    def pairs(self, languages: Languages) -> Iterator[Pair]:
        for source, target, _, _, problem, *_ in self.units(languages):
            yield LeftOut(problem, source, target) if problem else (source, target)

    def units(self, languages: Languages) -> Iterator[TranslationUnit]:
        """Yields each unit in the wanted direction."""
        varieties, matched = Varieties(self._codes), False

        @cache
        def choose(codes: tuple[str, ...]) -> Direction:
            source, target = match_both(languages, codes)
            return (
                source if varieties.serves(source, languages.source) else None,
                target if varieties.serves(target, languages.target) else None,
            )

        for unit, segments in self._units():
            direction = choose(tuple(segments))
            source, target = (segments[code] if code else None for code in direction)
            pair = segment_text(source), segment_text(target)
            if None in direction or not all(pair):
                yield TranslationUnit(*pair, direction, problem=UNTRANSLATED)
            else:
                yield _described(pair, direction, unit, source, target)
            matched = matched or None not in direction
        if not matched:
            raise no_such_language(self.file, f"{languages} pairs", varieties.codes)

    def segments(self, wanted: Wanted) -> Iterator[Segment]:
        return counting_gaps(self._segments(wanted), self.file)

    def _segments(self, wanted: Wanted) -> Iterator[Segment]:
        varieties, language, matched = Varieties(self._codes), self.language(wanted), False
        if language is None:
            codes = list(dict.fromkeys(islice(self._codes(), SURVEYED))) or ["de"]
            raise InputError(
                f"{self.file} does not say which of its languages is meant. "
                f"Choose one of {', '.join(codes)}, as in {self.file}#{codes[-1]}."
            )
        for _, unit in self._units():
            code = best_match(language, unit)
            matched = matched or code is not None
            text = segment_text(unit[code]) if code and varieties.serves(code, language) else ""
            yield Segment(text or NO_TEXT)
        if not matched:
            raise no_such_language(self.file, f"text in {language}", varieties.codes)

    def language(self, wanted: Wanted) -> str | None:
        if named := self.part or wanted.language:
            return named
        source = self._source_language()
        codes = list(dict.fromkeys(islice(self._codes(), SURVEYED)))
        if wanted.role != "src" and wanted.target_language:
            return wanted.target_language
        other = wanted.target_language if wanted.role == "src" else source
        rest = [code for code in codes if other and code != best_match(other, codes)]
        return rest[0] if len(rest) == 1 else source if wanted.role == "src" else None

    def _source_language(self) -> str | None:
        for _, name, element in xml_elements(self.file, {"tu"}):
            if name in ("header", "tu"):
                return language_or_none(element.get("srclang"))
        return None

    def _units(self) -> Iterator[tuple[Element, dict[str, Element]]]:
        """Yields each unit, and its segments by language."""
        for event, _, unit in xml_elements(self.file, {"tu"}):
            if event == "end":
                variants = unit.findall("{*}tuv")
                yield unit, {v.get(XML_LANG, v.get("lang", "")): v.find("{*}seg") for v in variants}

    def _codes(self) -> Iterator[str]:
        return (code for _, unit in self._units() for code in unit)


def _described(
    pair: Pair, direction: Direction, unit: Element, source: Element, target: Element
) -> TranslationUnit:
    """Adds what a memory needs. The target's own <tuv> comes before the unit around it."""
    variant = target.getparent()
    dates = (each.get(name) for name in ("changedate", "creationdate") for each in (variant, unit))
    context, is_reviewed = "", _MACHINE not in (_author(variant), _author(unit))
    for prop in unit.iter("{*}prop"):
        if _CONTEXT.fullmatch(prop.get("type", "")):
            context = context or unwrapped(prop.text or "")
    date = timestamp(next(filter(None, dates), None))
    exact = exact_pair(source, target)
    return TranslationUnit(*pair, direction, Origin(), "", context, date, is_reviewed, exact)


def _author(element: Element) -> str | None:
    return element.get("changeid") or element.get("creationid")  # type: ignore[no-any-return]
