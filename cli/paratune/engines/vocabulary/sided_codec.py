"""What Marian's models share with their conversions to transformers: a vocabulary for each side."""

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

from paratune.engines.vocabulary.codec import Codec
from paratune.engines.vocabulary.language_codes import TargetTags


class Side(Protocol):
    serialised: bytes  # The SentencePiece model.
    entries: list[str]  # The pieces, in the order of their ids.
    eos: int
    unknown: int

    def encode(self, texts: Sequence[str]) -> list[list[int]]: ...


S = TypeVar("S", bound=Side)


class SidedCodec(Codec, Generic[S]):
    def __init__(self, source: S, target: S, tags: TargetTags) -> None:
        self.source, self.target, self._tags = source, target, tags
        self.eos, self.unknown = target.eos, target.unknown
        self.start, self.banned = [self.eos], [self.unknown]
        self.sizes = len(source.entries), len(target.entries)

    @property
    def source_eos(self) -> int:
        return self.source.eos

    @property
    def source_unknown(self) -> int:
        return self.source.unknown

    def source_words(self, texts: Sequence[str]) -> list[list[int]]:
        return self.source.encode(texts)

    def target_words(self, texts: Sequence[str]) -> list[list[int]]:
        return self.target.encode(texts)

    def source_pieces(self, ids: Sequence[int]) -> list[str]:
        return [self.source.entries[index] for index in ids]

    def source_prefix(self) -> list[int]:
        return self._tags.prefix

    def prefix_for(self, ids: list[int]) -> list[int]:
        return self._tags.before(ids)

    def identity(self) -> object:
        return self.source.entries, self.target.entries, self._tags.prefix, self.start
