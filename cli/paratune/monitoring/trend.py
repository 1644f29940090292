"""The history's `report.html`: a chart for each test set, reference and metric."""

from collections.abc import Sequence
from datetime import datetime
from math import inf
from typing import NamedTuple

from paratune.evaluation.report.charts import percent
from paratune.evaluation.report.layout import measure_label
from paratune.evaluation.report.page import render_page
from paratune.evaluation.scores import Column
from paratune.monitoring.history import Evaluation, Measurement, changed_settings

_Entry = tuple[Evaluation, Measurement]
_SETTINGS = {"tok": "tokeniser", "nrefs": "number of references", "version": "sacreBLEU version"}


class _Change(NamedTuple):
    reasons: list[str]
    comparable: bool  # Whether the scores before and after it can still be compared.


class _Point(NamedTuple):
    x: float  # These three are in percent, from the top left.
    y: float
    baseline_y: float
    evaluation: Evaluation
    measurement: Measurement
    change: _Change | None  # What changed since the point before.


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
    charts = list(map(_chart, series.values()))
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
        changed_settings=changed_settings,
    )


def _is_baseline(point: _Point) -> bool:
    """The baseline's own model scores otherwise if it is decoded with other settings."""
    own = point.measurement
    is_same_model = own.against and own.against.fingerprint == point.evaluation.fingerprint
    return bool(is_same_model) and own.score == own.baseline


def _column(measurement: Measurement) -> Column:
    return Column(measurement.reference, measurement.subset, measurement.metric)


def _chart(entries: list[_Entry]) -> _Chart:
    values = [value for _, each in entries for value in (each.score, each.baseline)]
    latest = entries[-1][1]
    scale = latest.shown_on()
    # The least margin is half a point of BLEU, so that noise does not fill the chart.
    margin = max(50 / 10.0**scale.decimals, (max(values) - min(values)) / 10)
    low = max(min(values) - margin, 0 if min(values) >= 0 else -inf)
    span = low, (high := max(values) + margin)
    step, points, lines = 100 / len(entries), list[_Point](), list[list[_Point]]()
    for number, (evaluation, each) in enumerate(entries):
        change = _change_between(entries[number - 1], entries[number]) if points else None
        y, baseline_y = (round(100 - percent(v, span), 2) for v in (each.score, each.baseline))
        x = round((number + 0.5) * step, 2)
        points.append(_Point(x, y, baseline_y, evaluation, each, change))
        if not lines or (change and not change.comparable):
            lines.append([])
        lines[-1].append(points[-1])
    ticks = [scale.show(value) for value in (high, (low + high) / 2, low)]
    return _Chart(measurement_label(latest), points, lines, ticks, step)


def _change_between(first: _Entry, second: _Entry) -> _Change | None:
    """Says what changed between two evaluations of one measure, other than the model."""
    earlier, later = first[1], second[1]
    reasons = _incomparable(earlier, later)
    before, after = earlier.against, later.against
    if before and after:
        accepted = after.by_accept and before.translations != after.translations
    else:
        accepted = False
        # An evaluation of version 0.1.0 shows a change only through its baseline's score.
        if not reasons and abs(earlier.baseline - later.baseline) > 1e-9:
            reasons = ["The baseline or the test set changed, but which was not recorded."]
    comparable = not reasons
    # A source text that comes back has its old baseline again, which is no new --accept.
    if accepted and earlier.source_digest == later.source_digest:
        reasons.append("--accept changed the baseline.")
    reasons += (f"{each}." for each in changed_settings(_options(*first), _options(*second)))
    return _Change(reasons, comparable) if reasons else None


def _incomparable(earlier: Measurement, later: Measurement) -> list[str]:
    reasons = []
    if earlier.source_digest and later.source_digest:
        if earlier.source_digest != later.source_digest:
            reasons.append("The test set changed, and each source text has its own baseline.")
        elif earlier.reference_digest != later.reference_digest:
            reasons.append("The reference changed.")
    before, after = _settings(earlier.signature), _settings(later.signature)
    return reasons + [
        f"The {_SETTINGS.get(name, f'setting “{name}”')} changed from "
        f"{before.get(name, 'none')} to {after.get(name, 'none')}."
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def _options(evaluation: Evaluation, measurement: Measurement) -> dict[str, str]:
    gate = {"tolerance": measurement.tolerance, "alpha": measurement.alpha}
    return evaluation.decoding | {name: f"{n:g}" for name, n in gate.items() if n is not None}


def _settings(signature: str) -> dict[str, str]:
    parts = (part.partition(":") for part in signature.split("|"))
    return {name: value or name for name, _, value in parts}
