import json
from typing import Annotated

from typer import Argument, Option

from paratune.commands.command import Prepared
from paratune.commands.options import (
    Json,
    OutFolder,
    OutOrPrint,
    RequiredSource,
    Seed,
    Subset,
    Systems,
    count,
    flag,
    option,
)
from paratune.commands.printing import print_lines
from paratune.commands.reading_options import TextReading
from paratune.corpus.lines import printable
from paratune.corpus.references import parse_systems
from paratune.corpus.tables.sheets import Sheet
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.evaluation.ratings.segment_scores import SegmentScores
from paratune.evaluation.scores import Unit
from paratune.evaluation.scoring import StoredScores
from paratune.human import analysis
from paratune.human.findings import Analysis, render_analysis
from paratune.human.key import Key
from paratune.human.protocol import Protocol
from paratune.human.study import CAMPAIGN, RaterFormat, StudyTask, export_study
from paratune.storage.destination import Destination
from paratune.storage.result import Result

_LAYOUT = "Layout"


def export(
    systems: Systems,
    src: RequiredSource,
    out: OutFolder,
    reading: TextReading,
    subset: Subset = StudyTask.subset,
    items: Annotated[int, count("Segments to draw at random.")] = StudyTask.items,
    protocol: Annotated[
        Protocol,
        Option(
            help="pairwise compares two systems for fluency and quality. "
            "esa marks errors and scores from 0 to 100, for any number of systems."
        ),
    ] = StudyTask.protocol,
    budget: Annotated[
        int | None, count("Spend N judgements in rounds to find the best system. Writes the next.")
    ] = None,
    ratings: Annotated[
        list[str] | None, option("TABLE", "The ratings of a round so far. Repeat it for each.")
    ] = None,
    documents: Annotated[
        str | None, option("FILE", "Each line's DOCUMENT or DOMAIN<TAB>DOCUMENT.")
    ] = None,
    raters: Annotated[int, count("People who share the items. pairwise takes twice as many.")] = 1,
    overlap: Annotated[int, count("Give each item to N raters, to measure their agreement.")] = 1,
    attention_checks: Annotated[
        int, count("Hide N spoilt translations in each ESA page, on top of the budget.", 0)
    ] = 0,
    as_json: Annotated[bool, flag("--json", "Print where the campaign stands as JSON.")] = False,
    higher_is_better: Annotated[
        bool | None,
        flag("--higher-is-better/--lower-is-better", "For --ratings that leave it in doubt."),
    ] = None,
    form: Annotated[RaterFormat, Option("--format", help="A page or a sheet.")] = StudyTask.format,
    seed: Seed = StudyTask.seed,
    src_lang: Annotated[
        str | None, option("CODE", "The source's language, for layout.", rich_help_panel=_LAYOUT)
    ] = None,
    tgt_lang: Annotated[
        str | None, option("CODE", "The translations' language.", rich_help_panel=_LAYOUT)
    ] = None,
) -> Prepared:
    """Write a blind study of translations. Send raters their own file, and never key.json.

    \b
    paratune human export old=a.de new=b.de --src test.en --raters 10 --out study
    paratune human export a.de b.de c.de --src test.en --protocol esa --budget 600 --out round1
    """
    if as_json and not budget:
        raise InputError("--json prints where a campaign stands. Add its --budget.")
    task = StudyTask(
        systems=parse_systems(systems, reading),
        source=Text(src, reading),
        subset=subset,
        items=items,
        raters=raters,
        format=form,
        seed=seed,
        protocol=protocol,
        overlap=overlap,
        source_language=src_lang,
        target_language=tgt_lang,
        documents=None if documents is None else Text(documents, reading),
        budget=budget,
        ratings=SegmentScores.of(ratings, reading),
        higher_is_better=higher_is_better,
        attention_checks=attention_checks,
    )
    return Prepared(task, lambda: _export(task, out, as_json))


def _export(task: StudyTask, out: Destination, as_json: bool) -> Result:
    result = export_study(task, out)
    if task.budget:
        stored = result.read(CAMPAIGN).decode()
        print_lines([stored.rstrip()] if as_json else map(printable, json.loads(stored)["summary"]))
    return result


def analyse(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Raters' files, or other tools' tables.")
    ],
    out: OutOrPrint,
    reading: TextReading,
    key: Annotated[
        list[str] | None, option("DIR", "The output of `human export`. Repeat it for each round.")
    ] = None,
    by_domain: Annotated[
        bool, flag("--by-domain", "Add a column for each domain, and their mean.")
    ] = False,
    baseline: Annotated[str | None, option("NAME", "By default the first system.")] = None,
    scores: Annotated[str | None, option("DIR", "The output of `score`, to show beside.")] = None,
    tgt_lang: Annotated[
        str | None, option("CODE", "The language to take from an export that has several.")
    ] = None,
    resample_by: Annotated[
        Unit | None, Option(help="By default document, if five or more are known.")
    ] = None,
    as_json: Json = False,
) -> Prepared:
    """Turn people's ratings into means, significance tests and the raters' agreement.

    \b
    paratune human analyse returned/*.csv --key study
    paratune human analyse returned/*.csv --key round1 --key round2 --by-domain --out ratings
    """
    task = analysis.AnalysisTask(
        sheets=tuple(Sheet(path, reading) for path in files),
        study=Key(key[0], tuple(key[1:])) if key else None,
        by_domain=by_domain,
        baseline=baseline,
        scores=None if scores is None else StoredScores(scores),
        resample_by=resample_by,
        language=tgt_lang,
    )
    return Prepared(task, lambda: _print(task, out, as_json))


def _print(task: analysis.AnalysisTask, out: Destination | None, as_json: bool) -> None:
    if out:
        stored = analysis.write_analysis(task, out).read(analysis.ANALYSIS)
        found = Analysis.from_json(stored)
    else:
        found = analysis.analyse(task)
    print_lines([found.to_json() if as_json else render_analysis(found)])
