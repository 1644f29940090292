"""What `human analyse` finds, as it is stored and as a table."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Self

from paratune.corpus.lines import printable
from paratune.evaluation.report.table_formats import aligned
from paratune.evaluation.scores import Scale
from paratune.human.reliability import Agreement, RaterSummary

_TITLES = {
    "quality": "quality, 0 to 6",
    "fluency": "fluency preference",
    "esa": "ESA, 0 to 100",
    "mqm": "MQM",
}
Grid = list[list[str]]


@dataclass(frozen=True)
class Mean:
    measure: str
    system: str
    mean: float
    interval: list[float] | None  # The ends of the 95% interval.
    items: int


@dataclass(frozen=True)
class Difference:
    """A system against the baseline, on the items that were rated for both."""

    measure: str
    system: str
    baseline: str
    delta: float
    interval: list[float] | None
    items: int
    rank_sum_p: float
    paired_p: float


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
    notes: list[str] = field(default_factory=list)  # They say which answers were used.
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        fields = json.loads(content)
        fields["means"] = [Mean(**each) for each in fields["means"]]
        fields["differences"] = [Difference(**each) for each in fields["differences"]]
        fields["scales"] = {name: Scale(**each) for name, each in fields.get("scales", {}).items()}
        fields["raters"] = [RaterSummary(**each) for each in fields.get("raters", [])]
        fields["agreements"] = [Agreement(**each) for each in fields.get("agreements", [])]
        return cls(**fields)


def render_analysis(analysis: Analysis) -> str:
    grids = (rows(analysis) for rows in (_means, _differences, _raters, _agreements))
    tables = [aligned(_without_blank_columns(grid)) for grid in grids if len(grid) > 1]
    return "\n\n".join([*tables, "\n".join(map(printable, _notes(analysis)))])


def _means(analysis: Analysis) -> Grid:
    columns = {}
    for name, scores in analysis.automatic.items():
        scale = analysis.scales.get(name, Scale(name))
        columns[name + scale.hint()] = {system: scale.show(v) for system, v in scores.items()}
    for each in analysis.means:
        text = _figure(each.measure, each.mean, each.interval)
        columns.setdefault(_TITLES[each.measure], {})[each.system] = text
    for severity, counts in analysis.errors.items():
        columns[f"{severity} errors"] = {system: f"{n:.2f}" for system, n in counts.items()}
    systems = dict.fromkeys(each.system for each in analysis.means)
    rows = [[name, *(column.get(name, "-") for column in columns.values())] for name in systems]
    return [["", *columns], *rows]


def _differences(analysis: Analysis) -> Grid:
    baseline = next((each.baseline for each in analysis.differences), "")
    grid = [[f"against {baseline}", "", "difference", "items", "rank-sum p", "paired p"]]
    for each in analysis.differences:
        delta = _figure(each.measure, each.delta, each.interval, "+")
        p_values = (f"{p:.2g}" for p in (each.rank_sum_p, each.paired_p))
        grid.append([each.system, each.measure, delta, f"{each.items:,}", *p_values])
    return grid


def _raters(analysis: Analysis) -> Grid:
    grid = [["rater", "", "items", "mean", "same as others", "distance", "saved (UTC)"]]
    for each in analysis.raters:
        figures = _cell(each.mean), _cell(each.same, ".0%"), _cell(each.distance)
        saved = each.saved[:16].replace("T", " ") if each.saved else "-"
        grid.append([each.name, each.measure, f"{each.items:,}", *figures, saved])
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
