"""Lays scores out with a row for each system, and a column for each reference and subset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, inf
from typing import NamedTuple

from paratune.corpus.segments import WHOLE_SET
from paratune.evaluation.scores import (
    RATINGS,
    Column,
    Comparison,
    Correlation,
    Scale,
    Score,
    Scores,
)

ADJUSTED = "The means are adjusted for which segments, and which raters, each system got."
BY_DOCUMENT = "Intervals and tests resample whole documents."
CORRECTED = "The p-values are corrected for the number of tests in their table."
_MOST_COLUMNS = 6  # A page splits a wider table.


class Heading(NamedTuple):
    test_set: str  # This is "dev" or "test" where both are shown, and otherwise empty.
    reference: str
    subset: str


@dataclass(frozen=True)
class Cell:
    score: Score
    comparison: Comparison | None
    best: bool

    @property
    def significant(self) -> bool:
        return self.comparison is not None and self.comparison.is_significant


class TableColumn(NamedTuple):
    column: Column
    heading: Heading
    scale: Scale
    cells: dict[str, Cell]  # By system. A system that people have not rated has no cell.

    def merit(self, system: str) -> float:
        cell = self.cells.get(system)
        return self.scale.gain(cell.score.score) if cell and cell.score.ranked else -inf


class Table(NamedTuple):
    columns: list[TableColumn]
    systems: list[str]

    @property
    def scale(self) -> Scale:
        return self.columns[0].scale

    @property
    def has_one_metric(self) -> bool:
        return len({each.column.metric for each in self.columns}) == 1

    @property
    def signatures(self) -> list[tuple[str, str]]:
        """Each comes with its metric's title."""
        cells = ((each.scale, cell) for each in self.columns for cell in each.cells.values())
        return list(dict.fromkeys((scale.title, cell.score.signature) for scale, cell in cells))

    def row(self, system: str) -> list[Cell | None]:
        return [each.cells.get(system) for each in self.columns]


def tables(scores: Scores) -> list[Table]:
    """Makes a table for each metric, with the dev set's columns first."""
    comparisons = {(c.system, c.column): c for c in scores.comparisons}
    groups = {"dev": scores.dev_scores, "test" if scores.dev_scores else "": scores.scores}
    columns = []
    for test_set, group in groups.items():
        tests = {} if test_set == "dev" else comparisons
        for column, ranked in scores.rankings(group).items():
            cells = {
                s.system: Cell(
                    s, tests.get((s.system, column)), s.ranked and s.score == ranked[0].score
                )
                for s in ranked
            }
            heading = Heading(test_set, column.reference, _subset_label(column, group))
            columns.append(TableColumn(column, heading, scores.scale(column.metric), cells))
    systems = list(dict.fromkeys(score.system for score in scores.scores))
    return [
        Table([each for each in columns if each.column.metric == metric], systems)
        for metric in dict.fromkeys(score.metric for score in scores.scores)
    ]


def panels(scores: Scores) -> Iterator[Table]:
    """Regroups the tables for a page, and sorts the systems of each by its first column.

    The test set comes before the dev set. Metrics that have one column each share a panel.
    """
    groups: dict[tuple[bool, str], list[TableColumn]] = {}
    for table in (found := tables(scores)):
        test_sets = [each.heading.test_set for each in table.columns]
        for each, test_set in zip(table.columns, test_sets, strict=True):
            key = test_set == "dev", "" if test_sets.count(test_set) == 1 else each.column.metric
            groups.setdefault(key, []).append(each)
    for _, columns in sorted(groups.items(), key=lambda item: item[0][0]):
        size = ceil(len(columns) / ceil(len(columns) / _MOST_COLUMNS))
        for part in (columns[start : start + size] for start in range(0, len(columns), size)):
            yield Table(part, sorted(found[0].systems, key=part[0].merit, reverse=True))


def _subset_label(column: Column, group: list[Score]) -> str:
    has_parts = any(s.reference == column.reference and s.subset != WHOLE_SET for s in group)
    return "joint" if column.subset == WHOLE_SET and has_parts else column.subset


def choice_rows(scores: Scores) -> list[tuple[str, str]]:
    """Returns each way of scoring the dev set, and the system that it would choose."""
    rows = []
    for best in scores.choices():
        subset = _subset_label(best.column, scores.dev_scores)
        whole = best.column._replace(subset=WHOLE_SET)
        rows.append((f"{measure_label(whole, scores.scale(best.metric))}, {subset}", best.system))
    return rows


def length_rows(scores: Scores) -> list[list[str]]:
    """Returns a header, and then each difference in BLEU with its two parts."""
    ratios = {(score.system, score.column): score.length_ratio for score in scores.scores}
    rows = [
        [
            c.system,
            column_label(c.column),
            *(f"{value:+z.2f}" for value in (c.delta, c.ngram_part, c.length_part)),
            f"{ratios[c.system, c.column]:.3f}",
        ]
        for c in scores.comparisons
        if c.length_part is not None
    ]
    return rows and [["system", "reference", "BLEU", "n-grams", "length", "length ratio"], *rows]


def agreement_tables(scores: Scores) -> list[list[list[str]]]:
    """Returns the rows of agreement with people, by system and by segment, each under a header."""

    def row(found: Correlation) -> list[str]:
        return [
            measure_label(found.column, scores.scale(found.metric)),
            *("-" if value is None else f"{value:.3f}" for value in (found.pearson, found.kendall)),
            "-" if found.accuracy is None else f"{found.accuracy:.1%}",
            f"{found.segments or found.systems:,}",
        ]

    levels = {"system": scores.correlations, "segment": scores.segment_correlations}
    return [
        [
            [f"agreement with people, by {unit}", "Pearson", "Kendall", "pairs right", f"{unit}s"],
            *map(row, correlations),
        ]
        for unit, correlations in levels.items()
        if correlations
    ]


def column_label(column: Column) -> str:
    subset = "" if column.subset == WHOLE_SET else f" ({column.subset})"
    return column.reference + subset


def measure_label(column: Column, scale: Scale) -> str:
    return scale.title + " on " * bool(column.reference) + column_label(column)


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def method_notes(scores: Scores) -> list[str]:
    """Says how the figures came about, where that is not the usual way."""
    notes = []
    if rated := {s.segments for s in scores.scores if (s.metric, s.subset) == (RATINGS, WHOLE_SET)}:
        count = " to ".join(f"{size:,}" for size in sorted({min(rated), max(rated)}))
        subject = "Every score" if scores.rated_only else "Each mean rating"
        notes.append(f"{subject} is over {count} rated segments.")
    if any(score.unadjusted is not None for score in scores.scores):
        notes.append(ADJUSTED)
    if scores.resampled_by == "document":
        notes.append(BY_DOCUMENT)
    if any(each.p_value > (each.uncorrected_p_value or 1) for each in scores.comparisons):
        notes.append(CORRECTED)
    return notes


def comparable_columns(scores: list[Score]) -> list[list[Column]]:
    """Groups the references that one metric has scored on the same segments."""
    whole = {(score.metric, score.segments) for score in scores if score.subset == WHOLE_SET}
    groups: dict[tuple[str, str], dict[Column, None]] = {}
    for score in (score for score in scores if score.reference):
        subset = WHOLE_SET if (score.metric, score.segments) in whole else score.subset
        groups.setdefault((score.metric, subset), {})[score.column] = None
    return [list(group) for group in groups.values() if len(group) > 1]
