"""Reads MQM files: either a row for each error that a rater marked, or each segment's mean."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from paratune.corpus.tables.sheets import Row
from paratune.errors import InputError
from paratune.evaluation.ratings.segment_table import ItemMeans, SegmentTable
from paratune.evaluation.ratings.system_names import Spellings, folded

_HEADERS = (
    {"system", "seg_id", "rater", "category", "severity"},
    {"system", "docsegid", "doc", "rater", "target", "category", "severity"},  # WMT's since 2023.
    {"system", "seg_id", "mqm_avg_score"},
)
_SEVERITIES = {"critical": 5, "major": 5, "minor": 1, "neutral": 0, "no-error": 0, "no error": 0}
_ATTENTION_CHECK = "hotw-test"  # Such a row is about an error that was planted to test the rater.
UNRATED = ("none", "nan", "null", "na", "n/a", "#n/a", "-")


def is_mqm_header(names: Iterable[str]) -> bool:
    return any(header <= {*names} for header in _HEADERS)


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
        if "severity" in row.cells:
            by_rater[system, segment, rater] -= _weight(row)
            table.higher_is_better = True
        elif (mean := score_in(row, "mqm_avg_score")) is not None:
            given.add(system, segment, mean, rater)
    for (system, segment, rater), score in by_rater.items():
        given.add(system, segment, score, rater)
    _record_texts(table, targets)
    table.scores, table.raters = given.means(), given.by_rater()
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


def score_in(row: Row, column: str) -> float | None:
    """Returns None for an empty cell, and for the words that programs write in place of one."""
    return None if row.cells[column].lower() in UNRATED else row.number(column)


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
