"""Lays scores out with a row for each system, and a column for each reference and subset."""

from collections.abc import Sequence
from dataclasses import dataclass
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

SIGNIFICANCE = 0.05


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
        return self.comparison is not None and is_significant(self.comparison)


@dataclass(frozen=True)
class Table:
    scale: Scale
    headings: list[Heading]
    rows: dict[str, list[Cell | None]]
    signatures: list[str]

    @property
    def notes(self) -> list[str]:
        return [] if self.scale.higher_is_better else ["Lower is better."]


def is_significant(comparison: Comparison) -> bool:
    return comparison.p_value < SIGNIFICANCE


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
            is_best = score.score == best[score.column].score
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
    if scores.resampled_by == "document":
        notes.append("Intervals and tests resample whole documents.")
    return notes


def comparable_columns(scores: list[Score]) -> list[list[Column]]:
    """Groups the references that one metric has scored on the same segments."""
    whole = {(score.metric, score.segments) for score in scores if score.subset == WHOLE_SET}
    groups: dict[tuple[str, str], dict[Column, None]] = {}
    for score in (score for score in scores if score.reference):
        subset = WHOLE_SET if (score.metric, score.segments) in whole else score.subset
        groups.setdefault((score.metric, subset), {})[score.column] = None
    return [list(group) for group in groups.values() if len(group) > 1]
