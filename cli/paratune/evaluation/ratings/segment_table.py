"""Numbers by system and segment, as a file gives them, before they meet a test set."""

import json
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Self

RATINGS_FILE = "ratings.json"  # The output of `human analyse` keeps its table in this file.
ItemScores = dict[str, dict[str, float]]  # By system, and then by the segment's or item's id.
RaterScores = dict[str, dict[str, dict[str, float]]]  # By system, segment and rater.


@dataclass
class SegmentTable:
    """A segment's id is its line, counted from 1, unless its text shows where it belongs."""

    scores: ItemScores  # Unrated segments are left out.
    lengths: dict[str, int] = field(default_factory=dict)  # Each system's lines, where known.
    last_line: int = 0  # The highest line that the file lists, rated or not.
    texts: dict[str, dict[str, str]] = field(default_factory=dict)  # What each system wrote.
    documents: dict[str, str] = field(default_factory=dict)  # Each segment's, where known.
    repeated: int = 0  # So many scores are the mean of several rows that differ.
    raters: RaterScores = field(default_factory=dict)  # The single ratings, where raters are named.
    measure: str = ""  # What the header calls the scores, such as MetricX.
    higher_is_better: bool | None = None  # Some formats fix it, as MQM's rows of errors do.
    # The other texts that raters saw or left of a segment, by system and segment.
    edited: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        return cls(**json.loads(content))


class ItemMeans:
    """Collects ratings. An item that several people rated gets the mean of their ratings."""

    def __init__(self) -> None:
        self._given: dict[str, dict[str, list[tuple[str, float]]]] = {}

    def add(self, system: str, item: str, value: float, rater: str = "") -> None:
        self._given.setdefault(system, {}).setdefault(item, []).append((rater, value))

    def repeated(self) -> int:
        items = (given for own in self._given.values() for given in own.values())
        return sum(len({value for _, value in given}) > 1 for given in items)

    def means(self) -> ItemScores:
        return {
            system: {item: _mean([value for _, value in given]) for item, given in own.items()}
            for system, own in self._given.items()
        }

    def by_rater(self) -> RaterScores:
        """Leaves out the ratings whose rater is not named."""
        found: RaterScores = {}
        for system, own in self._given.items():
            for item, given in own.items():
                for rater in dict.fromkeys(name for name, _ in given if name):
                    mean = _mean([value for name, value in given if name == rater])
                    found.setdefault(system, {}).setdefault(item, {})[rater] = mean
        return found


def _mean(values: list[float]) -> float:
    """Rounding lets 0.1 + 1 + 0.1 tie with 0.1 + 0.1 + 1 in a test of ranks."""
    return round(fmean(values), 9)
