"""A line to translate, and what its file says about it."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from paratune.corpus.segments import Segment

NEIGHBOURS = 2  # A line knows this many others on each side.


class Context(NamedTuple):
    label: str = ""  # It tells equal sources apart: PO's msgctxt, or XLIFF's resname.
    notes: tuple[str, ...] = ()  # These were written for the translator.
    max_length: int | None = None  # The translation may have this many characters.
    before: tuple[str, ...] = ()  # The source lines around it in its document.
    after: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # They declare its format as gettext does, such as c-format.


class Line(NamedTuple):
    text: str
    context: Context = Context()
    approved: str | None = None  # The memory has this translation of it.


def with_neighbours(segments: Iterable[Segment]) -> Iterator[Line]:
    """Only a line of a known document has neighbours. Those of a plain file may be unrelated."""
    for document, own in groupby(segments, lambda segment: segment.origin.document):
        if document is None:
            yield from (Line(segment.text) for segment in own)
            continue
        texts = tuple(segment.text for segment in own)
        for n, text in enumerate(texts):
            before, after = texts[max(0, n - NEIGHBOURS) : n], texts[n + 1 : n + 1 + NEIGHBOURS]
            yield Line(text, Context(before=before, after=after))
