"""A test set's text, with what is known of each segment's origin."""

from collections.abc import Sequence
from typing import NamedTuple

from paratune.errors import InputError

WHOLE_SET = "all"


class Origin(NamedTuple):
    origlang: str | None = None  # the language that the segment was first written in
    document: str | None = None


class Segment(NamedTuple):
    text: str
    origin: Origin = Origin()


def subsets_of(origins: Sequence[Origin]) -> dict[str, list[int]]:
    """The segment numbers of `all`, and of `orig-xx` for each original language."""
    subsets = {WHOLE_SET: list(range(len(origins)))}
    for language in sorted({origin.origlang for origin in origins if origin.origlang}):
        subsets[f"orig-{language}"] = [i for i, o in enumerate(origins) if o.origlang == language]
    return subsets


def select_subset(origins: Sequence[Origin], name: str) -> list[int]:
    subsets = subsets_of(origins)
    if name in subsets:
        return subsets[name]
    remedy = "" if len(subsets) > 1 else " Give --src a test set with origlang, such as WMT's SGML."
    raise InputError(f"The subset '{name}' is empty. Found: {', '.join(subsets)}.{remedy}")
