"""Finds the approved translations of a text, and of texts like it."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from paratune.corpus.memory.units import Unit, normalised, store
from paratune.text.languages import Languages
from paratune.text.markup import MARKER

if TYPE_CHECKING:
    from paratune.corpus.memory.near import NearIndex


class Match(NamedTuple):
    target: str
    context: str


class NearMatch(NamedTuple):
    source: str
    target: str
    similarity: float  # It runs from 0 to 1.


class Memory:
    """Of several translations of a source, one from the same context wins, and then the latest.

    Args:
        units: Later ones are newer, unless their dates say otherwise. One without a date is as new
            as the newest before it.
        languages: The direction in which the units were read.
    """

    def __init__(self, units: Iterable[Unit], languages: Languages) -> None:
        self._units, self._languages = _oldest_first(list(units)), languages
        self._by_source = defaultdict[str, list[Unit]](list)
        for unit in self._units:
            self._by_source[unit.source].append(unit)
            if unit.exact and (coded := normalised(unit.exact[0])) != unit.source:
                self._by_source[coded].append(unit)
        self._index: NearIndex | None = None
        self._indexing = threading.Lock()

    def matches(self, text: str, context: str = "") -> list[Match]:
        """Returns the exact matches of a unit of XLIFF or PO, the best first.

        They have the very same inline codes, line breaks and plural forms.
        """
        source = normalised(text)
        pairs = ((unit, unit.exact or unit[:2]) for unit in self._best_first(source, context))
        return [Match(own[1], unit.context) for unit, own in pairs if normalised(own[0]) == source]

    def translation(self, line: str) -> str | None:
        """Returns the best exact match of plain text, which needs none of a unit's formatting."""
        source = normalised(line)
        for unit in self._best_first(source, ""):
            if unit.source == source:
                return unit.target
            if unit.exact and not MARKER.search(unit.exact[1]):  # The text has several lines.
                return unit.exact[1]
        return None

    def near(self, text: str, count: int = 3) -> list[NearMatch]:
        """Returns the units that are most like the text, the closest first. It is thread-safe."""
        from paratune.corpus.memory.near import NearIndex

        with self._indexing:
            if self._index is None:
                self._index = NearIndex(list(dict.fromkeys(unit.source for unit in self._units)))
        found = self._index.closest(normalised(MARKER.sub("", text)), count)
        return [NearMatch(own, self.translation(own) or "", score) for own, score in found]

    def save(self, folder: Path) -> None:
        """Writes the file `STORED_MEMORY`, which a `MemoryCorpus` reads again."""
        store(self._units, self._languages, folder)

    def _best_first(self, source: str, context: str) -> list[Unit]:
        newest_first = reversed(self._by_source.get(source, ()))
        return sorted(newest_first, key=lambda unit: unit.context != context)


def _oldest_first(units: list[Unit]) -> list[Unit]:
    dates, newest = [], -math.inf
    for unit in units:
        dates.append(newest if unit.date is None else unit.date)
        newest = max(newest, dates[-1])
    return [units[n] for n in sorted(range(len(units)), key=dates.__getitem__)]
