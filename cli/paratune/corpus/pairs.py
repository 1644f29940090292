"""Sentence pairs, and the rows or units of a file that hold no usable pair."""

from collections.abc import Iterable, Iterator
from typing import Self

Pair = tuple[str, str]
UNTRANSLATED = "untranslated"  # The reason for a unit without a finished target.


class LeftOut(tuple[str, str]):
    """Takes the place of a pair that a reader cannot use, so that later pairs keep their numbers.

    As a tuple it is a source with an empty target. `found` has both texts as the file gave them.
    """

    reason: str
    found: Pair

    def __new__(cls, reason: str, source: str, target: str) -> Self:
        pair = super().__new__(cls, (source, ""))
        pair.reason, pair.found = reason, (source, target)
        return pair

    def __getnewargs__(self) -> tuple[str, str, str]:
        return self.reason, *self.found


def usable(pairs: Iterable[Pair], left_out: dict[str, int]) -> Iterator[Pair]:
    """Skips the pairs that their reader left out, and counts them by reason in `left_out`."""
    for pair in pairs:
        if isinstance(pair, LeftOut):
            left_out[pair.reason] = left_out.get(pair.reason, 0) + 1
        else:
            yield pair
