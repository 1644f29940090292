from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Option

from paratune.commands.command import Prepared
from paratune.commands.groups import Group
from paratune.commands.metric_options import ScoringWithGlossary
from paratune.commands.options import (
    Json,
    OutOrPrint,
    Seed,
    Shards,
    Source,
    Subset,
    Systems,
    count,
    flag,
    option,
)
from paratune.commands.printing import print_lines
from paratune.commands.reading_options import TextReading
from paratune.commands.search_options import AllowGaps, Servers
from paratune.corpus.references import (
    Reference,
    parse_systems,
    with_baseline,
    with_names,
    without_skipped,
)
from paratune.corpus.shards import WHOLE, Sharding
from paratune.corpus.tables.sheets import Sheet
from paratune.corpus.texts import Text
from paratune.engines.protocols import Precision, Runtime
from paratune.errors import InputError
from paratune.evaluation import scoring as stage
from paratune.evaluation.ratings.segment_scores import SegmentScores
from paratune.evaluation.report.table_formats import FORMATS, FormatName
from paratune.evaluation.scores import Resampling, Scores, Unit
from paratune.evaluation.scoring import Included, ScoreTask, StoredScores
from paratune.storage.destination import Destination

_TABLES, _REPORT = "Tables of scores", "The report"
_table_option = partial(option, rich_help_panel=_TABLES)
_report_option = partial(option, rich_help_panel=_REPORT)
_References = Annotated[
    list[str] | None,
    option(
        "[NAME[@SUBSET]=]PATH",
        "A reference. Each name counts on its own; one name twice is a multi-reference set.",
    ),
]


def _resampling(
    trials: Annotated[int, count("Randomisation trials for each p-value.")] = Resampling.trials,
    bootstrap: Annotated[int, count("Samples for the intervals; 0 for none.", 0)] = (
        Resampling.bootstrap
    ),
    seed: Seed = Resampling.seed,
    resample_by: Annotated[
        Unit | None,
        Option(help="By default document, if five or more are known."),
    ] = None,
) -> Resampling:
    return Resampling(trials, bootstrap, seed, resample_by)


def _runtime(
    servers: Servers,
    device: Annotated[
        str, option("NAME", "Where a learned metric runs: auto, cpu, or a GPU like cuda:0.")
    ] = Runtime.device,
    precision: Annotated[
        Precision, Option(help="A learned metric's precision. auto is float32.")
    ] = Runtime.precision,
    threads: Annotated[int | None, count("CPU threads; by default one for each core.")] = None,
    allow_gaps: AllowGaps = False,
) -> Runtime:
    runtime = Runtime(precision=precision, device=device, threads=threads)
    return replace(runtime, endpoint=servers(None), allow_gaps=allow_gaps)


def score(
    systems: Systems,
    *,
    ref: _References = None,
    src: Source = None,
    metric: Annotated[
        list[str] | None, option("METRIC", "{metrics}. Repeat it for more.  [default: bleu]")
    ] = None,
    scores: Annotated[
        list[str] | None, option("NAME=TABLE", "Another tool's score for each system and line.")
    ] = None,
    ratings: Annotated[
        list[str] | None,
        option(
            "TABLE", "People's ratings, or `human analyse`'s output. Repeat it for more rounds."
        ),
    ] = None,
    baseline: Annotated[
        str | None, option("SYSTEM", "Test the others against this one. Its name is enough.")
    ] = None,
    against_best: Annotated[
        bool, flag("--against-best", "Test the others against the best single system.")
    ] = False,
    documents: Annotated[
        str | None,
        option("FILE", "Each line's DOCUMENT or DOMAIN<TAB>DOCUMENT. Tests then go by document."),
    ] = None,
    by_domain: Annotated[
        bool, flag("--by-domain", "Add a column for each domain, and their mean.")
    ] = False,
    subset: Subset = ScoreTask.subset,
    skip: Annotated[
        list[str] | None, option("PATTERN", "Leave out the systems with such names, as in 'ref*'.")
    ] = None,
    out: OutOrPrint,
    scoring: ScoringWithGlossary,
    src_lang: Annotated[str | None, option("CODE", "The source language, for a judge.")] = None,
    resampling: Annotated[Resampling, Group(_resampling, "Intervals and tests")],
    reading: TextReading,
    runtime: Annotated[Runtime, Group(_runtime, "Hardware")],
    sharding: Shards,
    lower_is_better: Annotated[
        list[str] | None,
        _table_option("NAME", "Lower is better in these --scores, or in `ratings`."),
    ] = None,
    higher_is_better: Annotated[
        list[str] | None,
        _table_option("NAME", "Higher is better in a table that leaves it in doubt."),
    ] = None,
    rated_only: Annotated[
        bool, flag("--rated-only", "Score only the rated segments.", rich_help_panel=_TABLES)
    ] = False,
    dev_scores: Annotated[
        str | None,
        _report_option("DIR", "The same systems' scores on the dev set, to show and choose by."),
    ] = None,
    human: Annotated[
        str | None,
        _table_option("FILE", "People's score for each whole system, to correlate with."),
    ] = None,
    human_pair: Annotated[
        str | None, _table_option("PAIR", "The language pair to take from --human, such as en-de.")
    ] = None,
    include: Annotated[
        list[str] | None,
        _report_option("[NAME=]DIR", "A model, corpus or weights to show in the report."),
    ] = None,
    stages: Annotated[
        bool,
        flag(
            "--stages",
            "Chart each system's change from the one before it.",
            rich_help_panel=_REPORT,
        ),
    ] = False,
    form: Annotated[FormatName, Option("--format", help="The printed table's format.")] = "text",
    as_json: Json = False,
) -> Prepared:
    """Score systems by metrics or ratings, and test whether they really differ.

    \b
    paratune score old=a.de new=b.de --ref standard=ref.de --ref paraphrased=p.de --baseline old
    paratune score old=a.de new=b.de --ratings ratings.csv --scores comet=comet.tsv --baseline old
    """
    if out is None and sharding != WHOLE:
        raise InputError("--shards needs --out, which holds the parts.")
    compared = tuple(without_skipped(parse_systems(systems, reading), skip or ()))
    if baseline is not None:
        compared, baseline = with_baseline(compared, baseline, reading)
    tables_alone = not ref and bool(scores or ratings)
    task = ScoreTask(
        systems=compared,
        references=Reference.parse_all(ref or (), reading),
        source=None if src is None else Text(src, reading),
        metrics=tuple(metric or (() if tables_alone else ScoreTask.metrics)),
        metric_options=replace(scoring, source_language=src_lang),
        baseline=baseline,
        resampling=resampling,
        dev_scores=None if dev_scores is None else StoredScores(dev_scores),
        human=None if human is None else Sheet(human, reading),
        human_pair=human_pair,
        included=tuple((name, Included(path)) for name, path in with_names(include or ())),
        scores=tuple((n, SegmentScores(path, reading)) for n, path in with_names(scores or ())),
        ratings=SegmentScores.of(ratings, reading),
        lower_is_better=tuple(lower_is_better or ()),
        documents=None if documents is None else Text(documents, reading),
        against_best=against_best,
        rated_only=rated_only,
        runtime=runtime,
        stages=stages,
        higher_is_better=tuple(higher_is_better or ()),
        by_domain=by_domain,
        subset=subset,
        skip=tuple(skip or ()),
    )
    render = Scores.to_json if as_json else FORMATS[form].render
    return Prepared(task, lambda: _print(task, out, sharding, render))


def _print(
    task: ScoreTask, out: Destination | None, sharding: Sharding, render: Callable[[Scores], str]
) -> None:
    if out is None:
        print_lines([render(stage.score(task))])
    elif result := stage.score_in_shards(task, out, sharding):
        print_lines([render(Scores.from_json(result.read(stage.SCORES)))])
