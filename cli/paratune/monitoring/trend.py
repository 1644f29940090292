"""The history's `report.html`: a chart for each test set, reference and metric."""

from collections.abc import Sequence
from datetime import datetime
from math import inf
from typing import NamedTuple

from paratune.evaluation.report.charts import percent
from paratune.evaluation.report.layout import measure_label
from paratune.evaluation.report.page import render_page
from paratune.evaluation.scores import Column
from paratune.monitoring.changes import Change, change_between
from paratune.monitoring.history import Evaluation, Measurement

_Entry = tuple[Evaluation, Measurement]


class _Standard(NamedTuple):
    """The model that a measurement was tested against."""

    model: str
    fingerprint: str | None
    since: datetime


class _Point(NamedTuple):
    x: float  # These three are in percent, from the top left.
    y: float
    baseline_y: float
    evaluation: Evaluation
    measurement: Measurement
    standard: _Standard | None  # It is None where the history does not tell.
    change: Change | None  # What changed since the point before.


class _Chart(NamedTuple):
    title: str
    points: list[_Point]
    lines: list[list[_Point]]  # The scores within each can be compared.
    ticks: list[str]  # They run from the top down.
    step: float  # The width that each point has, in percent.


def measurement_label(measurement: Measurement) -> str:
    scale = measurement.shown_on()
    return f"{measurement.test_set}: {measure_label(_column(measurement), scale)}{scale.hint()}"


def render_trend(evaluations: Sequence[Evaluation]) -> str:
    series: dict[tuple[str, Column], list[_Entry]] = {}
    for evaluation in evaluations:
        for each in evaluation.measurements:
            series.setdefault((each.test_set, _column(each)), []).append((evaluation, each))
    fingerprints = {evaluation.time: evaluation.fingerprint for evaluation in evaluations}
    charts = [_chart(entries, fingerprints) for entries in series.values()]
    rows: dict[datetime, list[_Point]] = {each.time: [] for each in evaluations}
    for point in (point for chart in charts for point in chart.points):
        rows[point.evaluation.time].append(point)
    return render_page(
        "trend.html",
        "paratune.monitoring",
        # The measures that the latest evaluation no longer has come last.
        charts=sorted(charts, key=lambda chart: chart.points[-1].evaluation.time, reverse=True),
        evaluations=evaluations,
        rows=rows,
        is_baseline=all(map(_is_baseline, rows[evaluations[-1].time])),
        label=measurement_label,
    )


def _is_baseline(point: _Point) -> bool:
    """The baseline's own model scores otherwise if it is decoded with other settings."""
    same_model = point.standard and point.standard.fingerprint == point.evaluation.fingerprint
    return bool(same_model) and point.measurement.score == point.measurement.baseline


def _column(measurement: Measurement) -> Column:
    return Column(measurement.reference, measurement.subset, measurement.metric)


def _chart(entries: list[_Entry], fingerprints: dict[datetime, str]) -> _Chart:
    values = [value for _, each in entries for value in (each.score, each.baseline)]
    latest = entries[-1][1]
    scale = latest.shown_on()
    # The least margin is half a point of BLEU, so that noise does not fill the chart.
    margin = max(50 / 10.0**scale.decimals, (max(values) - min(values)) / 10)
    low = max(min(values) - margin, 0 if min(values) >= 0 else -inf)
    span = low, (high := max(values) + margin)
    step, points, lines = 100 / len(entries), list[_Point](), list[list[_Point]]()
    for number, (evaluation, each) in enumerate(entries):
        change = change_between(points[-1].measurement, each) if points else None
        kept = points[-1].standard if points and not change else None
        standard = _standard(evaluation, each, fingerprints, kept)
        y, baseline_y = (round(100 - percent(v, span), 2) for v in (each.score, each.baseline))
        x = round((number + 0.5) * step, 2)
        points.append(_Point(x, y, baseline_y, evaluation, each, standard, change))
        if not lines or (change and not change.comparable):
            lines.append([])
        lines[-1].append(points[-1])
    ticks = [scale.show(value) for value in (high, (low + high) / 2, low)]
    return _Chart(measurement_label(latest), points, lines, ticks, step)


def _standard(
    evaluation: Evaluation,
    measurement: Measurement,
    fingerprints: dict[datetime, str],
    kept: _Standard | None,
) -> _Standard | None:
    """`kept` is the baseline of the point before, if nothing has changed since."""
    if baseline := measurement.against:
        fingerprint = baseline.fingerprint or fingerprints.get(baseline.accepted)
        return _Standard(baseline.model, fingerprint, baseline.accepted)
    # In an evaluation of version 0.1.0, the baseline is known by its tie with itself.
    if not kept and (measurement.score, measurement.p_value) == (measurement.baseline, 1):
        return _Standard(evaluation.model, evaluation.fingerprint, evaluation.time)
    return kept
