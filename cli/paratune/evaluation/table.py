"""Scores laid out as the paper's Table 2: a row per system, a column per reference and subset."""

from dataclasses import dataclass
from typing import NamedTuple

from paratune.corpus.segments import WHOLE_SET
from paratune.evaluation.scores import Column, Comparison, Score, Scores, best_by_column

SIGNIFICANCE = 0.05
METRIC_NAMES = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}


class Heading(NamedTuple):
    test_set: str  # "dev" or "test" where both are shown
    reference: str
    subset: str


@dataclass(frozen=True)
class Cell:
    score: Score
    comparison: Comparison | None
    best: bool

    @property
    def significant(self) -> bool:
        return self.comparison is not None and self.comparison.p_value < SIGNIFICANCE


@dataclass(frozen=True)
class Table:
    metric: str
    headings: list[Heading]
    rows: dict[str, list[Cell | None]]
    signatures: list[str]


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
        best = best_by_column(group)
        for score in (score for score in group if score.metric == metric):
            heading = Heading(test_set, score.reference, _subset_label(score.column, group))
            comparison = (
                None if test_set == "dev" else comparisons.get((score.system, score.column))
            )
            is_best = score.score == best[score.column].score
            cells.setdefault(heading, {})[score.system] = Cell(score, comparison, is_best)
    systems = dict.fromkeys(score.system for score in scores.scores)
    return Table(
        METRIC_NAMES[metric],
        list(cells),
        {system: [column.get(system) for column in cells.values()] for system in systems},
        list(dict.fromkeys(c.score.signature for each in cells.values() for c in each.values())),
    )


def _subset_label(column: Column, group: list[Score]) -> str:
    has_parts = any(s.reference == column.reference and s.subset != WHOLE_SET for s in group)
    return "joint" if column.subset == WHOLE_SET and has_parts else column.subset


def choice_rows(scores: Scores) -> list[tuple[str, str]]:
    """Each way of scoring the dev set, and the system that it would choose."""
    rows = []
    for best in scores.choices():
        subset = _subset_label(best.column, scores.dev_scores)
        rows.append((f"{METRIC_NAMES[best.metric]} on {best.reference}, {subset}", best.system))
    return rows


def render_text(scores: Scores) -> str:
    blocks = [_text_table(table, compact=bool(scores.dev_scores)) for table in tables(scores)]
    if scores.comparisons:
        baseline = _printable(scores.comparisons[0].baseline)
        blocks.append(f"* differs from {baseline} at p < {SIGNIFICANCE} (paired randomisation)")
    if rows := choice_rows(scores):
        blocks.append("Chosen from the dev set alone:\n" + _aligned([["", *row] for row in rows]))
    return "\n\n".join(blocks)


def _text_table(table: Table, compact: bool) -> str:
    header = [list(labels) for labels in zip(("", "", table.metric), *table.headings, strict=True)]
    body = [[name, *(_cell_text(c, compact) for c in row)] for name, row in table.rows.items()]
    grid = _aligned([labels for labels in header if any(labels)] + body)
    return "\n".join([grid, *table.signatures])


def _cell_text(cell: Cell | None, compact: bool) -> str:
    if cell is None:
        return "-"
    text = f"{cell.score.score:.2f}"
    if cell.score.interval and not compact:
        text += f" ±{(cell.score.interval[1] - cell.score.interval[0]) / 2:.2f}"
    if cell.comparison and not compact:
        text += f" ({cell.comparison.delta:+.2f}, p={cell.comparison.p_value:.4f})"
    return text + ("*" if cell.significant else "")


def _aligned(grid: list[list[str]]) -> str:
    grid = [[_printable(cell) for cell in row] for row in grid]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = ("  ".join(c.ljust(w) for c, w in zip(row, widths, strict=True)) for row in grid)
    return "\n".join(line.rstrip() for line in lines)


def _printable(text: str) -> str:
    """A name must not carry escape codes into the terminal."""
    return "".join(c if c.isprintable() else "\ufffd" for c in text)
