import json
from typing import Annotated

from typer import Argument, Option

from paratune.commands.command import Prepared
from paratune.commands.metric_options import Scoring
from paratune.commands.options import OutFolder, Subset, count, flag, option
from paratune.commands.printing import print_lines
from paratune.commands.reading_options import TextReading
from paratune.corpus.tables.sheets import Sheet, SheetFormat
from paratune.corpus.texts import Text
from paratune.human import paraphrase as stage
from paratune.storage.destination import Destination
from paratune.storage.result import Result

Original = Annotated[str, option("TEXT", "The reference to paraphrase.")]


def export(
    ref: Original,
    out: OutFolder,
    reading: TextReading,
    subset: Subset = stage.ExportTask.subset,
    sheets: Annotated[int, count("Divide the sentences among N linguists.")] = 1,
    form: Annotated[
        SheetFormat, Option("--format", help="The file format of the sheets.")
    ] = "xlsx",
) -> Prepared:
    """Write sheets in which linguists paraphrase a reference, without seeing the source.

    \b
    paratune paraphrase export --ref dev.de --sheets 3 --out sheets
    """
    task = stage.ExportTask(Text(ref, reading), subset, sheets, form)
    return Prepared(task, lambda: stage.export_sheets(task, out))


def import_(
    sheets: Annotated[
        list[str], Argument(metavar="SHEET...", help="The filled XLSX or CSV files.")
    ],
    ref: Original,
    out: OutFolder,
    reading: TextReading,
    scoring: Scoring,
    subset: Subset = stage.ImportTask.subset,
    keep_missing: Annotated[
        bool, flag("--keep-missing", "Let the original stand in for a missing paraphrase.")
    ] = False,
    allow_shift: Annotated[
        bool, flag("--allow-shift", "Accept paraphrases that seem to be in the wrong rows.")
    ] = False,
) -> Prepared:
    """Check the filled sheets, and make a reference of them.

    --encoding applies to CSV sheets. The reference must be UTF-8.

    \b
    paratune paraphrase import returned/*.xlsx --ref dev.de --out dev-paraphrased
    """
    filled = tuple(Sheet(path, reading) for path in sheets)
    task = stage.ImportTask(filled, Text(ref), subset, keep_missing, allow_shift, scoring)
    return Prepared(task, lambda: _import(task, out))


def _import(task: stage.ImportTask, out: Destination) -> Result:
    from paratune.human.paraphrase_checks import render_summary

    result = stage.import_sheets(task, out)
    print_lines([render_summary(json.loads(result.read(stage.SUMMARY)))])
    return result
