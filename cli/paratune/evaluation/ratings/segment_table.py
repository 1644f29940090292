"""Scores by system and segment as a file gives them, MQM's weights, and the systems' names."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath
from statistics import fmean
from typing import Self
from unicodedata import normalize

from paratune.corpus.tables.sheets import Row
from paratune.errors import InputError

RATINGS_FILE = "ratings.json"  # The output of `human analyse` keeps its table in this file.
ItemScores = dict[str, dict[str, float]]  # By system, and then by the segment's or item's id.
RaterScores = dict[str, dict[str, dict[str, float]]]  # By system, segment and rater.
Rating = tuple[str, float]  # A rater, or "" if none is named, and the score.
UNRATED = ("none", "nan", "null", "na", "n/a", "#n/a", "-")

_MQM_HEADERS = (
    {"system", "seg_id", "rater", "category", "severity"},
    {"system", "docsegid", "doc", "rater", "target", "category", "severity"},  # WMT's since 2023.
    {"system", "seg_id", "mqm_avg_score"},
)
_SEVERITIES = {"critical": 5, "major": 5, "minor": 1, "neutral": 0, "no-error": 0, "no error": 0}
_ATTENTION_CHECK = "hotw-test"  # Such a row is about an error that was planted to test the rater.

# Languages and formats may follow any name, and WMT puts the test set before a submission's.
_SUFFIX = re.compile(r"\.([a-z]{2,3}([-_][a-z]{2,4})?|bz2|text|sgml|json|jsonl|xlsx|parquet)$")
_SUBMISSION = re.compile(r"\.\d+$")  # WMT's tables number the systems: UCAM.6731.
_TEST_SET = re.compile(r"^\w*test\d+\.")
_CUTS = range(5)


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
    domains: dict[str, str] = field(default_factory=dict)  # Like `documents`.
    # By system and segment, the ratings of which a score is the mean, if `raters` lacks some.
    singles: dict[str, dict[str, list[Rating]]] = field(default_factory=dict)

    def values(self) -> Iterator[float]:
        return (value for scores in self.scores.values() for value in scores.values())

    def ratings(self, system: str, segment: str) -> list[Rating]:
        """Returns the single ratings of which this score is the mean."""
        named = list(self.raters.get(system, {}).get(segment, {}).items())
        singles = self.singles.get(system, {}).get(segment)
        return singles or named or [("", self.scores[system][segment])]

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        return cls(**json.loads(content))


class ItemMeans:
    """Collects ratings. An item that several people rated gets the mean of their ratings."""

    def __init__(self) -> None:
        self._given: dict[str, dict[str, list[Rating]]] = {}

    def add(self, system: str, item: str, value: float, rater: str = "") -> None:
        self._given.setdefault(system, {}).setdefault(item, []).append((rater, value))

    def fill(self, table: SegmentTable) -> None:
        """Gives the table these scores, with the single ratings behind them."""
        table.scores |= self.means()
        table.raters = self.by_rater()
        for system, own in self._given.items():
            for item, given in own.items():
                table.repeated += len({value for _, value in given}) > 1
                if len(given) > len(table.ratings(system, item)):
                    table.singles.setdefault(system, {})[item] = given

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
                for rater in (name for name, _ in given if name):
                    mean = _mean([value for name, value in given if name == rater])
                    found.setdefault(system, {}).setdefault(item, {})[rater] = mean
        return found


def _mean(values: list[float]) -> float:
    """Rounding lets 0.1 + 1 + 0.1 tie with 0.1 + 0.1 + 1 in a test of ranks."""
    return round(fmean(values) if values[1:] else values[0], 9)


def score_in(row: Row, column: str) -> float | None:
    """Returns None for an empty cell, and for the words that programs write in place of one."""
    return None if row.cells[column].lower() in UNRATED else row.number(column)


def is_mqm_header(names: Iterable[str]) -> bool:
    return any(header <= {*names} for header in _MQM_HEADERS)


def read_mqm(rows: Iterable[Row]) -> SegmentTable:
    """A segment's score is minus the weights of its errors, averaged over its raters."""
    table, spellings = SegmentTable({}, measure="MQM"), Spellings()
    by_rater = defaultdict[tuple[str, str, str], float](float)
    targets = defaultdict[tuple[str, str], list[str]](list)
    given = ItemMeans()
    for row in rows:
        if row.cells.get("severity", "").lower() == _ATTENTION_CHECK:
            continue
        segment = row.cells.get("seg_id", row.cells.get("docsegid", ""))
        if "target" in row.cells:  # Some files count the segments of each document from 1.
            segment = f"{segment} {row.cells.get('doc', '')}".rstrip()
        rater = folded(row.cells.get("rater", ""))
        system = spellings.system(row, row.cells["system"], segment, rater)
        if "target" in row.cells:
            targets[system, segment].append(row.cells["target"])
        if document := row.cells.get("doc"):
            table.documents[segment] = document
        if domain := row.cells.get("domain"):
            table.domains[segment] = domain
        if "severity" in row.cells:
            by_rater[system, segment, rater] -= _weight(row)
            table.higher_is_better = True
        elif (mean := score_in(row, "mqm_avg_score")) is not None:
            given.add(system, segment, mean, rater)
    for (system, segment, rater), score in by_rater.items():
        given.add(system, segment, score, rater)
    _record_texts(table, targets)
    given.fill(table)
    return table


def _record_texts(table: SegmentTable, targets: dict[tuple[str, str], list[str]]) -> None:
    """Raters can type into a target, so its commonest version is taken and the others are kept.

    `Sie ist <v>weit</v> offen` is `Sie ist weit offen` or, if the word was added, `Sie ist offen`.
    """
    for (system, segment), marked in targets.items():
        seen = Counter(re.sub("</?v>", "", text) for text in marked).most_common()
        without = filter(str.strip, (re.sub("<v>.*?</v>", "", text) for text in marked))
        text, *others = dict.fromkeys([*dict(seen), *without])
        table.texts.setdefault(system, {})[segment] = text
        if others:
            table.edited.setdefault(system, {})[segment] = others


def _weight(row: Row) -> float:
    """The first rule that matches counts, as in Marot, the scorer of Google's MQM files."""
    category, severity = row.cells["category"].lower(), row.cells["severity"].lower()
    if severity == "minor" and "punctuation" in category:
        return 0.1
    if "reinterpretation" in category or category.startswith("source"):
        return 0
    if re.search("non.translation", category):
        return 25
    if severity not in _SEVERITIES:
        raise InputError(f"{row.place}: {severity[:40]!r} is none of {', '.join(_SEVERITIES)}.")
    return _SEVERITIES[severity]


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
    """The first cut removes a folder and a test set, and each further one a suffix."""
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
