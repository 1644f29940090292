"""Numbers by system and segment, as a file gives them, before they meet a test set."""

import json
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Self

RATINGS_FILE = "ratings.json"  # The output of `human analyse` keeps its table in this file.
ItemScores = dict[str, dict[str, float]]  # By system, and then by the segment's or item's id.


@dataclass
class SegmentTable:
    """A segment's id is its line, counted from 1, unless its text shows where it belongs."""

    scores: ItemScores  # Unrated segments are left out.
    lengths: dict[str, int] = field(default_factory=dict)  # Each system's lines, where known.
    last_line: int = 0  # The highest line that the file lists, rated or not.
    texts: dict[str, dict[str, str]] = field(default_factory=dict)  # What each system wrote.
    documents: dict[str, str] = field(default_factory=dict)  # Each segment's, where known.
    repeated: int = 0  # So many scores are the mean of several rows that differ.

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        return cls(**json.loads(content))


class ItemMeans:
    """Collects ratings. An item that several people rated gets the mean of their ratings."""

    def __init__(self) -> None:
        self._values: dict[str, dict[str, list[float]]] = {}

    def add(self, system: str, item: str, value: float) -> None:
        self._values.setdefault(system, {}).setdefault(item, []).append(value)

    def repeated(self) -> int:
        return sum(len({*each}) > 1 for items in self._values.values() for each in items.values())

    def means(self) -> ItemScores:
        # Rounding lets 0.1 + 1 + 0.1 tie with 0.1 + 0.1 + 1 in a test of ranks.
        return {
            system: {item: round(fmean(values), 9) for item, values in items.items()}
            for system, items in self._values.items()
        }
