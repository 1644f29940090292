"""Finds a system in a table that spells its name without the file's folder and suffixes."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import PurePosixPath
from unicodedata import normalize

# Languages and formats may follow any name, and WMT puts the test set before a submission's.
_SUFFIX = re.compile(r"\.([a-z]{2,3}([-_][a-z]{2,4})?|bz2|text|sgml|json|jsonl|xlsx|parquet)$")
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
    return found


def _shortened(name: str, cuts: int) -> str:
    name = normalize("NFC", name).casefold()
    if cuts:
        name = _TEST_SET.sub("", PurePosixPath(name).name)
    for _ in range(cuts - 1):
        name = _SUFFIX.sub("", name)
    return name


def _unambiguous(names: list[str], cuts: int) -> dict[str, str]:
    spellings = [_shortened(name, cuts) for name in names]
    counts = Counter(spellings)
    return {short: name for short, name in zip(spellings, names, strict=True) if counts[short] == 1}
