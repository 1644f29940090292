"""The score tables as text, Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from paratune.corpus.lines import printable
from paratune.corpus.tables.sheets import inert
from paratune.evaluation.report.agreement import agreement_tables
from paratune.evaluation.report.layout import (
    RANKS,
    Cell,
    Grid,
    Heading,
    Table,
    choice_rows,
    length_rows,
    method_notes,
    tables,
)
from paratune.evaluation.report.summary import summary
from paratune.evaluation.scores import SIGNIFICANCE, Scale, Scores

FormatName = Literal["text", "markdown", "latex", "csv"]
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"},
}


def render_text(scores: Scores) -> str:
    blocks = [_text_table(table, compact=bool(scores.dev_scores)) for table in tables(scores)]
    if notes := _notes(scores):
        blocks.append("\n".join(map(printable, notes)))
    if rows := length_rows(scores):
        blocks.append(aligned(rows))
    blocks += map(aligned, agreement_tables(scores))
    if sentences := summary(scores):
        blocks.append("\n".join(map(printable, sentences)))
    if choices := choice_rows(scores):
        blocks.append("Chosen from the dev set alone:\n" + aligned([["", *row] for row in choices]))
    return "\n\n".join(blocks)


def render_markdown(scores: Scores) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))

    def marked(text: str, cell: Cell) -> str:
        return (f"**{text}**" if cell.best else text) + "\\*" * cell.significant

    def drawn(grid: Grid) -> str:
        rows = [grid[0], ["---", *["---:"] * (len(grid[0]) - 1)], *grid[1:]]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    blocks = []
    for table in tables(scores):
        blocks.append(drawn(_grid(table, escaped, marked)))
        # A signature may hold a user's file name, and a backtick would end the code span.
        blocks += ["`" + printable(each).replace("`", "'") + "`" for _, each in table.signatures]
        blocks += map(escaped, _hints(table))
    blocks += map(escaped, _notes(scores))
    blocks += (drawn([[*map(escaped, row)] for row in grid]) for grid in agreement_tables(scores))
    return "\n\n".join([*blocks, *map(escaped, summary(scores))])


def render_latex(scores: Scores) -> str:
    def escaped(text: str) -> str:
        # LaTeX would join two hyphens into a dash.
        return re.sub("-(?=-)", "-{}", printable(text).translate(str.maketrans(_LATEX)))

    def marked(text: str, cell: Cell) -> str:
        return (rf"\textbf{{{text}}}" if cell.best else text) + r"\rlap{$^*$}" * cell.significant

    def drawn(grid: Grid, rules: Sequence[bool] = ()) -> list[str]:
        header, *body = (" & ".join(row) + r" \\" for row in grid)
        lines = [rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}", r"\toprule", header]
        for row, has_rule in zip_longest(body, [True, *rules[1:]]):
            lines += [r"\midrule", row] if has_rule else [row]
        return [*lines, r"\bottomrule", r"\end{tabular}"]

    blocks = []
    for table in tables(scores):
        grid = _grid(table, escaped, marked, "--")
        for place, each in enumerate(table.columns, 1):
            if count := each.heading.segments:  # On one line, the domains would overflow the page.
                name = escaped(_label(each.heading._replace(segments="")))
                grid[0][place] = rf"\shortstack[r]{{{name}\\\tiny {count}}}"
        notes = (f"% {printable(note)}" for note in _below(table))
        blocks.append([*drawn(grid, [*map(table.starts_cluster, table.systems)]), *notes])
    blocks += (drawn([[*map(escaped, row)] for row in grid]) for grid in agreement_tables(scores))
    body = "\n\n".join(map("\n".join, blocks))
    notes = (f"% {printable(note)}" for note in _notes(scores))
    return "\n".join([r"% needs \usepackage{booktabs}", body, *notes])


def render_csv(scores: Scores) -> str:
    """Writes a row for each score, without rounding."""
    of_score = "system", "reference", "subset", "metric", "score", "length_ratio", "signature"
    of_comparison = "baseline", "delta", "ngram_part", "length_part", "p_value"
    ranks = "segments", "best_rank", "worst_rank", "cluster"
    rows: list[Sequence[object]] = [("set", *of_score, "low", "high", *of_comparison, *ranks)]
    for table in tables(scores):
        for system in table.systems:
            rows += [
                (
                    each.heading.test_set,
                    *(getattr(cell.score, name) for name in of_score),
                    *(cell.score.interval or (None, None)),
                    *(getattr(cell.comparison, name, None) for name in of_comparison),
                    *(cell.score.segments, *(cell.score.rank or (None, None)), cell.score.cluster),
                )
                for each in table.columns
                if (cell := each.cells.get(system))
            ]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        [inert(printable(cell)) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().removesuffix("\n")


class Format(NamedTuple):
    suffix: str
    render: Callable[[Scores], str]


FORMATS: dict[FormatName, Format] = {
    "text": Format("txt", render_text),
    "markdown": Format("md", render_markdown),
    "latex": Format("tex", render_latex),
    "csv": Format("csv", render_csv),
}


def aligned(grid: Sequence[Sequence[str]]) -> str:
    grid = [[printable(cell) for cell in row] for row in grid]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = ("  ".join(c.ljust(w) for c, w in zip(row, widths, strict=True)) for row in grid)
    return "\n".join(line.rstrip() for line in lines)


def _notes(scores: Scores) -> list[str]:
    stars = [
        f"* differs from {first.baseline} at p < {SIGNIFICANCE} (paired randomisation)"
        for first in scores.comparisons[:1]
    ]
    # A table is often handed on without the terminal's messages, so it carries the warnings too.
    warnings = [f"Warning: {text}" for text in scores.warnings]
    warnings += dict.fromkeys(f"Warning, on the dev set: {c.message}" for c in scores.dev_cautions)
    ranks = [RANKS] * any(table.has_ranks for table in tables(scores))
    return [*stars, *ranks, *method_notes(scores), *warnings]


def _hints(table: Table) -> list[str]:
    hints = [] if table.scale.higher_is_better else ["Lower is better."]
    if table.has_ranks and len(table.columns) > 1:
        name = _label(table.key.heading._replace(segments=""))
        which = "plain means and ranks" if "plain mean" in _last_columns(table) else "ranks"
        hints.append(f"The {which} are those of the column '{name}'.")
    return hints


def _below(table: Table) -> list[str]:
    return [*(signature for _, signature in table.signatures), *_hints(table)]


def _label(heading: Heading) -> str:
    name = " ".join(part for part in heading[:3] if part not in ("", "all"))
    return f"{name or 'all'} ({heading.segments})" if heading.segments else name or "all"


def _last_columns(table: Table, dash: str = "-") -> dict[str, list[str]]:
    """They describe the column by which the table is sorted."""
    key, found = table.key, {}
    if any(means := [*map(key.plain_mean, table.systems)]):
        found["plain mean"] = means
    if table.has_ranks:
        found["rank"] = [key.rank(name, dash) for name in table.systems]
        found["cluster"] = [*map(key.cluster, table.systems)]
    return found


def _with_ranks(table: Table, grid: Grid, dash: str = "-") -> Grid:
    """The grid has one or more rows of headings, and then a row for each system."""
    blank = [""] * (len(grid) - len(table.systems) - 1)
    for title, cells in _last_columns(table, dash).items():
        column = [*blank, title, *(cell or "-" for cell in cells)]
        grid = [[*row, cell] for row, cell in zip(grid, column, strict=True)]
    return grid


def _grid(
    table: Table, escaped: Callable[[str], str], marked: Callable[[str, Cell], str], dash: str = "-"
) -> Grid:
    header, show = (
        [table.scale.title, *(_label(each.heading) for each in table.columns)],
        table.scale.show,
    )
    body = [
        [escaped(name), *(marked(show(c.score.score), c) if c else "-" for c in table.row(name))]
        for name in table.systems
    ]
    return _with_ranks(table, [list(map(escaped, header)), *body], dash)


def _text_table(table: Table, compact: bool) -> str:
    corner = Heading("", "", table.scale.title, "")
    header = map(list, zip(corner, *(each.heading for each in table.columns), strict=True))
    body = [
        [name, *(_cell_text(cell, table.scale, compact) for cell in table.row(name))]
        for name in table.systems
    ]
    grid = aligned(_with_ranks(table, [labels for labels in header if any(labels)] + body))
    return "\n".join([grid, *map(printable, _below(table))])


def _cell_text(cell: Cell | None, scale: Scale, compact: bool) -> str:
    if cell is None:
        return "-"
    text = scale.show(cell.score.score)
    if cell.score.interval and not compact:
        text += f" ±{scale.show((cell.score.interval[1] - cell.score.interval[0]) / 2)}"
    if cell.comparison and not compact:
        text += f" ({scale.show(cell.comparison.delta, '+')}, p={cell.comparison.p_value:.4f})"
    return text + ("*" if cell.significant else "")
