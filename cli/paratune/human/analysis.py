"""`human analyse` turns ratings into each system's mean, with intervals and tests."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar

from paratune.corpus.lines import write_lines
from paratune.corpus.segments import Origin, domains_of
from paratune.corpus.tables.sheets import Sheet, SheetColumn, write_sheet
from paratune.errors import InputError, unknown_name
from paratune.evaluation.ratings.segment_table import RATINGS_FILE, ItemMeans
from paratune.evaluation.report.layout import ADJUSTED, BY_DOCUMENT, CORRECTED, measure_label
from paratune.evaluation.report.summary import summary
from paratune.evaluation.scores import RATINGS, Resampling, Score, Scores, Unit
from paratune.evaluation.scoring import StoredScores
from paratune.human.answers import Rater
from paratune.human.findings import Analysis, Difference, Mean, render_analysis
from paratune.human.key import Key
from paratune.human.protocol import RATER, SEVERITIES
from paratune.human.ratings import Rating, Ratings, read_ratings
from paratune.human.reliability import agreements, summaries
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

if TYPE_CHECKING:
    from paratune.evaluation.measures import Measure

ANALYSIS, TABLE = "analysis.json", "table.txt"
SINGLE_RATINGS, ERRORS = "ratings.csv", "errors.jsonl"


@dataclass(frozen=True)
class AnalysisTask(Task):
    command: ClassVar[str] = "human analyse"
    kind: ClassVar[str] = "analysis"
    revision: ClassVar[int] = 4

    sheets: tuple[Sheet, ...]
    study: Key | None = None
    baseline: str | None = None  # By default it is the first system.
    scores: StoredScores | None = None  # They are shown beside the ratings.
    resample_by: Unit | None = None
    by_domain: bool = False
    language: str | None = None  # It picks the rows of an export that has several.


def analyse(task: AnalysisTask) -> Analysis:
    """Reads the task's sheets and analyses them, without writing anything."""
    return _analyse(task, read_ratings(task.sheets, task.study, task.language))


def _analyse(task: AnalysisTask, ratings: Ratings) -> Analysis:
    baseline = ratings.systems[0] if task.baseline is None else task.baseline
    if baseline not in ratings.systems:
        raise InputError(f"--baseline: {unknown_name('system', baseline, ratings.systems)}")
    found = Analysis(unrated=ratings.unrated, warnings=list(ratings.warnings))
    for measure in ratings.measures:
        _add_estimates(found, measure, ratings, baseline, task)
    if ratings.study:
        found.errors = _error_counts([each for each in ratings.single if each.aspect == "esa"])
        found.raters = summaries(ratings.study, ratings.raters)
        found.agreements = agreements(ratings.study, ratings.raters)
        found.notes += [_files_note(rater) for rater in ratings.raters if rater.repeated]
    if task.scores:
        _add_automatic(found, task.scores, ratings.systems)
    return found


def _add_estimates(
    found: Analysis, name: str, ratings: Ratings, baseline: str, task: AnalysisTask
) -> None:
    """Computes what `score --ratings` does."""
    from paratune.evaluation.estimates import TableEstimates
    from paratune.evaluation.statistics.significance import rank_sum_p_value

    scores, is_first = ratings.measures[name], not found.means
    measure, origins = _lined_up(name, ratings)
    documents, resampling = [each.document for each in origins], Resampling(by=task.resample_by)
    if resampling.by == "document" and None in documents:
        raise InputError("These ratings name no documents. Leave out --resample-by.")
    whole = TableEstimates([measure], ratings.systems, resampling, documents)
    domains = domains_of(origins) if is_first else {}
    ranked = Scores(scales={RATINGS: measure.scale}, domains={n: len(domains[n]) for n in domains})
    ranked.gaps, domain_warnings = whole.rank(), []
    ranked.scores = whole.scores
    found.means += (_mean(name, score) for score in whole.scores)
    if parts := measure.in_parts(domains):
        table = TableEstimates(parts, ratings.systems, resampling, documents, mean=True)
        ranked.domain_gaps = table.rank()
        ranked.domain_scores = table.scores
        if task.by_domain:
            found.by_domain = [_mean(name, score) for score in table.scores]
            domain_warnings = table.warnings
    if task.by_domain and not found.by_domain:
        raise InputError("These ratings name no domains. `score --by-domain` takes --documents.")
    if is_first:
        found.summary = summary(ranked)
    tests = whole.compare({measure.column: baseline})
    for test in tests:
        own, other = scores[test.system], scores[baseline]
        rank_sum = rank_sum_p_value([(own[item], other[item]) for item in own if item in other])
        figures = test.delta, test.interval, test.segments or 0, rank_sum, test.p_value
        found.differences.append(Difference(name, test.system, baseline, *figures))
    notes = {
        ADJUSTED: whole.scores[0].unadjusted is not None,
        BY_DOCUMENT: whole.by_document,
        CORRECTED: len(tests) > 1,
    }
    found.notes += (note for note, holds in notes.items() if holds and note not in found.notes)
    messages = (warning.message for warning in (*whole.warnings, *domain_warnings))
    found.warnings = list(dict.fromkeys([*found.warnings, *messages]))


def _lined_up(name: str, ratings: Ratings) -> "tuple[Measure, list[Origin]]":
    """Puts the items in the order of their lines. A campaign's key adds the unrated ones."""
    from paratune.evaluation.measures import ScoreTable, table_measure

    scores, table = ratings.measures[name], ratings.by_segment
    texts = ratings.study.texts if ratings.study else {}
    items = list(dict.fromkeys(chain(*scores.values(), *texts.values())))
    lines = {int(n): item for item in items if (n := item.partition(" ")[0]).isdecimal()}
    if len(lines) == len(items):  # Some MQM files count the segments of each document from 1.
        items = [lines[number] for number in sorted(lines)]
    raters = table.raters if name == next(iter(ratings.measures)) else {}
    lined_up = ScoreTable(
        {system: [own.get(item) for item in items] for system, own in scores.items()},
        name,
        raters={system: [own.get(item, {}) for item in items] for system, own in raters.items()},
    )
    is_whole = all(len(own) == len(items) for own in texts.values())
    outputs = {system: [own[item] for item in items] for system, own in texts.items() if is_whole}
    return table_measure(RATINGS, lined_up, ratings.systems, len(items), outputs), [
        Origin(document=table.documents.get(item), domain=table.domains.get(item)) for item in items
    ]


def _mean(measure: str, score: Score) -> Mean:
    ends = score.interval
    if ends and measure == "fluency":  # A unanimous vote shows no spread, yet is not certain.
        ends = [max(ends[0], 0), min(ends[1], 1)] if 0 < score.score < 1 else None
    return Mean(
        *(measure, score.system, score.score, ends, score.segments, score.unadjusted),
        *(score.subset, score.rank, score.cluster),
    )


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
        ratings = read_ratings(task.sheets, task.study, task.language)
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
