"""What a file format provides: the segments of a text, sentence pairs, or both."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import ClassVar, Literal, NamedTuple

from paratune.corpus.lines import Reading, read_lines
from paratune.corpus.pairs import Pair
from paratune.corpus.segments import Origin, Segment
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.text.languages import Languages

Role = Literal["src", "ref", "hyp"]  # A text is a source, a reference or a system's output.


class Wanted(NamedTuple):
    """Says which text to read from a file that holds several."""

    role: Role = "ref"
    language: str | None = None  # The text must be in this language, whatever its role.
    target_language: str | None = None  # This only chooses among several target languages.


@dataclass
class FileFormat:
    """One file, read in one format. A subclass defines `segments`, `pairs`, or both."""

    suffixes: ClassVar[tuple[str, ...]] = ()  # Write them in lower case, with the dot.
    has_parts: ClassVar[bool] = False  # FILE#NAME picks one of its texts.
    is_bundle: ClassVar[bool] = False  # It names its systems, and a corpus is two of its texts.
    revision: ClassVar[int] = 1  # Raise it whenever the same file would be read differently.
    document: ClassVar[str] = ""  # As module:class, the `Document` that fills its empty targets.

    file: File
    reading: Reading = field(default_factory=Reading)
    part: str | None = None  # This is the NAME of FILE#NAME.

    def segments(self, wanted: Wanted) -> Iterator[Segment]:
        raise InputError(f"{self.file} holds pairs. Make text of it with `paratune select`.")

    def lines(self, wanted: Wanted) -> Iterator[str]:
        return (segment.text for segment in self.segments(wanted))

    def pairs(self, languages: Languages) -> Iterator[Pair]:
        """Yields one item for each row or unit: a pair, or a `LeftOut` in its place."""
        raise InputError(f"{self.file} holds one language. Give both files, as SOURCE::TARGET.")

    def pairs_with_origins(self, languages: Languages) -> Iterator[tuple[Pair, Origin]]:
        """A format that knows documents or ids defines this in place of `pairs`."""
        return zip(self.pairs(languages), repeat(Origin()))

    def parts(self, wanted: Wanted) -> list[str]:
        """Returns the names of the references or systems that the whole file stands for."""
        return []

    def language(self, wanted: Wanted) -> str | None:
        """Returns the language that the file records for a text."""
        return None

    def file_lines(self) -> Iterator[str]:
        """Returns the file's own lines, unpacked and decoded."""
        return read_lines(self.file, self.reading.encoding, self.reading.lenient)
