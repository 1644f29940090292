"""Reads MQM files: either a row for each error that a rater marked, or each segment's mean."""

import re
from collections import defaultdict
from collections.abc import Iterable

from paratune.corpus.tables.sheets import Row
from paratune.errors import InputError
from paratune.evaluation.ratings.segment_table import ItemMeans, SegmentTable

_HEADERS = (
    {"system", "seg_id", "rater", "category", "severity"},
    {"system", "docsegid", "doc", "rater", "target", "category", "severity"},  # WMT's since 2023.
    {"system", "seg_id", "mqm_avg_score"},
)
_SEVERITIES = {"critical": 25, "major": 5, "minor": 1, "neutral": 0, "no-error": 0}
_ATTENTION_CHECK = "hotw-test"  # Such a row is about an error that was planted to test the rater.
_UNRATED = ("none", "nan", "null", "na", "n/a", "#n/a", "-")


def is_mqm_header(names: Iterable[str]) -> bool:
    return any(header <= {*names} for header in _HEADERS)


def read_mqm(rows: Iterable[Row]) -> SegmentTable:
    """A segment's score is minus the weights of its errors, as in Freitag et al. (2021)."""
    by_rater = defaultdict[tuple[str, str, str], float](float)
    texts, documents = defaultdict[str, dict[str, str]](dict), dict[str, str]()
    for row in rows:
        if row.cells.get("severity", "").lower() == _ATTENTION_CHECK:
            continue
        system = row.cells["system"]
        segment = row.cells.get("seg_id", row.cells.get("docsegid", ""))
        if "target" in row.cells:
            # Some files count the segments of each document from 1.
            segment = f"{segment} {row.cells.get('doc', '')}".rstrip()
            texts[system][segment] = re.sub("</?v>", "", row.cells["target"])
        if document := row.cells.get("doc"):
            documents[segment] = document
        place = system, segment, row.cells.get("rater", row.place)
        if "severity" in row.cells:
            by_rater[place] -= _weight(row)
        elif (mean := score_in(row, "mqm_avg_score")) is not None:
            by_rater[place] = mean
    given = ItemMeans()
    for (system, segment, _), score in by_rater.items():
        given.add(system, segment, score)
    return SegmentTable(given.means(), texts=dict(texts), documents=documents)


def score_in(row: Row, column: str) -> float | None:
    """Returns None for an empty cell, and for the words that programs write in place of one."""
    return None if row.cells[column].lower() in _UNRATED else row.number(column)


def _weight(row: Row) -> float:
    category, severity = row.cells["category"].lower(), row.cells["severity"].lower()
    if severity not in _SEVERITIES:
        raise InputError(f"{row.place}: {severity[:40]!r} is none of {', '.join(_SEVERITIES)}.")
    if category.startswith("non-translation"):
        return 25
    return (
        0.1 if (category, severity) == ("fluency/punctuation", "minor") else _SEVERITIES[severity]
    )
