"""What an n-best list is made of."""

import zlib
from dataclasses import dataclass, field

from paratune.corpus.segments import Origin
from paratune.errors import InputError

DECODER_SCORE = "decoder"  # the feature by which the decoder itself ordered the candidates


@dataclass
class Candidate:
    text: str
    features: dict[str, float] = field(default_factory=dict)
    system: str | None = None  # that wrote it, in a pooled list


@dataclass
class Entry:
    """One segment and its candidates, the decoder's choice first."""

    source: str | None
    candidates: list[Candidate]
    origin: Origin = field(default_factory=Origin)

    def mark(self) -> str:
        """Short, and the same in every list of this segment."""
        return f"{zlib.crc32((self.source or self.candidates[0].text).strip().encode()):08x}"

    def require_source(self) -> str:
        if self.source is None:
            raise InputError("This n-best list has no source text. Add it with --src.")
        return self.source
