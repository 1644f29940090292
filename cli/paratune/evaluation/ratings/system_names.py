"""Matches systems' names, whatever their letter case, folder and suffixes."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from pathlib import PurePosixPath
from unicodedata import normalize

from paratune.corpus.tables.sheets import Row
from paratune.errors import InputError

# Languages and formats may follow any name, and WMT puts the test set before a submission's.
_SUFFIX = re.compile(r"\.([a-z]{2,3}([-_][a-z]{2,4})?|bz2|text|sgml|json|jsonl|xlsx|parquet)$")
_SUBMISSION = re.compile(r"\.\d+$")  # WMT's tables number the systems: UCAM.6731.
_TEST_SET = re.compile(r"^\w*test\d+\.")
_CUTS = range(5)


def match_names(own: Collection[str], listed: Collection[str]) -> dict[str, str]:
    """Returns the listed name of each own name that has one. No name is used twice.

    Only one of the two names is ever shortened, so that model.new is not taken for model.old.
    """
    found = {name: name for name in own if name in listed}
    for own_cuts, listed_cuts in [*((n, 0) for n in _CUTS), *((0, n) for n in _CUTS)]:
        free = _unambiguous([name for name in listed if name not in found.values()], listed_cuts)
        wanted = _unambiguous([name for name in own if name not in found], own_cuts)
        found |= {name: free[spelling] for spelling, name in wanted.items() if spelling in free}
    numbered = {name: _SUBMISSION.sub("", name) for name in listed if name not in found.values()}
    counts = Counter(numbered.values())
    bare = {short: name for name, short in numbered.items() if short != name and counts[short] == 1}
    if bare:
        rest = match_names([name for name in own if name not in found], bare)
        found |= {name: bare[short] for name, short in rest.items()}
    return found


@lru_cache(maxsize=1000)
def folded(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split()).rstrip(".")


def require_distinct_spellings(outputs: Collection[str], table: object) -> None:
    seen: dict[str, str] = {}
    for name in outputs:
        if (other := seen.setdefault(_shortened(name, 0), name)) != name:
            raise InputError(
                f"{table} cannot tell '{other}' from '{name}', since letter case does not count. "
                "Rename one, in the table too."
            )


class Spellings:
    """Gives each system of a table its first spelling, so that `A` and `a` are one system."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._rated: dict[tuple[str, str, str], str] = {}

    def system(self, row: Row, name: str, segment: str = "", rater: str = "") -> str:
        """If one rater scores a segment under both spellings, they may be two systems."""
        if not name:
            raise InputError(f"{row.place}: the system's name is missing. Write it in every row.")
        first = self._first.setdefault(folded(name), name)
        if segment and (other := self._rated.setdefault((first, segment, rater), name)) != name:
            raise InputError(
                f"{row.place}: both '{other}' and '{name}' have a score for this segment. "
                "Spell them alike if they are one system, and rename one if they are two."
            )
        return first


def _shortened(name: str, cuts: int) -> str:
    name = folded(name)
    if cuts:
        name = _TEST_SET.sub("", PurePosixPath(name).name)
    for _ in range(cuts - 1):
        name = _SUFFIX.sub("", name)
    return name


def _unambiguous(names: list[str], cuts: int) -> dict[str, str]:
    spellings = [_shortened(name, cuts) for name in names]
    counts = Counter(spellings)
    return {short: name for short, name in zip(spellings, names, strict=True) if counts[short] == 1}
