"""A corpus as subword ids, in files that training maps into memory.

`ids.bin` has each pair's source and then its target. `index.bin` says where each pair starts and
how long its sides are. It lists the pairs within the usual length limit first, so that training
with that limit reads nothing in advance. `hashes.bin` has a hash of both sides of each pair, in the
order of the index, by which training finds its dev and test sentences.
"""

import json
import mmap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple
from unicodedata import is_normalized

import numpy as np
from numpy.typing import DTypeLike, NDArray

from paratune import progress
from paratune.cleaning.held_out import sentence_hash
from paratune.corpus.lines import chunks
from paratune.corpus.pairs import Pair, usable
from paratune.engines.flaws import UNKNOWN_CHARACTERS, Flaw, FlawTally
from paratune.engines.vocabulary.characters import CharacterCheck
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import InputError
from paratune.storage.location import File

IDS, INDEX, HASHES = "ids.bin", "index.bin", "hashes.bin"
# The third and fourth lengths are 0, unless the reverse direction needs ids of its own.
_ENTRY = np.dtype([("start", "<i8"), ("lengths", "<u2", 4)])
_CHUNK = 2000  # This many pairs are encoded together, and belong to the same shard.
_SCANNED = 1 << 18  # This many pairs are compared with the held-out sentences at a time.
Numbers = NDArray[np.integer]


class Chunk(NamedTuple):
    """Consecutive pairs of a corpus, encoded."""

    lengths: bytes
    ids: bytes
    hashes: bytes
    dropped: dict[str, int]
    lost: list[tuple[int, list[str]]]  # The lines that lose characters, with those characters.

    def store(self, file: BinaryIO) -> None:
        parts = self.lengths, self.ids, self.hashes
        header = json.dumps([list(map(len, parts)), self.dropped, self.lost])
        file.writelines([header.encode(), b"\n", *parts])

    @classmethod
    def read_all(cls, stored: File) -> Iterator["Chunk"]:
        with stored.open() as file:
            while header := file.readline():
                sizes, dropped, lost = json.loads(header)
                lengths, ids, hashes = map(file.read, sizes)
                yield cls(lengths, ids, hashes, dropped, lost)


@dataclass(frozen=True)
class Layout:
    """What must be known to read the files."""

    id_type: str
    pairs: int
    max_length: int
    within: int  # The number of pairs with at most `max_length` subwords on each side.
    dropped: dict[str, int]
    flaws: dict[str, int]


def numbered_chunks(pairs: Iterable[Pair]) -> Iterator[tuple[int, list[Pair]]]:
    return enumerate(chunks(pairs, _CHUNK))


class Encoder:
    def __init__(self, codec: Codec, reversible: bool = False) -> None:
        """A `reversible` corpus also serves the other direction, which needs a joint vocabulary."""
        self._codec, self._check, self._reversible = codec, CharacterCheck(codec), reversible
        self._id_type = np.min_scalar_type(max(codec.sizes)).newbyteorder("<")
        self._specials = len(codec.source_prefix()) + 1, 1

    def encode(self, number: int, pairs: list[Pair]) -> Chunk:
        codec, dropped, rows = self._codec, dict[str, int](), list[list[int]]()
        lost = [
            (line, [flaw.detail for flaw in flaws])
            for line, pair in enumerate(pairs, number * _CHUNK + 1)
            if (flaws := self._check.flaws(*pair))
        ]
        whole, hashes = list(usable(pairs, dropped)), list[int]()
        kept = [pair for pair in whole if codec.fits(*pair)]
        if len(kept) < len(whole):
            dropped["too_long"] = len(whole) - len(kept)
        sources, targets = codec.sources([s for s, _ in kept]), codec.targets([t for _, t in kept])
        for pair, source, target in zip(kept, sources, targets, strict=True):
            if len(source) == self._specials[0] or len(target) == self._specials[1]:
                dropped["empty"] = dropped.get("empty", 0) + 1
            else:
                rows += source, target, *self._reverse(*pair)
                hashes += map(sentence_hash, pair)
        lengths = np.fromiter(map(len, rows), "<u2")
        ids = np.fromiter(chain.from_iterable(rows), self._id_type)
        return Chunk(
            lengths.tobytes(), ids.tobytes(), np.array(hashes, "<u8").tobytes(), dropped, lost
        )

    def _reverse(self, source: str, target: str) -> list[list[int]]:
        """A text has other ids as a source than as a target only if its accents are decomposed."""
        if not self._reversible or (is_normalized("NFC", source) and is_normalized("NFC", target)):
            return [[], []]
        return self._codec.sources([target]) + self._codec.targets([source])

    def write(
        self, encoded: Iterable[Chunk], folder: Path, max_length: int, name: str, tally: FlawTally
    ) -> Layout:
        """Writes the files into `folder`. Lines that lose characters are added to `tally`."""
        dropped, start, pairs, within, flawed = Counter(empty=0), 0, 0, 0, 0
        longer, longer_hashes = list[bytes](), list[bytes]()
        with (
            (folder / IDS).open("wb") as ids,
            (folder / INDEX).open("wb") as index,
            (folder / HASHES).open("wb") as hashes,
        ):
            for chunk in encoded:
                lengths = np.frombuffer(chunk.lengths, "<u2").reshape(-1, 4)
                sizes = lengths.sum(1, dtype=np.int64)
                entries = np.empty(len(lengths), _ENTRY)
                entries["start"], entries["lengths"] = start + sizes.cumsum() - sizes, lengths
                fits = (lengths <= np.tile(self._specials, 2) + max_length).all(1)
                ids.write(chunk.ids)
                index.write(entries[fits].tobytes())
                longer.append(entries[~fits].tobytes())
                sides = np.frombuffer(chunk.hashes, "<u8").reshape(-1, 2)
                hashes.write(sides[fits].tobytes())
                longer_hashes.append(sides[~fits].tobytes())
                start, within = start + int(sizes.sum()), within + int(fits.sum())
                dropped.update(chunk.dropped)
                for line, characters in chunk.lost:
                    tally.add(line, [Flaw(UNKNOWN_CHARACTERS, c) for c in characters], name)
                pairs, flawed = pairs + len(entries), flawed + len(chunk.lost)
                progress.report("encoding pairs", pairs)
            index.writelines(longer)
            hashes.writelines(longer_hashes)
        if not pairs:
            raise InputError(f"{name} has no usable pair. Check it.")
        flaws = {UNKNOWN_CHARACTERS: flawed} if flawed else {}
        return Layout(self._id_type.str, pairs, max_length, within, dict(dropped), flaws)


@dataclass(frozen=True)
class EncodedFiles:
    name: str  # Messages call the corpus this.
    ids: Path
    index: Path
    layout: Layout
    synthetic: bool
    reverse: bool = False
    held_out: Sequence[int] = ()  # The rows of the index that training leaves out, in order.


def rows_among(hashes: Path, wanted: Sequence[int]) -> list[int]:
    """Returns the rows of the index in which either side has one of the `wanted` hashes."""
    mapped, known, rows = _Mapped(hashes, "<u8"), np.array(wanted, np.uint64), list[int]()
    sides = mapped.array.reshape(-1, 2)
    for start in range(0, len(sides), _SCANNED):
        found = np.isin(sides[start : start + _SCANNED], known).any(1)
        rows += (start + np.flatnonzero(found)).tolist()
        mapped.release()
    return rows


def restore_hashes(files: EncodedFiles, codec: Codec, hashes: Path) -> None:
    """Version 0.1.0 stored no hashes, so they are made from the text that the ids spell."""
    ids, entries = _Mapped(files.ids, files.layout.id_type), _Mapped(files.index, _ENTRY)
    with hashes.open("wb") as file:
        for entry in progress.track(entries.array, "screening pair"):
            start, (source, target) = int(entry["start"]), entry["lengths"][:2].tolist()
            pair = ids.array[start : start + source + target].tolist()
            sides = codec.decode(pair[: source - 1]), codec.decode(pair[source:-1])
            file.write(np.array(list(map(sentence_hash, sides)), "<u8").tobytes())


class MappedCorpus:
    def __init__(self, files: EncodedFiles, max_length: int) -> None:
        self._reverse, layout = files.reverse, files.layout
        self._ids, self._index = _Mapped(files.ids, layout.id_type), _Mapped(files.index, _ENTRY)
        entries, rows = self._index.array, np.array(files.held_out, np.int64)
        if max_length == layout.max_length:  # The index stays on disk, and these rows are skipped.
            self._entries, skipped = entries[: layout.within], rows[rows < layout.within]
        else:  # Only `encode` can have used another limit, and it adds one id to each side.
            entries, skipped = np.delete(entries, rows), rows[:0]
            entries = entries[entries["lengths"].max(1) <= max_length + 1]
            self._entries = entries[entries["start"].argsort(kind="stable")]
        self._kept_before = skipped - np.arange(len(skipped))  # One number for each skipped row.
        if len(rows) == layout.pairs:
            raise InputError(
                f"Every pair of {files.name} is in the dev set or is excluded, so nothing is left "
                "to train on. Give --dev other sentences than --data."
            )
        if not len(self):
            raise InputError(f"{files.name} has no usable pair. Check it and --max-length.")
        too_long = layout.dropped.get("too_long", 0) + layout.pairs - len(rows) - len(self)
        self.dropped = layout.dropped | {"held_out": len(rows), "too_long": too_long}

    def __len__(self) -> int:
        return len(self._entries) - len(self._kept_before)

    def places(self, numbers: Numbers) -> Numbers:
        """Returns, for each pair, the starts of its source and target and then their lengths."""
        entries = self._entries[numbers + self._kept_before.searchsorted(numbers, "right")]
        self._index.release()
        lengths = entries["lengths"].astype(np.int64)
        starts = entries["start"][:, None] + lengths.cumsum(1) - lengths
        sides = np.where(lengths[:, 2:], [2, 3], [1, 0]) if self._reverse else np.array([[0, 1]])
        return np.hstack([np.take_along_axis(each, sides, 1) for each in (starts, lengths)])

    def row(self, start: int, length: int) -> Numbers:
        return self._ids.array[start : start + length].copy()

    def release(self) -> None:
        self._ids.release()


class _Mapped:
    def __init__(self, path: Path, kind: DTypeLike) -> None:
        with path.open("rb") as file:
            self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.array = np.frombuffer(self._mapping, kind)

    def release(self) -> None:
        """Mapped pages count as the process's memory, which would grow to the whole corpus."""
        self._mapping.madvise(mmap.MADV_DONTNEED)
