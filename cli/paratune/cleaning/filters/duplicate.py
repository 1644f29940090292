"""Drops pairs that came before, whatever their spacing. Only a 64-bit hash of each is kept."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64_intdigest

from paratune.cleaning.filters.filter import CorpusFilter, Drops, Note
from paratune.corpus.pairs import Pair
from paratune.text.languages import Languages

if TYPE_CHECKING:
    from numpy.typing import NDArray


class DuplicateFilter(CorpusFilter):
    reason = "duplicate"
    typecode = "Q"

    def judge(self, pairs: Sequence[Pair]) -> list[Note]:
        return [
            [xxh3_64_intdigest(f"{_single_spaced(source)}\n{_single_spaced(target)}".encode())]
            for source, target in pairs
        ]

    def decide(self, notes: "NDArray[Any]", total: int, languages: Languages) -> Drops:
        hashes = notes[:, 0]
        order = hashes.argsort(kind="stable")
        hashes.sort()  # Sorting in place saves memory.
        return Drops(order[1:][hashes[1:] == hashes[:-1]])


def _single_spaced(text: str) -> str:
    # Of all white space only the plain space is printable, so most lines need no splitting.
    is_tidy = "  " not in text and text.isprintable()
    return text.strip() if is_tidy else " ".join(text.split())
