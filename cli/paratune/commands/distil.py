"""The commands `distil report` and `export`, which end the pipeline `distil`."""

from typing import Annotated

from paratune.commands.command import Prepared
from paratune.commands.metric_options import Metrics, Scoring
from paratune.commands.options import ModelLanguages, OutFolder, RequiredSource, count, option
from paratune.commands.printing import print_lines
from paratune.commands.reading_options import TextReading
from paratune.commands.search_options import TranslatorCompute
from paratune.corpus.references import Reference
from paratune.corpus.texts import Text
from paratune.engines.models import Model
from paratune.shipping.distil import (
    REPORT,
    StandaloneTask,
    StudentReportTask,
    export_standalone,
    report_on_student,
)
from paratune.storage.output import Out


def report(
    teacher: Annotated[str, option("DIR", "The tuned system, from `rerank export`.")],
    student: Annotated[str, option("MODEL", "The model that was trained on its picks.")],
    src: RequiredSource,
    out: OutFolder,
    metrics: Metrics,
    scoring: Scoring,
    reading: TextReading,
    runtime: TranslatorCompute,
    ref: Annotated[
        list[str] | None, option("[NAME[@SUBSET]=]PATH", "A reference. Each name is scored apart.")
    ] = None,
    beam: Annotated[int, count("The student's beam size.", max=1000)] = StudentReportTask.beam,
) -> Prepared:
    """Say how much of a tuned system's gain a student keeps, and how much faster it is.

    The gain is measured from the system's own decoder, without reranking.

    \b
    paratune distil report --teacher system --student student \\
        --src test.en --ref test.de --out report
    """
    references = Reference.parse_all(ref or (), reading)
    models = Model(teacher), Model(student)
    task = StudentReportTask(
        *models, Text(src, reading), references, metrics, scoring, beam, runtime
    )
    return Prepared(task, lambda: _print(task, out))


def _print(task: StudentReportTask, out: Out) -> None:
    print_lines(report_on_student(task, out).read(REPORT).decode().splitlines())


def export(
    model: Annotated[str, option("MODEL", "One Marian or Hugging Face model.", "--model")],
    out: OutFolder,
    languages: ModelLanguages,
) -> Prepared:
    """Write a model for plain CTranslate2, with its vocabulary and a program that runs it.

    \b
    paratune distil export --model student --out student-ct2
    """
    task = StandaloneTask(Model(model), languages)
    return Prepared(task, lambda: export_standalone(task, out))
