"""What `human analyse` finds, as `analysis.json` holds it and as the terminal shows it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Self

from pydantic import TypeAdapter

from paratune.corpus.lines import printable
from paratune.corpus.segments import WHOLE_SET
from paratune.evaluation.report.layout import RANKS
from paratune.evaluation.report.table_formats import aligned
from paratune.evaluation.scores import RATINGS, Scale
from paratune.human.reliability import Agreement, RaterSummary

_TITLES = {
    "quality": "quality, 0 to 6",
    "fluency": "fluency preference",
    "esa": "ESA, 0 to 100",
    "mqm": "MQM",
    RATINGS: "mean rating",
}
Grid = list[list[str]]


@dataclass(frozen=True)
class Mean:
    measure: str
    system: str
    mean: float
    interval: list[float] | None  # The ends of the 95% interval.
    items: int
    unadjusted: float | None = None  # The plain mean, where `mean` allows for segments and raters.
    subset: str = WHOLE_SET  # Or else a domain, or their mean.
    rank: list[int] | None = None  # The best and the worst rank that the tests leave open.
    cluster: int | None = None  # Each system beats all those of the later clusters.


@dataclass(frozen=True)
class Difference:
    """A system against the baseline, on the items that were rated for both."""

    measure: str
    system: str
    baseline: str
    delta: float
    interval: list[float] | None
    items: int
    rank_sum_p: float  # The paper's test. It is neither paired nor corrected.
    paired_p: float  # The test of `score`.


@dataclass
class Analysis:
    means: list[Mean] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    unrated: dict[str, int] = field(default_factory=dict)
    automatic: dict[str, dict[str, float]] = field(default_factory=dict)  # By column and system.
    scales: dict[str, Scale] = field(default_factory=dict)  # One for each automatic column.
    errors: dict[str, dict[str, float]] = field(default_factory=dict)  # By severity and system.
    raters: list[RaterSummary] = field(default_factory=list)
    agreements: list[Agreement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # How the figures came about.
    warnings: list[str] = field(default_factory=list)
    # The last two are of the first measure.
    by_domain: list[Mean] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)  # The sentences that open the report.

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        return TypeAdapter(cls).validate_python(json.loads(content))


def render_analysis(analysis: Analysis) -> str:
    grids = (rows(analysis) for rows in (_means, _domains, _differences, _raters, _agreements))
    tables = [aligned(_without_blank_columns(grid)) for grid in grids if len(grid) > 1]
    sentences, notes = (
        "\n".join(map(printable, each)) for each in (analysis.summary, _notes(analysis))
    )
    return "\n\n".join(filter(None, [sentences, *tables, notes]))


def _means(analysis: Analysis) -> Grid:
    columns = {}
    for name, scores in analysis.automatic.items():
        scale = analysis.scales.get(name, Scale(name))
        columns[name + scale.hint()] = {system: scale.show(v) for system, v in scores.items()}
    for each in analysis.means:
        text = _figure(each.measure, each.mean, each.interval)
        columns.setdefault(_TITLES[each.measure], {})[each.system] = text
        if each.unadjusted is not None and each.measure == analysis.means[0].measure:
            plain = _figure(each.measure, each.unadjusted, None)
            columns.setdefault("plain mean", {})[each.system] = plain
    for severity, counts in analysis.errors.items():
        columns[f"{severity} errors"] = {system: f"{n:.2f}" for system, n in counts.items()}
    grid = [["", "rank", "cluster", *columns, "segments"]]
    for name, own in _best_first(analysis).items():
        rank = "-".join(map(str, dict.fromkeys(own.rank or ()))) or "-"
        cells = (column.get(name, "-") for column in columns.values())
        grid.append([name, rank, _cell(own.cluster, "d"), *cells, f"{own.items:,}"])
    return grid


def _best_first(analysis: Analysis) -> dict[str, Mean]:
    """The first measure decides."""
    first = analysis.means[0].measure
    means = sorted(analysis.means, key=lambda each: (each.measure != first, -each.mean))
    return {each.system: next(m for m in means if m.system == each.system) for each in means}


def _domains(analysis: Analysis) -> Grid:
    columns: dict[str, dict[str, str]] = {}
    for each in analysis.by_domain:
        text = f"{_figure(each.measure, each.mean, each.interval)} n={each.items:,}"
        columns.setdefault(each.subset, {})[each.system] = text
    names = _best_first(analysis) if columns else {}
    return [["", *columns], *([n, *(own.get(n, "-") for own in columns.values())] for n in names)]


def _differences(analysis: Analysis) -> Grid:
    baseline = next((each.baseline for each in analysis.differences), "")
    grid = [[f"against {baseline}", "", "difference", "items", "p"]]
    for each in sorted(analysis.differences, key=lambda each: -each.delta):
        delta = _figure(each.measure, each.delta, each.interval, "+")
        grid.append([each.system, each.measure, delta, f"{each.items:,}", f"{each.paired_p:.4f}"])
    return grid


def _raters(analysis: Analysis) -> Grid:
    grid = [["rater", "", "items", "mean", "same as others", "distance", "checks", "saved (UTC)"]]
    for each in analysis.raters:
        figures = _cell(each.mean), _cell(each.same, ".0%"), _cell(each.distance)
        saved = each.saved[:16].replace("T", " ") if each.saved else "-"
        checks = f"{each.checks_passed} of {each.checks} passed" if each.checks else "-"
        grid.append([each.name, each.measure, f"{each.items:,}", *figures, checks, saved])
    return grid


def _agreements(analysis: Analysis) -> Grid:
    grid = [["agreement", "items", "alpha", "same", "distance", "span F1"]]
    for each in analysis.agreements:
        figures = _cell(each.alpha), _cell(each.same, ".0%"), _cell(each.distance)
        grid.append([each.measure, f"{each.items:,}", *figures, _cell(each.span_f1)])
    return grid


def _notes(analysis: Analysis) -> Iterator[str]:
    unrated = (f" {n:,} {name} item(s) are unrated." for name, n in analysis.unrated.items() if n)
    yield "In brackets: 95% intervals." + "".join(unrated)
    if len({each.system for each in analysis.means}) > 1:
        yield RANKS
    if analysis.errors:
        yield "Errors are counted for each translation, missing content included."
    if analysis.agreements:
        yield (
            "Krippendorff's alpha is 1 if raters always agree, and 0 if only by chance. "
            "The distance is the mean difference between two raters' scores."
        )
    yield from analysis.notes
    yield from (f"Warning: {warning}" for warning in analysis.warnings)


def _without_blank_columns(grid: Grid) -> Grid:
    kept = [column for column in zip(*grid, strict=True) if {*column[1:]} != {"-"}]
    return [list(row) for row in zip(*kept, strict=True)]


def _cell(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else f"{value:{form}}"


def _figure(measure: str, value: float, interval: list[float] | None, sign: str = "") -> str:
    form = sign + (".1%" if measure == "fluency" else ".2f")
    return f"{value:{form}}" + (
        f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else ""
    )
