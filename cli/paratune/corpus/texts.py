"""TEXT: one side of a corpus or test set, in a file or an output folder."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from paratune.corpus import folders
from paratune.corpus.formats.format import FileFormat, Role, Wanted
from paratune.corpus.formats.table import PLAIN, format_class, format_fingerprint, format_name
from paratune.corpus.lines import Reading, within_memory
from paratune.corpus.segments import Segment
from paratune.storage.locate import locate
from paratune.storage.location import Location
from paratune.storage.result import Result, fingerprint_of, open_result
from paratune.storage.task import Input
from paratune.storage.workspace import Details

Side = Literal["source", "target"]


@dataclass(frozen=True)
class Text(Input):
    """A text that is read when it is needed.

    Args:
        path: A file in any format, FILE#NAME, "-" for standard input, or an output folder.
        reading: The encoding, and how a table is laid out.
        is_output: From a file that holds both, take a system's text and not a reference.
        target_language: This chooses among the languages that a file holds.
    """

    path: str
    reading: Reading = field(default_factory=Reading)
    is_output: bool = False
    target_language: str | None = None

    def __str__(self) -> str:
        return str(locate(self.path))

    def paths(self) -> list[str]:
        return [split_part(self.path)[0]]

    def fingerprint(self) -> str:
        path, part = split_part(self.path)
        encoding = None if self.reading.encoding == "utf-8" else self.reading.encoding
        file_format = format_fingerprint(path) if locate(path).is_file() else None
        choice = file_format and self.target_language
        words = fingerprint_of(locate(path)), encoding, part, file_format, choice
        return " ".join(filter(None, words))

    def for_target(self, language: str | None) -> "Text":
        """Returns this text as part of a test set with the given target language."""
        return replace(self, target_language=language or self.target_language)

    def is_bundle(self) -> bool:
        """Tells whether it is a whole file that names its own systems, as WMT's XML does."""
        path, part = split_part(self.path)
        return part is None and format_class(path).is_bundle

    def is_plain(self) -> bool:
        """Tells whether it is a file that is read line by line, as it stands."""
        return format_name(split_part(self.path)[0]) == PLAIN and self._location().is_file()

    def parts(self, role: Role) -> dict[str, "Text"]:
        """Returns the references or systems that a whole file stands for. Most texts have none."""
        if not (file := self._file()) or file.part is not None:
            return {}
        names = file.parts(Wanted(role, None, self.target_language))
        return {n: replace(self, path=f"{self.path}#{n}", is_output=role == "hyp") for n in names}

    def segments(self, side: Side = "target", language: str | None = None) -> Iterator[Segment]:
        """Where there are several texts, `language` picks one or, failing that, `side` does."""
        if file := self._file():
            return file.segments(self._wanted(side, language))
        return _stored_segments(open_result(self._location()), side, language)

    def lines(self, side: Side = "target", language: str | None = None) -> Iterator[str]:
        if file := self._file():
            return file.lines(self._wanted(side, language))
        return (segment.text for segment in self.segments(side, language))

    def load(
        self, side: Side = "target", language: str | None = None, at_most: int | None = None
    ) -> list[Segment]:
        """Returns the segments, and refuses a text that is too large to hold in memory."""
        segments = islice(self.segments(side, language), at_most)
        return list(within_memory(segments, lambda segment: len(segment.text), self))

    def recorded_language(self, side: Side = "target") -> str | None:
        """Returns the language that an output folder or a test set records for this side."""
        if file := self._file():
            return file.language(self._wanted(side, None))
        details = self.details()
        return details.get("src_lang") if side == "source" else details.get("tgt_lang")

    def details(self) -> Details:
        location = self._location()
        return {} if location.is_file() else open_result(location).manifest.details

    def _location(self) -> Location:
        return locate(split_part(self.path)[0])

    def _file(self) -> FileFormat | None:
        path, part = split_part(self.path)
        location = locate(path)
        return format_class(path)(location, self.reading, part) if location.is_file() else None

    def _wanted(self, side: Side, language: str | None) -> Wanted:
        role: Role = "src" if side == "source" else "hyp" if self.is_output else "ref"
        return Wanted(role, language, self.target_language)


def split_part(spec: str) -> tuple[str, str | None]:
    """Splits test.xml#A into a path and the name of one text. Other paths may contain a #."""
    for position, character in enumerate(spec):
        if character == "#" and format_class(spec[:position]).has_parts:
            return spec[:position], spec[position + 1 :]
    return spec, None


def _stored_segments(result: Result, side: Side, language: str | None) -> Iterator[Segment]:
    kinds = "corpus", "translations", "nbest"
    if folders.TRANSLATIONS not in result.manifest.files:  # Tuning stores its held-out picks there.
        folders.require_kind(result, kinds, "text")
    if result.manifest.kind == "corpus":
        stored = folders.languages_of(result)
        language = folders.stored_spelling(stored, language) if language else getattr(stored, side)
        return folders.read_stored(result, folders.corpus_file(language))
    if result.manifest.kind == "nbest":
        return folders.read_stored_nbest(result, side == "source")
    return folders.read_stored(result, folders.TRANSLATIONS)
