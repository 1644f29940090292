"""Forwards to `corpus.arguments` until its importers have moved."""

from paratune.corpus.arguments import (
    Lines,
    ReferenceLines,
    SystemNumbers,
    as_languages,
    as_lines,
    as_names,
    as_numbers,
    as_outputs,
    as_streams,
    as_tables,
)

__all__ = [
    "Lines",
    "ReferenceLines",
    "SystemNumbers",
    "as_languages",
    "as_lines",
    "as_names",
    "as_numbers",
    "as_outputs",
    "as_streams",
    "as_tables",
]
