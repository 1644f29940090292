"""Lays scores out with a row for each system, and a column for each reference and subset."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, inf
from typing import NamedTuple

from paratune.corpus.segments import WHOLE_SET
from paratune.evaluation.scores import (
    DOMAIN_MEAN,
    RATINGS,
    Column,
    Comparison,
    Scale,
    Score,
    Scores,
)

ADJUSTED = (
    "The means are adjusted for which segments, and which raters, each system got. A plain mean, "
    "which WMT publishes, favours a system that had easier segments or kinder raters."
)
_NO_INTERVAL = (
    "An interval needs five or more documents or segments, none of which dwarfs the rest."
)
_THINLY_RATED = "A system cannot lead a domain if another has over three times its ratings there."
BY_DOCUMENT = "Intervals and tests resample whole documents."
CORRECTED = "The p-values are corrected for the number of tests in their table."
RANKS = (
    "A rank is the range that the tests leave open, and each system clearly beats all those of "
    "later clusters. Sharing a rank or a cluster does not show that systems are equal."
)
_MOST_COLUMNS = 6  # A page splits a wider table.
Grid = list[list[str]]  # The first row is the header.


class Heading(NamedTuple):
    test_set: str  # This is "dev" or "test" where both are shown, and otherwise empty.
    reference: str
    subset: str
    segments: str  # The count is given where domains make it differ between columns.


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

    def rank(self, system: str, dash: str = "-") -> str:
        ends = self.cells[system].score.rank if system in self.cells else None
        return dash.join(map(str, dict.fromkeys(ends or ())))

    def plain_mean(self, system: str) -> str:
        mean = self.cells[system].score.unadjusted if system in self.cells else None
        return "" if mean is None else self.scale.show(mean)

    def cluster(self, system: str) -> str:
        return str(self.cells[system].score.cluster or "") if system in self.cells else ""


class Table(NamedTuple):
    columns: list[TableColumn]
    systems: list[str]
    is_sorted: bool  # Stages stay in the order in which they were built.

    @classmethod
    def of(cls, columns: list[TableColumn], scores: Scores) -> "Table":
        table = cls(columns, systems := given_order(scores), not stages_before(scores))
        if table.is_sorted:
            systems.sort(key=table.key.merit, reverse=True)
        return table

    @property
    def key(self) -> TableColumn:
        """The first column of the test set gives the rows their order, ranks and clusters."""
        return min(self.columns, key=lambda each: each.heading.test_set == "dev")

    @property
    def has_ranks(self) -> bool:
        return sum(cell.score.rank is not None for cell in self.key.cells.values()) > 1

    def starts_cluster(self, system: str) -> bool:
        row, cluster = self.systems.index(system), self.key.cluster
        return self.is_sorted and row > 0 and cluster(system) != cluster(self.systems[row - 1])

    @property
    def scale(self) -> Scale:
        return self.columns[0].scale

    @property
    def is_named_once(self) -> bool:
        """Tells whether the metric's name goes in the corner, since the columns have others."""
        has_names = len(self.columns) > 1 or bool(self.columns[0].heading.reference)
        return has_names and len({each.column.metric for each in self.columns}) == 1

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
    columns, has_domains = [], any(is_by_domain(scores, score.column) for score in scores.scores)
    for test_set, group in groups.items():
        tests = {} if test_set == "dev" else comparisons
        for column, ranked in scores.rankings(group).items():
            best = next((s.score for s in ranked if s.ranked), None)
            cells = {
                s.system: Cell(s, tests.get((s.system, column)), s.ranked and s.score == best)
                for s in ranked
            }
            count = _segments(ranked) if has_domains and column.subset != DOMAIN_MEAN else ""
            heading = Heading(
                test_set, column.reference, _subset_label(column, group, scores), count
            )
            columns.append(TableColumn(column, heading, scores.scale(column.metric), cells))
    return [
        Table.of([each for each in columns if each.column.metric == metric], scores)
        for metric in dict.fromkeys(score.metric for score in scores.scores)
    ]


def panels(scores: Scores) -> Iterator[Table]:
    """Regroups the tables for a page.

    The test set comes before the dev set. Metrics that have one column each share a panel.
    """
    groups: dict[tuple[bool, str], list[TableColumn]] = {}
    for table in tables(scores):
        test_sets = [each.heading.test_set for each in table.columns]
        for each, test_set in zip(table.columns, test_sets, strict=True):
            key = test_set == "dev", "" if test_sets.count(test_set) == 1 else each.column.metric
            groups.setdefault(key, []).append(each)
    for _, columns in sorted(groups.items(), key=lambda item: item[0][0]):
        size = ceil(len(columns) / ceil(len(columns) / _MOST_COLUMNS))
        for part in (columns[start : start + size] for start in range(0, len(columns), size)):
            yield Table.of(part, scores)


def given_order(scores: Scores) -> list[str]:
    """The fullest column has the systems as the user gave them."""
    sizes = Counter(score.column for score in scores.scores)
    return list(
        dict.fromkeys(s.system for s in sorted(scores.scores, key=lambda s: -sizes[s.column]))
    )


def stages_before(scores: Scores) -> dict[str, str]:
    """Returns the system that each stage is built on. Papers write such a stage as `+ name`."""
    pairs = pairwise(given_order(scores))
    return {name: before for before, name in pairs if scores.stages or name.startswith("+")}


def is_by_domain(scores: Scores, column: Column) -> bool:
    return column.subset != scores.whole and column.subset in (DOMAIN_MEAN, *scores.domains)


def _subset_label(column: Column, group: list[Score], scores: Scores) -> str:
    parts = {s.subset for s in group if s.reference == column.reference}
    has_languages = parts - {WHOLE_SET, DOMAIN_MEAN, *scores.domains}
    return "joint" if column.subset == WHOLE_SET and has_languages else column.subset


def _segments(found: list[Score], kind: str = "") -> str:
    sizes = [score.segments for score in found]
    count = " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))
    return f"{count} {kind}segment{'s' * (max(sizes) > 1)}"


def choice_rows(scores: Scores) -> list[tuple[str, str]]:
    """Returns each way of scoring the dev set, and the system that it would choose."""
    rows = []
    for best in scores.choices():
        subset = _subset_label(best.column, scores.dev_scores, scores)
        whole = best.column._replace(subset=WHOLE_SET)
        rows.append((f"{measure_label(whole, scores.scale(best.metric))}, {subset}", best.system))
    return rows


def length_rows(scores: Scores) -> Grid:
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
        if c.length_part is not None and not is_by_domain(scores, c.column)
    ]
    return rows and [["system", "reference", "BLEU", "n-grams", "length", "length ratio"], *rows]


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
    if rated := [s for s in scores.scores if (s.metric, s.subset) == (RATINGS, scores.whole)]:
        subject = "Every score" if scores.rated_only else "Each mean rating"
        notes.append(f"{subject} is over {_segments(rated, 'rated ')}.")
    if any(score.unadjusted is not None for score in scores.scores):
        notes.append(ADJUSTED)
    if any(score.rank and not score.ranked for score in scores.scores):
        notes.append(_THINLY_RATED)
    if len({score.interval is None for score in scores.scores}) > 1:
        notes.append(_NO_INTERVAL)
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
