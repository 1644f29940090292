"""Turns text into a model's ids and back. Every engine gets ids, so all see the same input."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

_SENTENCE_ENDS = tuple(".!?;。！？；।؟")
LANGUAGE_TAG = re.compile(r">>[\w-]+<<")  # It picks the target language of an OPUS-MT model.


class Codec(ABC):
    eos: int  # This id and the next are those of the target's vocabulary.
    unknown: int
    start: list[int]  # The decoder reads these ids before it generates any.
    banned: list[int]  # The search never generates these ids.
    sizes: tuple[int, int]  # The number of entries in the source's and the target's vocabulary.
    positions: int = 4096  # The length of the longest sequence that the model takes.

    @property
    def source_eos(self) -> int:
        return self.eos

    @property
    def source_unknown(self) -> int:
        return self.unknown

    @property
    def outputs(self) -> int:
        """The softmax runs over this many of the target's ids, from the first on."""
        return self.sizes[1]

    @abstractmethod
    def source_words(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns each text's ids, without special tokens."""

    @abstractmethod
    def target_words(self, texts: Sequence[str]) -> list[list[int]]: ...

    @abstractmethod
    def source_pieces(self, ids: Sequence[int]) -> list[str]: ...

    @abstractmethod
    def source_prefix(self) -> list[int]:
        """Returns the ids of the task or language that each source begins with."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def identity(self) -> object:
        """Returns a value that is equal for models that can form an ensemble."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def prefix_for(self, ids: list[int]) -> list[int]:
        """Returns the prefix for the source with these ids, which may bring its own."""
        return self.source_prefix()

    def sources(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._source(ids) for ids in self.source_words(texts)]

    def targets(self, texts: Sequence[str]) -> list[list[int]]:
        room = self.positions - len(self.start)
        return [[*ids[:room], self.eos] for ids in self.target_words(texts)]

    def source_parts(self, ids: list[int], limit: int) -> list[list[int]]:
        """Cuts a source into parts of at most `limit` subwords, between sentences if it can."""
        limit = min(limit, self.positions - len(self.source_prefix()) - 2)
        parts, start = [], 0
        while len(ids) - start > limit:
            pieces = self.source_pieces(ids[start : start + limit + 1])
            cuts = range(limit, 0, -1)
            sentence = next((c for c in cuts if pieces[c - 1].endswith(_SENTENCE_ENDS)), 0)
            cut = sentence or next((c for c in cuts if pieces[c].startswith("▁")), limit)
            parts.append(ids[start : start + cut])
            start += cut
        first, *others = [*parts, ids[start:]]
        tag = ids[:1] if others and LANGUAGE_TAG.fullmatch(self.source_pieces(ids[:1])[0]) else []
        return [self._source(part) for part in (first, *(tag + part for part in others))]

    def _source(self, ids: list[int]) -> list[int]:
        return [*(self.prefix_for(ids) + ids)[: self.positions - 1], self.source_eos]
