"""TEXT: one side of a corpus or test set, in a file or an output folder."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from paratune.corpus import folders, memories, sgml, wmt_xml
from paratune.corpus.languages import is_variety_of
from paratune.corpus.lines import Reading, format_of, read_lines
from paratune.corpus.segments import Segment
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.location import Location
from paratune.storage.result import Result, fingerprint_of, open_result
from paratune.storage.task import Input

Side = Literal["source", "target"]


@dataclass(frozen=True)
class Text(Input):
    path: str
    reading: Reading = field(default_factory=Reading)
    is_output: bool = False  # in WMT's XML, a system's text rather than a reference

    def __str__(self) -> str:
        return str(locate(self.path))

    def fingerprint(self) -> str:
        location, name = self._place()
        encoding = None if self.reading.encoding == "utf-8" else self.reading.encoding
        return " ".join(filter(None, [fingerprint_of(location), encoding, name]))

    def is_bundle(self) -> bool:
        """Whether it is a whole file of WMT's XML, which may hold several texts."""
        return format_of(self.path) == ".xml"

    def parts(self, role: wmt_xml.Role) -> dict[str, "Text"]:
        """A bundle's references or systems by name. Any other text has none."""
        names = wmt_xml.names_in(locate(self.path), role) if self.is_bundle() else []
        return {n: Text(f"{self.path}#{n}", self.reading, role == "hyp") for n in names}

    def segments(self, side: Side = "target", language: str | None = None) -> Iterator[Segment]:
        """A folder holds two sides: `language` picks one or, failing that, `side`."""
        location, name = self._place()
        if not location.is_file():
            return _stored_segments(open_result(location), side, language)
        suffix = format_of(location.name)
        if suffix in sgml.SUFFIXES:
            return sgml.read_sgml(location, self.reading.encoding)
        if suffix == ".xml":
            return wmt_xml.read_wmt_xml(location, self._roles(side, language), name)
        if suffix in (*memories.TMX_SUFFIXES, *memories.XLIFF_SUFFIXES):
            raise InputError(f"{location} holds pairs. Make text of it with `paratune select`.")
        return map(Segment, read_lines(location, self.reading.encoding, self.reading.lenient))

    def recorded_language(self) -> str | None:
        """The target language, which only an output folder knows."""
        return self.details().get("tgt_lang")

    def details(self) -> dict[str, Any]:
        location, _ = self._place()
        return {} if location.is_file() else open_result(location).manifest.details

    def lines(self, side: Side = "target", language: str | None = None) -> Iterator[str]:
        return (segment.text for segment in self.segments(side, language))

    def _place(self) -> tuple[Location, str | None]:
        """test.xml#A names one text of a bundle."""
        named = re.fullmatch(r"(.*?\.xml(?:\.\w+)?)#(.*)", self.path, re.IGNORECASE)
        return (locate(named[1]), named[2]) if named else (locate(self.path), None)

    def _roles(self, side: Side, language: str | None) -> tuple[wmt_xml.Role, ...]:
        if language and (written := wmt_xml.names_in(self._place()[0], "src")):
            side = "source" if is_variety_of(written[0], language) else "target"
        if side == "source":
            return ("src",)
        return ("hyp", "ref") if self.is_output else ("ref", "hyp")


def _stored_segments(result: Result, side: Side, language: str | None) -> Iterator[Segment]:
    folders.require_kind(result, ("corpus", "translations", "nbest"), "text")
    if result.manifest.kind == "corpus":
        language = language or getattr(folders.languages_of(result), side)
        return folders.read_stored(result, folders.corpus_file(language))
    if result.manifest.kind == "nbest":
        from paratune.corpus.nbest import NBest

        entries = NBest(str(result)).entries()
        if side == "source":
            return (Segment(entry.require_source(), entry.origin) for entry in entries)
        return (Segment(entry.candidates[0].text, entry.origin) for entry in entries)
    return folders.read_stored(result, folders.TRANSLATIONS)
