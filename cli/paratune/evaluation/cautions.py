"""Finds the scores that are computed correctly, but would mislead a reader."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from paratune.evaluation.compared import Compared
from paratune.evaluation.measures import Measure
from paratune.evaluation.report.layout import column_label, listed
from paratune.evaluation.scores import RATINGS, Column, Comparison, Scores, length_explains
from paratune.metrics.table import METRICS
from paratune.warning import ScoreWarning

_OPPOSED = -0.3  # A correlation below this is more likely a wrong sign than a weak metric.


def flattered(
    compared: Compared, measures: Sequence[Measure], files: Mapping[str, str]
) -> Iterator[ScoreWarning]:
    """Names the outputs that a judge has helped to choose. `files` has each table's file name."""
    size = len(compared.origins)
    judges = {each.column.metric: each for each in measures if each.column.metric != RATINGS}
    for system, details in compared.details.items():
        if seen := details.get("tuned_on"):
            yield ScoreWarning(
                f"{system} was tuned on {seen:,} of these {size:,} segments, "
                "so its scores flatter it.",
                system,
            )
    for name, judge in judges.items():
        chosen = [
            system
            for system, details in compared.details.items()
            if _chose(judge, {name, files.get(name, name)}, details)
        ]
        if chosen:
            message = (
                f"{judge.scale.title} also helped to choose the output of {_quoted(chosen)}, "
                "so it overrates that output. Check with another metric, or best with ratings."
            )
            yield from (ScoreWarning(message, system, metric=name) for system in chosen)
        # A learned metric is spelt with a colon before its model.
        by_learned = [
            system
            for system, details in compared.details.items()
            if system not in chosen and any(":" in each for each in details.get("chosen_by", ()))
        ]
        if by_learned and ":" in name:
            message = (
                f"Another learned metric helped to choose the output of {_quoted(by_learned)}, "
                f"and {judge.scale.title} tends to overrate such output. Check with ratings."
            )
            yield from (ScoreWarning(message, system, metric=name) for system in by_learned)


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def _chose(judge: Measure, names: Collection[str], details: Mapping[str, list[str]]) -> bool:
    choosers = details.get("chosen_by", [])
    # Tuning for an n-gram metric on a dev set and testing with it is the usual, sound practice.
    if judge.metric is None or judge.metric.takes_model:
        choosers = [*choosers, *details.get("tuned_for", ())]
    return not {*map(str.casefold, names)}.isdisjoint(map(str.casefold, choosers))


def gaps(table: Measure, systems: Sequence[str], size: int) -> Iterator[ScoreWarning]:
    """Says where a table lacks scores. People often rate only a sample, so that is no gap."""
    name, counts = table.column.metric, table.present.sum(1).tolist()
    label, expected = ("The ratings", len(table.numbers)) if name == RATINGS else (name, size)
    short = [(s, n) for s, n in zip(systems, counts, strict=True) if n < expected]
    if short := [(system, count) for system, count in short if count or name != RATINGS]:
        some = ", ".join(f"{system} has {count:,}" for system, count in short[:5])
        message = (
            f"{label}: of {expected:,} scores, {some}{', and so on' * (len(short) > 5)}. Each "
            "mean is over the system's own scores, and each difference over the segments that "
            "both systems have."
        )
        yield from (ScoreWarning(message, system, metric=name) for system, _ in short)


def gains_by_length(scores: Scores) -> Iterator[ScoreWarning]:
    """Covers the gains over the baseline, and each column's lead over the next system."""
    by_pair: dict[tuple[str, str], dict[Column, Comparison]] = {}
    for each in (*scores.comparisons, *scores.leads):
        if length_explains(each.delta, each.length_part):
            by_pair.setdefault((each.system, each.baseline), {})[each.column] = each
    for (system, baseline), gains in by_pair.items():
        parts = [
            f"{gain.length_part:+.2f} of {gain.delta:+.2f} on {column_label(column)}"
            for column, gain in gains.items()
        ]
        message = (
            f"Length explains the gain of {system} over {baseline}: the brevity penalty makes "
            f"{listed(parts)}."
        )
        yield from (ScoreWarning(message, system, *column) for column in gains)


def wrong_signs(tables: Sequence[Measure], scores: Scores) -> Iterator[ScoreWarning]:
    """Notices a table in which lower seems to be better, though the user has not said so."""
    for table in tables:
        name = table.column.metric
        opposed = [
            each.pearson is not None and each.pearson < _OPPOSED
            for each in scores.segment_correlations
            if name in (each.metric, RATINGS)
        ]
        if table.scale.higher_is_better and (_counts_errors(table) or (opposed and all(opposed))):
            yield ScoreWarning(
                f"Higher is taken to be better in '{name}', but its scores suggest otherwise. "
                f"If lower is better, add --lower-is-better {name}.",
                metric=name,
            )


def _counts_errors(table: Measure) -> bool:
    """WMT publishes the scores of such metrics negated, and then higher is better."""
    row = table.column.metric.casefold().replace("_", "-").partition("-")[0].rstrip("0123456789")
    return row in METRICS and not METRICS.load(row).higher_is_better and table.statistics.min() >= 0
