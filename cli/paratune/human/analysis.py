"""`human analyse` turns ratings into each system's mean, with intervals and tests."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import ClassVar, Self

from pydantic import TypeAdapter

from paratune.corpus.lines import printable, write_lines
from paratune.corpus.tables.sheets import Sheet, SheetColumn, write_sheet
from paratune.errors import InputError, unknown_name
from paratune.evaluation.ratings.segment_table import RATINGS_FILE, ItemMeans
from paratune.evaluation.report.layout import ADJUSTED, BY_DOCUMENT, CORRECTED, measure_label
from paratune.evaluation.report.table_formats import aligned
from paratune.evaluation.scores import RATINGS, Resampling, Scale, Unit
from paratune.evaluation.scoring import StoredScores
from paratune.human.answers import Rater
from paratune.human.key import Key
from paratune.human.protocol import RATER, SEVERITIES
from paratune.human.ratings import Rating, Ratings, read_ratings
from paratune.human.reliability import Agreement, RaterSummary, agreements, summaries
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

ANALYSIS, TABLE = "analysis.json", "table.txt"
SINGLE_RATINGS, ERRORS = "ratings.csv", "errors.jsonl"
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
    unadjusted: float | None = None  # The plain mean, where `mean` allows for segments and raters.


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

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        return TypeAdapter(cls).validate_python(json.loads(content))


@dataclass(frozen=True)
class AnalysisTask(Task):
    command: ClassVar[str] = "human analyse"
    kind: ClassVar[str] = "analysis"
    revision: ClassVar[int] = 3

    sheets: tuple[Sheet, ...]
    study: Key | None = None
    baseline: str | None = None  # By default it is the first system.
    scores: StoredScores | None = None  # They are shown beside the ratings.
    resample_by: Unit | None = None


def analyse(task: AnalysisTask) -> Analysis:
    """Reads the task's sheets and analyses them, without writing anything."""
    return _analyse(task, read_ratings(task.sheets, task.study))


def _analyse(task: AnalysisTask, ratings: Ratings) -> Analysis:
    baseline = ratings.systems[0] if task.baseline is None else task.baseline
    if baseline not in ratings.systems:
        raise InputError(f"--baseline: {unknown_name('system', baseline, ratings.systems)}")
    found = Analysis(unrated=ratings.unrated, warnings=list(ratings.warnings))
    for measure in ratings.measures:
        _add_estimates(found, measure, ratings, baseline, Resampling(by=task.resample_by))
    if ratings.study:
        found.errors = _error_counts([each for each in ratings.single if each.aspect == "esa"])
        found.raters = summaries(ratings.study, ratings.raters)
        found.agreements = agreements(ratings.study, ratings.raters)
        found.notes += [_files_note(rater) for rater in ratings.raters if rater.repeated]
    if task.scores:
        _add_automatic(found, task.scores, ratings.systems)
    return found


def _add_estimates(
    found: Analysis, name: str, ratings: Ratings, baseline: str, resampling: Resampling
) -> None:
    """Computes what `score --ratings` does, with the items in the order of their lines."""
    from paratune.evaluation.estimates import TableEstimates
    from paratune.evaluation.measures import ScoreTable, table_measure
    from paratune.evaluation.statistics.significance import rank_sum_p_value

    scores, table = ratings.measures[name], ratings.by_segment
    items = list(dict.fromkeys(item for own in scores.values() for item in own))
    lines = {int(n): item for item in items if (n := item.partition(" ")[0]).isdecimal()}
    if len(lines) == len(items):  # Some MQM files count the segments of each document from 1.
        items = [lines[number] for number in sorted(lines)]
    raters = table.raters if name == next(iter(ratings.measures)) else {}
    documents = [table.documents.get(item) for item in items]
    if resampling.by == "document" and None in documents:
        raise InputError("These ratings name no documents. Leave out --resample-by.")
    lined_up = ScoreTable(
        {system: [own.get(item) for item in items] for system, own in scores.items()},
        name,
        raters={system: [own.get(item, {}) for item in items] for system, own in raters.items()},
    )
    measure = table_measure(RATINGS, lined_up, ratings.systems, len(items))
    estimates = TableEstimates([measure], ratings.systems, resampling, documents)
    for score in estimates.scores:
        ends = score.interval
        if ends and name == "fluency":  # A unanimous vote shows no spread, yet is not certain.
            ends = [max(ends[0], 0), min(ends[1], 1)] if 0 < score.score < 1 else None
        found.means.append(
            Mean(name, score.system, score.score, ends, score.segments, score.unadjusted)
        )
    tests = estimates.compare({measure.column: baseline})
    for test in tests:
        own, other = scores[test.system], scores[baseline]
        rank_sum = rank_sum_p_value([(own[item], other[item]) for item in own if item in other])
        figures = test.delta, test.interval, test.segments or 0, rank_sum, test.p_value
        found.differences.append(Difference(name, test.system, baseline, *figures))
    notes = {
        ADJUSTED: estimates.scores[0].unadjusted is not None,
        BY_DOCUMENT: estimates.by_document,
        CORRECTED: len(tests) > 1,
    }
    found.notes += (note for note, holds in notes.items() if holds and note not in found.notes)
    messages = [*found.warnings, *(warning.message for warning in estimates.warnings)]
    found.warnings = list(dict.fromkeys(messages))


def _error_counts(annotated: list[Rating]) -> dict[str, dict[str, float]]:
    """Returns the mean number of errors in a translation, by severity and system."""
    counts = {}
    for severity in SEVERITIES if annotated else ():
        given = ItemMeans()
        for each in annotated:
            count = sum(error.severity == severity for error in each.errors)
            given.add(each.system, str(each.line), count)
        counts[severity] = {system: fmean(v.values()) for system, v in given.means().items()}
    return counts


def _files_note(rater: Rater) -> str:
    return (
        f"{rater.name} has {len(rater.files)} files: {', '.join(rater.files)}. Only the latest "
        f"answer to each item counts, and {rater.corrected:,} replaced a different one. "
        f"If the files are different people's, write their names under '{RATER.name}'."
    )


def _add_automatic(analysis: Analysis, stored: StoredScores, systems: list[str]) -> None:
    scores = stored.load()
    for score in (score for score in scores.scores if score.system in systems):
        column = measure_label(score.column, scores.scale(score.metric))
        analysis.automatic.setdefault(column, {})[score.system] = score.score
        analysis.scales[column] = scores.scale(score.metric)
    if not analysis.automatic:
        raise InputError(f"{stored.path} scores no system that is called {' or '.join(systems)}.")


def write_analysis(task: AnalysisTask, out: Out) -> Result:
    def work(workspace: Workspace) -> None:
        ratings = read_ratings(task.sheets, task.study)
        found = _analyse(task, ratings)
        contents = {
            ANALYSIS: found.to_json(),
            TABLE: render_analysis(found),
            RATINGS_FILE: ratings.by_segment.to_json(),
        }
        for name, content in contents.items():
            (workspace.files / name).write_text(content + "\n", encoding="utf-8")
        if ratings.single:
            _write_single_ratings(workspace.files, ratings)

    return produce(task, out, work)


def _write_single_ratings(folder: Path, ratings: Ratings) -> None:
    """Writes a table for --ratings and other tools, with a row for each rater's own score."""
    aspect = next(iter(ratings.measures))
    single = sorted(each for each in ratings.single if each.aspect == aspect)
    columns = [SheetColumn(name, 12) for name in ("system", "line", "score", "rater")]
    rows = [[each.system, str(each.line), f"{each.score:g}", each.rater] for each in single]
    write_sheet(folder / SINGLE_RATINGS, [], columns, rows)
    if aspect == "esa":
        write_lines(folder / ERRORS, _annotations(single))


def _annotations(single: list[Rating]) -> Iterator[str]:
    for each in single:
        errors = [span._asdict() | {"text": span.text(each.translation)} for span in each.errors]
        fields = {name: value for name, value in each._asdict().items() if name != "aspect"}
        yield json.dumps(fields | {"errors": errors}, ensure_ascii=False)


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
    grid = [[f"against {baseline}", "", "difference", "items", "p"]]
    for each in analysis.differences:
        delta = _figure(each.measure, each.delta, each.interval, "+")
        grid.append([each.system, each.measure, delta, f"{each.items:,}", f"{each.paired_p:.4f}"])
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
