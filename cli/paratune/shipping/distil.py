"""`distil report` compares a student with its teacher, and `distil export` ships the student."""

import json
from dataclasses import dataclass, field, replace
from typing import ClassVar

from paratune.corpus.folders import record_languages
from paratune.corpus.lines import printable, write_lines
from paratune.corpus.references import Reference
from paratune.corpus.texts import Text
from paratune.engines.guidance import Assets
from paratune.engines.kinds.network import NetworkKind
from paratune.engines.loading import open_translator
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Search, TranslatorSetup
from paratune.errors import InputError
from paratune.evaluation.compared import Compared
from paratune.evaluation.report.layout import measure_label
from paratune.evaluation.scores import Column, Comparison, Resampling, Scores
from paratune.metrics.table import MetricOptions, metric_inputs
from paratune.shipping.kind import SystemKind
from paratune.shipping.privacy import remove_paths
from paratune.shipping.translator import Timed, open_untuned, timed
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Input, Task
from paratune.storage.workspace import Workspace
from paratune.text.languages import Languages

REPORT = "report.txt"
_UNTUNED, _TEACHER, _STUDENT = "untuned", "teacher", "student"


@dataclass(frozen=True)
class StudentReportTask(Task):
    command: ClassVar[str] = "distil report"
    kind: ClassVar[str] = "student report"

    teacher: Model
    student: Model
    source: Text
    references: tuple[Reference, ...]
    metrics: tuple[str, ...] = ("bleu",)
    metric_options: MetricOptions = field(default_factory=MetricOptions)
    beam: int = Search.beam  # The student's.
    runtime: Runtime = field(default_factory=Runtime)

    def implied_inputs(self) -> list[Input]:
        return metric_inputs(self.metrics)


def report_on_student(task: StudentReportTask, out: Out) -> Result:
    """Scores the teacher, its decoder without reranking, and the student.

    All three translate in this one process, so that their speeds can be compared.
    """
    from paratune.evaluation.evaluator import Evaluator
    from paratune.evaluation.mistakes import check_references

    def work(workspace: Workspace) -> None:
        teacher = task.teacher.kind()
        if not isinstance(teacher, SystemKind):
            raise InputError(f"{task.teacher} is no tuned system. Make one with `rerank export`.")
        pair = teacher.languages()
        task.student.require_direction(pair, "the student")
        language = task.metric_options.language or (pair.target if pair else None)
        # Reading the test set before the slow work finds a reference of the wrong length early.
        texts = Compared.read([], task.references, task.source, language)
        texts.details[_TEACHER] = teacher.output_details(texts.sources or [])
        # The engine and the precision are the translation models'. A metric has its own.
        runtime = replace(task.runtime, engine="auto", precision="auto")
        options = replace(task.metric_options, language=texts.language)
        metrics = options.build_all(task.metrics, runtime)
        runs = _translate(task, teacher, texts.sources or [], workspace)
        texts.outputs = {name: run.translations for name, run in runs.items()}
        for name, lines in texts.outputs.items():
            write_lines(workspace.files / f"{name}.txt", lines)
        check_references(texts.sources, texts.outputs, texts.references)
        evaluator = Evaluator(texts, metrics, Resampling(), _UNTUNED)
        _write_report(evaluator.scores(evaluator.measures()), runs, workspace)
        workspace.counts["segments"] = len(texts.origins)

    return produce(task, out, work)


def _translate(
    task: StudentReportTask, teacher: SystemKind, lines: list[str], workspace: Workspace
) -> dict[str, Timed]:
    # Stored replies would look fast, and a memory could hold the test set, so it has neither.
    guidance = Assets(teacher.assets().glossary).open(teacher.languages())
    setup = TranslatorSetup(task.runtime, guidance=guidance)
    system = teacher.translator(setup)
    local = replace(task.runtime, endpoint=None)
    student = open_translator([task.student], local, teacher.languages())
    workspace.engines.update([system.use, student.use])
    return {
        _UNTUNED: timed(*open_untuned(teacher.description(), teacher.model.folder, setup), lines),
        _TEACHER: timed(system, Search(), lines),
        _STUDENT: timed(student, Search(beam=task.beam), lines),
    }


def _write_report(scores: Scores, runs: dict[str, Timed], workspace: Workspace) -> None:
    from paratune.evaluation.report.table_formats import aligned, render_text

    kept = {c.column: _gain_kept(scores, c.column) for c in scores.comparisons}
    speeds = {name: run.speeds() for name, run in runs.items()}
    speed_up = runs[_TEACHER].seconds / runs[_STUDENT].seconds
    fields = {
        "gain_kept": [{**column._asdict(), "share": share} for column, share in kept.items()],
        "speed_up": speed_up,
        "speeds": speeds,
        **json.loads(scores.to_json()),
    }
    content = json.dumps(fields, indent=2, ensure_ascii=False)
    (workspace.files / "report.json").write_text(content + "\n", encoding="utf-8")
    rows = [[name, *(f"{value:,.1f}" for value in own.values())] for name, own in speeds.items()]
    sentences = [
        *(_sentence(scores, column, share) for column, share in kept.items()),
        f"The student is {speed_up:.1f} times as fast as the teacher.",
    ]
    table = aligned([["", "lines a second", "lines a CPU-second"], *rows])
    content = "\n\n".join([render_text(scores), table, "\n".join(map(printable, sentences))])
    (workspace.files / REPORT).write_text(content + "\n", encoding="utf-8")


def _change(scores: Scores, system: str, column: Column) -> Comparison:
    return next(c for c in scores.comparisons if (c.system, c.column) == (system, column))


def _gain_kept(scores: Scores, column: Column) -> float | None:
    """A share means nothing unless the teacher has a gain that is not chance."""
    teacher, student = (_change(scores, name, column) for name in (_TEACHER, _STUDENT))
    has_gain = scores.scale(column.metric).gain(teacher.delta) > 0 and teacher.is_significant
    return student.delta / teacher.delta if has_gain else None


def _sentence(scores: Scores, column: Column, share: float | None) -> str:
    scale = scores.scale(column.metric)
    teacher, student = (
        scale.show(_change(scores, name, column).delta, "+") for name in (_TEACHER, _STUDENT)
    )
    if share is None:
        outcome = "this test set cannot show that the teacher has a gain to keep"
    else:
        outcome = f"the student keeps {f'{share:.0%}' if share > 0 else 'none'} of the gain"
    return f"{measure_label(column, scale)}: {outcome} (teacher {teacher}, student {student})."


@dataclass(frozen=True)
class StandaloneTask(Task):
    command: ClassVar[str] = "distil export"
    kind: ClassVar[str] = "ctranslate2"
    revision: ClassVar[int] = 2

    model: Model
    languages: Languages | None = None  # For a model that does not record its own.

    def main_files(self) -> list[str]:
        return ["model.bin", "config.json"]


def export_standalone(task: StandaloneTask, out: Out) -> Result:
    """Writes one model as a folder for plain CTranslate2."""
    from paratune.engines.ct2.standalone import write_standalone

    def work(workspace: Workspace) -> None:
        kind = task.model.kind()
        if not isinstance(kind, NetworkKind):
            raise InputError(
                f"{task.model} is not a single neural network, so CTranslate2 cannot run it. The "
                "pipeline `distil` makes one from a tuned system."
            )
        task.model.require_direction(task.languages, "the model to export")
        kind.require_engine("ctranslate2")
        languages = task.languages or kind.languages()
        codec = kind.codec(languages)
        write_standalone(kind.ctranslate2_folder(codec), codec, workspace.files)
        remove_paths(workspace.files)
        workspace.shareable = True
        if languages:
            record_languages(workspace, languages)

    return produce(task, out, work)
