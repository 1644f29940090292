"""The segments of a test set, and what is known of where each comes from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from paratune.errors import InputError

WHOLE_SET = "all"


class Origin(NamedTuple):
    origlang: str | None = None  # The segment was first written in this language.
    document: str | None = None
    segment: str | None = None  # This is its id, which may count within the document.

    def is_known(self) -> bool:
        return self != (None, None, None)


def origin_fields(origin: Origin) -> dict[str, str | None]:
    """Returns the origin as it is stored in JSON."""
    return {key: value for key, value in origin._asdict().items() if value or key != "segment"}


def origin_from(fields: Mapping[str, Any]) -> Origin:
    return Origin(fields.get("origlang"), fields.get("document"), fields.get("segment"))


class _NoText(str):
    """An empty text that `is NO_TEXT` tells from a translation that really is empty."""


NO_TEXT = _NoText()  # It holds the place of a unit that has no finished translation.


class Segment(NamedTuple):
    text: str
    origin: Origin = Origin()


def subsets_of(origins: Sequence[Origin]) -> dict[str, list[int]]:
    """Returns the segment numbers of `all`, and of `orig-xx` for each original language."""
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
