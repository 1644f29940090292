"""Sentence pairs, and the rows or units of a file that hold no usable pair."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Self

Pair = tuple[str, str]
UNTRANSLATED = "untranslated"  # The reason for a unit without a finished target.
# Each reason that `dropped.tsv` can give, as it completes "This pair was dropped for ...".
_REASONS = {
    "broken": "not being valid JSON",
    "cds": "being too unlike the trusted text",
    "copied": "having the same text on both sides",
    "duplicate": "repeating an earlier pair",
    "empty": "an empty side",
    "encoding": "garbled characters",
    "header": "repeating the file's header",
    "held_out": "a sentence of a dev or test set",
    "language": "a side in the wrong language",
    "markup": "being tags and no text",
    "other languages": "being labelled with other languages",
    "quoting": "unpaired quotation marks",
    "ragged": "too many or too few cells",
    "ratio": "sides of very different lengths",
    "too_long": "too many words",
    "too_short": "too few words",
    UNTRANSLATED: "having no finished translation",
}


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


def explain(reason: str) -> str:
    """Any other reason is the name of a metric, or comes from another package's filter."""
    return _REASONS.get(reason, f"failing the {reason} filter")


def explain_counts(dropped: Mapping[str, int]) -> str:
    """Gives `3 for an empty side (empty), ...`, with each reason as `dropped.tsv` spells it."""
    return ", ".join(
        f"{n:,} for {explain(reason)} ({reason})" for reason, n in dropped.items() if n
    )
