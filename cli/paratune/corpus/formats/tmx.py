"""Translation memories (TMX), in which a unit may have any number of languages."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from paratune.corpus.formats.directions import (
    SURVEYED,
    Direction,
    TranslationUnit,
    Varieties,
    counting_gaps,
    language_or_none,
    no_such_language,
    timestamp,
)
from paratune.corpus.formats.format import FileFormat, Wanted
from paratune.corpus.formats.inline_codes import TextReader
from paratune.corpus.formats.xml_stream import (
    XML_LANG,
    Element,
    local_name,
    segment_text,
    xml_elements,
    xml_units,
)
from paratune.corpus.lines import unwrapped
from paratune.corpus.pairs import UNTRANSLATED, LeftOut, Pair
from paratune.corpus.segments import NO_TEXT, Origin, Segment
from paratune.errors import InputError
from paratune.text.languages import Languages, best_match

_CONTEXTS = {"x-context", "context", "x-msgctxt", "x-resname"}  # These are types of a <prop>.
_MACHINE = "MT!"  # By Trados' custom, this is the author of an unedited machine translation.
_NO_ORIGIN = Origin()


class Tmx(FileFormat):
    suffixes = (".tmx",)
    has_parts = True  # FILE#de picks a language.
    revision = 2

    def pairs(self, languages: Languages) -> Iterator[Pair]:
        for _, source, target, _, _ in self._directed(languages):
            pair = segment_text(source), segment_text(target)
            yield pair if all(pair) else LeftOut(UNTRANSLATED, *pair)

    def units(self, languages: Languages) -> Iterator[TranslationUnit]:
        """Yields the translated units in the wanted direction, with all that a memory needs."""
        texts_of = TextReader().read
        for unit, source, target, direction, context in self._directed(languages):
            if source is None or target is None:
                continue
            text, translation, exact = texts_of(source, target)
            if text and translation:
                # What the target's own <tuv> says comes before what the whole unit does.
                history = dict(unit.items() + target.getparent().items())
                date = timestamp(history.get("changedate") or history.get("creationdate"))
                is_reviewed = (history.get("changeid") or history.get("creationid")) != _MACHINE
                yield TranslationUnit(
                    text, translation, direction, _NO_ORIGIN, "", context, date, is_reviewed, exact
                )

    def _directed(
        self, languages: Languages
    ) -> Iterator[tuple[Element, Element, Element, Direction, str]]:
        """Yields each unit with its source and target, their languages, and its context."""
        varieties, matched = Varieties(self._codes), False
        choose = varieties.chooser(languages)
        for unit, segments, context in self._units():
            codes = choose(tuple(segments))
            matched = matched or None not in codes
            yield unit, segments.get(codes[0]), segments.get(codes[1]), codes, context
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
        for _, unit, _ in self._units():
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

    def _units(self) -> Iterator[tuple[Element, dict[Any, Element], str]]:
        """Yields each unit, its segments by language and its context. lxml's `find` is too slow."""
        for unit in xml_units(self.file, "tu"):
            segments, context, language = {}, "", ""
            for element in unit.iterdescendants():
                if (name := local_name(element)) == "seg":
                    segments[language] = element
                elif name == "tuv":
                    language = element.get(XML_LANG) or element.get("lang", "")
                elif name == "prop" and element.get("type", "").lower() in _CONTEXTS:
                    context = context or unwrapped(element.text or "")
            yield unit, segments, context

    def _codes(self) -> Iterator[str]:
        return (code for _, segments, _ in self._units() for code in segments)
