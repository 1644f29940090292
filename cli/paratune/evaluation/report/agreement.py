"""Sorts the metrics by how well they agree with people, and lays that out as tables."""

from paratune.evaluation.report.layout import Grid, is_by_domain, measure_label
from paratune.evaluation.scores import (
    DOMAIN_MEAN,
    Column,
    Correlation,
    Level,
    MetricComparison,
    Scores,
)

_ACCURACIES: dict[Level, str] = {
    "system": "soft pairwise accuracy",
    "segment": "tie-calibrated accuracy",
}


def by_merit(scores: Scores, level: Level, subset: str) -> list[Correlation]:
    """Returns the metrics' agreement on one subset, from the best down."""

    def merit(each: Correlation) -> float:
        return each.wmt_accuracy.value if each.wmt_accuracy else each.accuracy or 0

    own = (each for each in _correlations(scores, level) if each.subset == subset)
    return sorted(own, key=merit, reverse=True)


def against_best(scores: Scores, level: Level, best: Column) -> dict[Column, MetricComparison]:
    tests = (each for each in scores.metric_comparisons if each.level == level)
    return {each.columns[1]: each for each in tests if each.columns[0] == best}


def misleading(scores: Scores) -> list[Column]:
    """Returns the columns that order the systems worse than guessing would."""

    def is_worse(each: Correlation) -> bool:
        if each.soft_accuracy:
            return each.soft_accuracy.value < each.soft_accuracy.guessing
        return each.accuracy is not None and each.accuracy < 0.5

    found = [each.column for each in scores.correlations if is_worse(each)]
    return found + [
        each._replace(subset=DOMAIN_MEAN) for each in found if each.subset == scores.whole
    ]


def agreement_tables(scores: Scores, by_domain: bool = False) -> list[Grid]:
    """Makes a table by system and one by segment, either of the domains or of all else."""
    tables = []
    for level, accuracy in _ACCURACIES.items():
        columns = (each.column for each in _correlations(scores, level))
        subsets = dict.fromkeys(c.subset for c in columns if is_by_domain(scores, c) == by_domain)
        if rows := [row for subset in subsets for row in _rows(scores, level, subset)]:
            wmt = [accuracy, "95% interval", "guessing", "against the best"]
            plain = ["Pearson", "Kendall", "pairs right", f"{level}s"]
            filled = [
                cells
                for cells in zip(
                    [f"agreement with people, by {level}", *wmt, *plain], *rows, strict=True
                )
                if any(cells[1:])
            ]
            tables.append([list(row) for row in zip(*filled, strict=True)])
    return tables


def _correlations(scores: Scores, level: Level) -> list[Correlation]:
    return scores.correlations if level == "system" else scores.segment_correlations


def _rows(scores: Scores, level: Level, subset: str) -> Grid:
    found, rows = by_merit(scores, level, subset), []
    tests = against_best(scores, level, found[0].column)
    for each in found:
        own, test = each.wmt_accuracy, tests.get(each.column)
        rows.append(
            [
                measure_label(each.column, scores.scale(each.metric)),
                f"{own.value:.1%}" if own else "",
                "{:.1%} to {:.1%}".format(*own.interval) if own and own.interval else "",
                f"{own.guessing:.1%}" if own else "",
                f"p={max(test.p_value, 1e-4):.4f}{'*' * test.is_significant}" if test else "",
                *(
                    "-" if value is None else f"{value:.3f}"
                    for value in (each.pearson, each.kendall)
                ),
                "-" if each.accuracy is None else f"{each.accuracy:.1%}",
                f"{each.segments or each.systems:,}",
            ]
        )
    return rows
