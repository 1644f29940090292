"""The geometry of the report's charts. The templates draw them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from paratune.evaluation.report.layout import measure_label
from paratune.evaluation.scores import Scale, Score, Scores
from paratune.metrics.table import METRICS

_LOSS = Scale("loss", higher_is_better=False)


class Dot(NamedTuple):
    score: Score
    low: float  # These three are percentages of the axis.
    middle: float
    high: float
    change: float | None  # A stage's difference from the stage before it.


class DotChart(NamedTuple):
    title: str
    scale: Scale
    stages: list[Dot]  # They are in the order in which they were built.
    others: list[Dot]  # They are sorted from the best down.


class Curve(NamedTuple):
    name: str
    points: list[tuple[float, float]]  # They are in percent, from the top left.


class LoneValue(NamedTuple):
    name: str
    step: int
    value: float


class CurveChart(NamedTuple):
    scale: Scale
    curves: list[Curve]
    lone_values: list[LoneValue]  # One point makes no curve.
    lowest: float
    highest: float
    steps: int


def stages_before(systems: Sequence[str], all_are_stages: bool) -> dict[str, str]:
    """Returns the system that each stage is built on. Papers write such a stage as `+ name`."""
    pairs = pairwise(systems)
    return {name: before for before, name in pairs if all_are_stages or name.startswith("+")}


def dot_charts(scores: Scores, before: Mapping[str, str]) -> list[DotChart]:
    """Makes a chart for each column that ranks several systems."""
    charts, stages = [], dict.fromkeys(name for pair in before.items() for name in reversed(pair))
    for column, ranked in scores.rankings(scores.scores).items():
        scale, dots = scores.scale(column.metric), _dots(ranked, before)
        if len(dots) > 1 and ranked[0].ranked:
            staged = [dots.pop(name) for name in stages if name in dots]
            title = measure_label(column, scale) + scale.hint()
            charts.append(DotChart(title, scale, staged, list(dots.values())))
    return charts


def _dots(scores: list[Score], before: Mapping[str, str]) -> dict[str, Dot]:
    values = {score.system: score.score for score in scores}
    every = [*values.values(), *(end for score in scores for end in score.interval or ())]
    dots = {}
    for score in scores:
        earlier = values.get(before.get(score.system, ""))
        low, high = (percent(end, every) for end in score.interval or [score.score] * 2)
        change = None if earlier is None else score.score - earlier
        dots[score.system] = Dot(score, low, percent(score.score, every), high, change)
    return dots


def curve_charts(history: list[dict[str, Any]]) -> list[CurveChart]:
    """Charts the losses of one training run, and each metric that it measured on the dev set."""

    def series(key: str) -> list[tuple[int, float]]:
        return [(row["step"], row[key]) for row in history if key in row]

    # A model of version 0.1.0 has no `train_curve`, and so only one loss for each validation.
    train = [point for row in history for point in row.get("train_curve", ())]
    measures = [(_LOSS, {"train": train or series("train_loss"), "dev": series("dev_loss")})]
    for key in dict.fromkeys(key for row in history for key in row):
        if (name := key.removeprefix("dev_")) != key and name in METRICS:
            measures.append((Scale.of(METRICS.load(name)), {"dev": series(key)}))
    steps = max((row["step"] for row in history), default=0)
    return [_curve_chart(scale, each, steps) for scale, each in measures]


def _curve_chart(
    scale: Scale, series: Mapping[str, list[tuple[int, float]]], steps: int
) -> CurveChart:
    lines = {name: points for name, points in series.items() if len(points) > 1}
    values = [value for points in lines.values() for _, value in points] or [0]
    span = min(values), max(values)
    curves = [
        Curve(name, [(percent(x, (0, steps)), 100 - percent(y, span)) for x, y in points])
        for name, points in lines.items()
    ]
    lone = [LoneValue(name, *points[0]) for name, points in series.items() if len(points) == 1]
    return CurveChart(scale, curves, lone, *span, steps)


def percent(value: float, among: Sequence[float]) -> float:
    low, high = min(among), max(among)
    return round(100 * (value - low) / (high - low), 2) if high > low else 50.0
