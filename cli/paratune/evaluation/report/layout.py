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


@dataclass(frozen=True)
class Table:
    scale: Scale
    headings: list[Heading]
    rows: dict[str, list[Cell | None]]
    signatures: list[str]

    @property
    def notes(self) -> list[str]:
        return [] if self.scale.higher_is_better else ["Lower is better."]


def tables(scores: Scores) -> list[Table]:
    return [_table(scores, metric) for metric in dict.fromkeys(s.metric for s in scores.scores)]


def _table(scores: Scores, metric: str) -> Table:
    comparisons = {(c.system, c.column): c for c in scores.comparisons}
    cells: dict[Heading, dict[str, Cell]] = {}
    groups = (
        {"dev": scores.dev_scores, "test": scores.scores}
        if scores.dev_scores
        else {"": scores.scores}
    )
    for test_set, group in groups.items():
        best = scores.best_by_column(group)
        for score in (score for score in group if score.metric == metric):
            heading = Heading(test_set, score.reference, _subset_label(score.column, group))
            comparison = (
                None if test_set == "dev" else comparisons.get((score.system, score.column))
            )
            is_best = score.ranked and score.score == best[score.column].score
            cells.setdefault(heading, {})[score.system] = Cell(score, comparison, is_best)
    systems = dict.fromkeys(score.system for score in scores.scores)
    return Table(
        scores.scale(metric),
        list(cells),
        {system: [column.get(system) for column in cells.values()] for system in systems},
        list(dict.fromkeys(c.score.signature for each in cells.values() for c in each.values())),
    )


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


_MOST_COLUMNS = 6


class PanelColumn(NamedTuple):
    column: Column
    heading: Heading
    scale: Scale
    cells: dict[str, Cell]  # By system. A system that people have not rated has no cell.

    def merit(self, system: str) -> float:
        cell = self.cells.get(system)
        return self.scale.gain(cell.score.score) if cell and cell.score.ranked else -inf


@dataclass(frozen=True)
class Panel:
    columns: Sequence[PanelColumn]
    systems: list[str]  # They are sorted by the first column, from the best down.

    @property
    def test_set(self) -> str:
        return self.columns[0].heading.test_set

    @property
    def scale(self) -> Scale | None:
        """This is None if the columns are of several metrics."""
        first = self.columns[0]
        is_one = all(each.column.metric == first.column.metric for each in self.columns)
        return first.scale if is_one else None

    @property
    def signatures(self) -> list[tuple[str, str]]:
        cells = ((each.scale, cell) for each in self.columns for cell in each.cells.values())
        return list(dict.fromkeys((scale.title, cell.score.signature) for scale, cell in cells))


def panels(tables: Sequence[Table]) -> list[Panel]:
    """The test set comes before the dev set. Metrics that have one column each share a panel."""
    groups: dict[tuple[bool, str], list[PanelColumn]] = {}
    for table in tables:
        own = list(_columns(table))
        for each in own:
            is_alone = sum(other.heading.test_set == each.heading.test_set for other in own) == 1
            key = each.heading.test_set == "dev", "" if is_alone else each.column.metric
            groups.setdefault(key, []).append(each)
    systems = list(dict.fromkeys(system for table in tables for system in table.rows))
    return [
        Panel(part, sorted(systems, key=part[0].merit, reverse=True))
        for _, columns in sorted(groups.items(), key=lambda item: item[0][0])
        for part in _even_parts(columns)
    ]


def _columns(table: Table) -> Iterator[PanelColumn]:
    for number, heading in enumerate(table.headings):
        if cells := {name: cell for name, row in table.rows.items() if (cell := row[number])}:
            yield PanelColumn(next(iter(cells.values())).score.column, heading, table.scale, cells)


def _even_parts(columns: list[PanelColumn]) -> Iterator[list[PanelColumn]]:
    size = ceil(len(columns) / ceil(len(columns) / _MOST_COLUMNS))
    return (columns[start : start + size] for start in range(0, len(columns), size))
