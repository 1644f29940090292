"""What a file says about a line besides its text."""

from typing import NamedTuple


class Context(NamedTuple):
    label: str = ""  # It tells equal sources apart: PO's msgctxt, or XLIFF's resname.
    notes: tuple[str, ...] = ()  # These were written for the translator.
    max_length: int | None = None  # The translation may have this many characters.
    before: tuple[str, ...] = ()  # The source lines around it in its document, in reading order.
    after: tuple[str, ...] = ()
