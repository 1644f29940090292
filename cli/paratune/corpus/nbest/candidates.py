"""The entries and candidates of an n-best list."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from paratune.corpus.segments import Origin
from paratune.errors import InputError

DECODER_SCORE = "decoder"  # The feature by which the decoder itself ordered the candidates.
PICKED_SYSTEMS = "systems.txt"  # Beside the picks from a pool, this file says who wrote each.
_BATCH_CHARACTERS = 2_000_000


@dataclass
class Candidate:
    text: str
    features: dict[str, float] = field(default_factory=dict)
    system: str | None = None  # In a pool, this is the system that wrote the text.
    sentence_ends: tuple[int, ...] = ()  # Where the decoder's sentences end in a paragraph.
    cut_off: bool = False  # The decoder's length limit ended the text, or one of its sentences.

    def sentences(self) -> list[str]:
        """Returns the sentences that the decoder joined, or none if that is not known."""
        if self.sentence_ends[-1:] != (len(self.text),):  # The text may have been edited since.
            return []
        return [self.text[start:end].strip() for start, end in pairwise([0, *self.sentence_ends])]


@dataclass
class Entry:
    """One segment and its candidates. The decoder's choice comes first."""

    source: str | None
    candidates: list[Candidate]
    origin: Origin = field(default_factory=Origin)
    sparse: frozenset[str] = frozenset()  # The features that Moses leaves out where they are 0.

    def mark(self) -> str:
        """Returns a short hash by which this segment can be recognised in another list."""
        return f"{zlib.crc32((self.source or self.candidates[0].text).strip().encode()):08x}"

    def authors(self) -> list[str]:
        """Names each candidate by its system, or by its rank if it has no system of its own."""
        names = dict[str, None]()
        for rank, candidate in enumerate(self.candidates, 1):
            own = candidate.system if candidate.system not in names else None
            names[own or f"candidate {rank}"] = None
        return list(names)

    def in_document(self, name: str | None) -> "Entry":
        return replace(self, origin=self.origin._replace(document=name))

    def require_source(self) -> str:
        if self.source is None:
            raise InputError("This n-best list has no source text. Add it with --src.")
        return self.source


def batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Groups whole entries so that a metric can score each group in little memory."""
    batch, size = list[Entry](), 0
    for entry in entries:
        batch.append(entry)
        size += sum(len(candidate.text) + 1 for candidate in entry.candidates)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
