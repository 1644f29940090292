"""`paraphrase export` and `import`: write sheets for linguists, and make a reference of them."""

import json
import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import ClassVar

from paratune.corpus.folders import TRANSLATIONS, write_origins
from paratune.corpus.lines import one_line, write_lines
from paratune.corpus.references import Reference
from paratune.corpus.segments import WHOLE_SET, Segment
from paratune.corpus.tables.sheets import Sheet, SheetColumn, SheetFormat, write_sheet
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.human.handouts import shares
from paratune.metrics.table import MetricOptions
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

logger = logging.getLogger(__name__)
FINDINGS, SUMMARY = "findings.csv", "summary.json"
_COLUMNS = (
    SheetColumn("line", 7),
    SheetColumn("sentence", 70),
    SheetColumn("paraphrase", 70),
    SheetColumn("comment", 25),
)
_INSTRUCTIONS = (
    "Rewrite each sentence in the same language, and change it as much as you can while keeping "
    "its meaning.",
    "Choose other words and another structure. The result must read naturally. Add nothing, leave "
    "nothing out, and keep names and numbers.",
    "Write only under 'paraphrase' and 'comment'. If a sentence has no other wording, copy it.",
)


@dataclass(frozen=True)
class ExportTask(Task):
    command: ClassVar[str] = "paraphrase export"
    kind: ClassVar[str] = "sheets"
    editable: ClassVar[bool] = True
    revision: ClassVar[int] = 2

    reference: Text
    subset: str = WHOLE_SET
    sheets: int = 1
    format: SheetFormat = "xlsx"


@dataclass(frozen=True)
class ImportTask(Task):
    command: ClassVar[str] = "paraphrase import"
    kind: ClassVar[str] = "translations"
    revision: ClassVar[int] = 3

    sheets: tuple[Sheet, ...]
    reference: Text
    subset: str = WHOLE_SET
    keep_missing: bool = False  # If set, the original stands in for a missing paraphrase.
    allow_shift: bool = False
    metric_options: MetricOptions = field(default_factory=MetricOptions)


def export_sheets(task: ExportTask, out: Out) -> Result:
    """Writes one sheet for each linguist into the folder `out`."""

    def work(workspace: Workspace) -> None:
        from paratune.evaluation.report.direction import Writing

        originals = _originals(task.reference, task.subset)
        texts = (segment.text for segment in originals.values())
        direction = Writing.of(texts, task.reference.recorded_language()).usual
        columns = [
            each._replace(direction=direction) if each.name in ("sentence", "paraphrase") else each
            for each in _COLUMNS
        ]
        rows = [[str(line), s.text, "", ""] for line, s in originals.items() if s.text.strip()]
        for name, share in shares("paraphrase", rows, task.sheets).items():
            write_sheet(workspace.files / f"{name}.{task.format}", _INSTRUCTIONS, columns, share)
        workspace.counts.update(sentences=len(rows), sheets=task.sheets)

    return produce(task, out, work)


def import_sheets(task: ImportTask, out: Out) -> Result:
    """Writes the paraphrased reference, and the list of doubtful lines, into the folder `out`."""

    def work(workspace: Workspace) -> None:
        from paratune.evaluation.compared import target_language
        from paratune.human import paraphrase_checks as checks

        originals = _originals(task.reference.for_target(task.metric_options.language), task.subset)
        language = target_language(task.metric_options.language, [task.reference])
        options = replace(task.metric_options, language=language)
        texts = {line: one_line(segment.text).strip() for line, segment in originals.items()}
        returned = checks.collect(task.sheets, texts)
        written = returned.paraphrases
        checks.require_whole(returned, task.keep_missing)
        if not task.keep_missing:
            checks.require_all(written, texts)
        if not task.allow_shift:
            checks.require_in_place(written, texts)
        paraphrases = texts | written
        findings = checks.findings(returned, texts, options)
        summary = checks.summary(written, texts, options)
        write_lines(workspace.files / TRANSLATIONS, paraphrases.values())
        write_origins(workspace.files, (segment.origin for segment in originals.values()))
        given = written | {line: damage.detail for line, damage in returned.damaged.items()}
        rows = [[str(n), texts[n], given.get(n, ""), f"{kind}: {why}"] for n, kind, why in findings]
        write_sheet(workspace.files / FINDINGS, [], _COLUMNS, rows)
        (workspace.files / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
        workspace.counts.update(segments=len(texts), **Counter(kind for _, kind, _ in findings))
        for warning in checks.warnings(returned, summary):
            logger.warning("%s", warning)

    return produce(task, out, work)


def _originals(reference: Text, subset: str) -> dict[int, Segment]:
    """Returns the segments of the subset, by their line in the whole reference."""
    from paratune.evaluation.mistakes import check_references

    segments = reference.load()
    if not any(segment.text.strip() for segment in segments):
        raise InputError(f"{reference} is empty, so there is nothing to paraphrase.")
    origins = [segment.origin for segment in segments]
    aligned = Reference(str(reference), (reference,), subset).align(origins, reference)
    check_references(None, {}, [aligned])
    return {number + 1: segments[number] for number in aligned.numbers}
