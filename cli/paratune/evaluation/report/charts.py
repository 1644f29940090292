"""The geometry of the report's charts. The templates draw them."""

from collections.abc import Mapping, Sequence
from math import ceil, floor, log10
from operator import itemgetter
from statistics import median
from typing import Any, NamedTuple

from paratune.evaluation.report.layout import is_by_domain, measure_label
from paratune.evaluation.report.summary import Standing
from paratune.evaluation.scores import Scale, Score, Scores
from paratune.metrics.table import METRICS

_LOSS = Scale("loss", higher_is_better=False)
_MOST_ROWS = 24  # So many systems fit on the first sheet of paper, under the sentences.
Ticks = list[tuple[str, float]]  # Each label has its place, as a percentage of the axis.


class GapRow(NamedTuple):
    score: Score
    kind: str  # It is "winner", "rival" or "beaten".
    bounds: list[float] | None  # The least and the most that it could be behind.
    left: float  # These three are percentages of the axis. Only the middle can be below 0.
    middle: float
    right: float


class GapChart(NamedTuple):
    rows: list[GapRow]
    ticks: Ticks
    left_out: int


class CostChart(NamedTuple):
    points: list[dict[str, Any]]  # Each set has `x` and `y` in percent, from the top left.
    costs: Ticks
    scores: Ticks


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


def gap_chart(scores: Scores, standing: Standing) -> GapChart:
    """Draws how far each system is behind the best, which stands at the right."""
    ranked = scores.rankings(scores.scores)[standing.best.column]
    behind = {gap.system: standing.behind(gap) for gap in standing.gaps}
    bounds = {gap.system: standing.bounds(gap) for gap in standing.gaps}
    spans = {s.system: bounds.get(s.system) or [behind.get(s.system, 0)] * 2 for s in ranked}
    # A few hopeless systems would squeeze those that matter into a corner, so they go off the axis.
    reach = 3 * median(spans[name][1] for name in behind)
    near = [name for name in spans if spans[name][1] <= reach or not standing.beats(name)]
    ends, rows = [end for name in near for end in spans[name]], []
    for score in ranked[:_MOST_ROWS]:
        name = score.system
        kind = "beaten" if standing.beats(name) else "rival" if name in behind else "winner"
        middle, right, left = (100 - percent(x, ends) for x in (behind.get(name, 0), *spans[name]))
        rows.append(GapRow(score, kind, bounds.get(name), max(left, 0), middle, max(right, 0)))
    ticks = [(text, 100 - place) for text, place in _ticks(0, max(ends), ends)]
    return GapChart(rows, ticks, len(ranked) - len(rows))


def cost_chart(sets: list[dict[str, Any]]) -> CostChart:
    """Draws each set of engines that `rerank tune` has tried, from the cheapest up."""
    sets = sorted(sets, key=itemgetter("cost"))
    costs, values = [0, *(each["cost"] for each in sets)], [each["score"] for each in sets]
    margin = (max(values) - min(values)) / 12
    axis = min(values) - margin, max(values) + margin
    points = [
        {**each, "x": percent(each["cost"], costs), "y": 100 - percent(each["score"], axis)}
        for each in sets
    ]
    return CostChart(points, _ticks(0, max(costs), costs), _ticks(*axis, axis))


def _ticks(low: float, high: float, axis: Sequence[float]) -> Ticks:
    """Returns up to six round numbers between the two."""
    if high - low < 1e-9:
        return [(f"{low:g}", percent(low, axis))]
    unit = 10 ** floor(log10((high - low) / 5))
    step = next(unit * size for size in (1, 2, 5, 10) if (high - low) / (unit * size) <= 5)
    values = (step * count for count in range(ceil(low / step), floor(high / step) + 1))
    return [(f"{value:,g}", percent(value, axis)) for value in values]


def dot_charts(scores: Scores, before: Mapping[str, str]) -> list[DotChart]:
    """Makes a chart for each column that ranks several systems."""
    charts, stages = [], dict.fromkeys(name for pair in before.items() for name in reversed(pair))
    for column, ranked in scores.rankings(scores.scores).items():
        scale, dots = scores.scale(column.metric), _dots(ranked, before)
        if len(dots) > 1 and ranked[0].ranked and not is_by_domain(scores, column):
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
