"""`human analyse` turns ratings into each system's mean, with intervals and tests."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import ClassVar

from paratune.corpus.lines import write_lines
from paratune.corpus.tables.sheets import Sheet, SheetColumn, write_sheet
from paratune.errors import InputError, unknown_name
from paratune.evaluation.ratings.segment_table import RATINGS_FILE, ItemMeans
from paratune.evaluation.report.layout import measure_label
from paratune.evaluation.scoring import StoredScores
from paratune.human.analysis_result import Analysis, Difference, Mean, render_analysis
from paratune.human.answers import Rater
from paratune.human.error_spans import SEVERITIES
from paratune.human.key import Key
from paratune.human.protocol import RATER
from paratune.human.ratings import Rating, Ratings, read_ratings
from paratune.human.reliability import agreements, summaries
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

__all__ = [
    "Analysis",
    "AnalysisTask",
    "Difference",
    "Mean",
    "analyse",
    "render_analysis",
    "write_analysis",
]

ANALYSIS, TABLE = "analysis.json", "table.txt"
SINGLE_RATINGS, ERRORS = "ratings.csv", "errors.jsonl"


@dataclass(frozen=True)
class AnalysisTask(Task):
    command: ClassVar[str] = "human analyse"
    kind: ClassVar[str] = "analysis"
    revision: ClassVar[int] = 2

    sheets: tuple[Sheet, ...]
    study: Key | None = None
    baseline: str | None = None  # By default it is the first system.
    scores: StoredScores | None = None  # They are shown beside the ratings.


def analyse(task: AnalysisTask) -> Analysis:
    return _analyse(task, read_ratings(task.sheets, task.study))


def _analyse(task: AnalysisTask, ratings: Ratings) -> Analysis:
    from paratune.human import inference

    baseline = ratings.systems[0] if task.baseline is None else task.baseline
    if baseline not in ratings.systems:
        raise InputError(f"--baseline: {unknown_name('system', baseline, ratings.systems)}")
    found = Analysis(unrated=ratings.unrated, warnings=ratings.warnings)
    for measure, scores in ratings.measures.items():
        # In ESA, a system may not have been rated yet.
        for system in (system for system in ratings.systems if system in scores):
            values = list(scores[system].values())
            mean = inference.share(values) if measure == "fluency" else inference.mean(values)
            found.means.append(Mean(measure, system, *mean, len(values)))
            others = scores.get(baseline, {})
            pairs = [(own, others[item]) for item, own in scores[system].items() if item in others]
            if system != baseline and pairs:
                delta = inference.mean([own - other for own, other in pairs])
                tests = inference.p_values(pairs)
                found.differences.append(
                    Difference(measure, system, baseline, *delta, len(pairs), *tests)
                )
    if ratings.study:
        found.errors = _error_counts([each for each in ratings.single if each.aspect == "esa"])
        found.raters = summaries(ratings.study, ratings.raters)
        found.agreements = agreements(ratings.study, ratings.raters)
        found.notes = [_files_note(rater) for rater in ratings.raters if rater.repeated]
    if task.scores:
        _add_automatic(found, task.scores, ratings.systems)
    return found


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
