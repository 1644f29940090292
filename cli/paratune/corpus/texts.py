"""TEXT: one side of a corpus or test set, in a file or an output folder."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from paratune.corpus import folders, memories, sgml
from paratune.corpus.lines import Reading, format_of, read_lines
from paratune.corpus.segments import Segment
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.result import Result, fingerprint_of, open_result
from paratune.storage.task import Input

Side = Literal["source", "target"]


@dataclass(frozen=True)
class Text(Input):
    path: str
    reading: Reading = field(default_factory=Reading)

    def __str__(self) -> str:
        return str(locate(self.path))

    def fingerprint(self) -> str:
        found = fingerprint_of(locate(self.path))
        return found if self.reading.encoding == "utf-8" else f"{found} {self.reading.encoding}"

    def segments(self, side: Side = "target", language: str | None = None) -> Iterator[Segment]:
        """A folder holds two sides: `language` picks one or, failing that, `side`."""
        location = locate(self.path)
        if not location.is_file():
            return _stored_segments(open_result(location), side, language)
        suffix = format_of(location.name)
        if suffix in sgml.SUFFIXES:
            return sgml.read_sgml(location, self.reading.encoding)
        if suffix in (".xml", *memories.TMX_SUFFIXES, *memories.XLIFF_SUFFIXES):
            raise InputError(f"{location} is XML. Give plain text or WMT's SGML here.")
        return map(Segment, read_lines(location, self.reading.encoding))

    def recorded_language(self) -> str | None:
        """The target language, which only an output folder knows."""
        location = locate(self.path)
        return (
            None if location.is_file() else open_result(location).manifest.details.get("tgt_lang")
        )

    def lines(self, side: Side = "target", language: str | None = None) -> Iterator[str]:
        return (segment.text for segment in self.segments(side, language))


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
