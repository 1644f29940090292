"""Finds repeated text by stable 64-bit hashes, so that the text need not be kept."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest


def text_hash(*texts: str) -> int:
    """Differences in spacing don't count."""
    return xxh3_64_intdigest("\n".join([" ".join(text.split()) for text in texts]).encode())


def repeats(hashes: Iterable[int]) -> NDArray[np.bool_]:
    """True wherever the same hash has come before."""
    values = np.asarray(hashes, np.uint64)
    order = values.argsort(kind="stable")
    ordered = values[order]
    repeated = np.zeros(len(values), bool)
    repeated[order[1:][ordered[1:] == ordered[:-1]]] = True
    return repeated
