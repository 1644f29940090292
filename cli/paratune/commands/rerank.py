"""The commands `rerank pool`, `features`, `tune`, `apply` and `export`."""

from typing import Annotated

from typer import Argument, Option

from paratune.commands.command import Prepared
from paratune.commands.metric_options import JudgesGlossary, Metrics, ScoringWithGlossary
from paratune.commands.options import (
    Compute,
    ModelLanguages,
    Moses,
    OutFolder,
    OutOrPrint,
    RequiredSource,
    Seed,
    Shards,
    Source,
    Subset,
    count,
    flag,
    option,
)
from paratune.commands.printing import print_lines
from paratune.commands.reading_options import TextReading
from paratune.commands.search_options import GlossaryAndMemory, MetricCompute
from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.lines import one_line
from paratune.corpus.nbest.files import NBest
from paratune.corpus.references import Reference, parse_systems, split_name, with_names
from paratune.corpus.texts import Text
from paratune.engines.flaws import CHECKS
from paratune.errors import InputError
from paratune.evaluation.ratings.segment_scores import SegmentScores
from paratune.reranking import pool as pooling
from paratune.reranking import tune as tuning
from paratune.reranking.apply import ApplyTask, apply_weights, rerank
from paratune.reranking.features import CONSENSUS, Feature, FeaturesTask, add_features
from paratune.reranking.prices import Price
from paratune.reranking.reranker import Weights
from paratune.reranking.settings import Method
from paratune.shipping import export as exporting
from paratune.shipping.assets import Carried

_DIRECTION, _SEARCH, _VERDICT = "A table's direction, if in doubt", "Search", "Verdict"
_COSTS = "What each engine is worth"
List = Annotated[
    str, option("NBEST", "An output folder, a .jsonl file, or a Moses or Marian list.", "--nbest")
]
WithConsensus = Annotated[
    bool, flag("--consensus", "Add each candidate's chrF against the others of its segment.")
]
AllowFlawed = Annotated[
    bool, flag("--allow-flawed", "Do not avoid the candidates that fail an output check.")
]
Documents = Annotated[
    str | None, option("FILE", "Each line's DOCUMENT, or DOMAIN<TAB>DOCUMENT as in WMT's *.docs.")
]


def pool(
    src: RequiredSource,
    out: OutFolder,
    reading: TextReading,
    languages: ModelLanguages,
    systems: Annotated[
        list[str] | None, Argument(metavar="[NAME=]SYSTEM...", help="Files or output folders.")
    ] = None,
    folder: Annotated[str | None, option("DIR", "Also pool every file in this folder.")] = None,
    skip: Annotated[
        list[str] | None, option("PATTERN", "Leave out the systems with such names, as in 'ref*'.")
    ] = None,
    rated_in: Annotated[
        str | None, option("TABLE", "Leave out the systems that this table does not rate.")
    ] = None,
    subset: Subset = pooling.PoolTask.subset,
    consensus: WithConsensus = False,
    scores: Annotated[
        list[str] | None, option("NAME=TABLE", "Add a score that another tool gave each candidate.")
    ] = None,
    by_system: Annotated[
        bool, flag("--by-system", "Add an indicator for each system, to learn which to trust.")
    ] = False,
    documents: Documents = None,
    glossary: Annotated[
        str | None, option("FILE", "Avoid candidates that lack its terms. The default is decode's.")
    ] = None,
    moses: Moses = False,
) -> Prepared:
    """Make a candidate list from several systems' outputs.

    The first candidate is the first system's or, with --consensus, the one that agrees most.

    \b
    paratune rerank pool marian=a.de llm=b.de online=c.de --src test.en --consensus --out pooled
    """
    task = pooling.PoolTask(
        systems=parse_systems(systems or (), reading),
        source=Text(src, reading),
        subset=subset,
        consensus=consensus,
        also_moses=moses,
        languages=languages,
        scores=tuple((n, SegmentScores(path, reading)) for n, path in with_names(scores or ())),
        by_system=by_system,
        documents=None if documents is None else Text(documents, reading),
        folder=None if folder is None else pooling.SystemFolder(folder, reading),
        skip=tuple(skip or ()),
        rated_in=None if rated_in is None else SegmentScores(rated_in, reading),
        glossary=None if glossary is None else GlossaryFile(glossary, reading),
    )
    return Prepared(task, lambda: pooling.pool(task, out))


def features(
    nbest: List,
    out: OutFolder,
    reading: TextReading,
    runtime: MetricCompute,
    glossary: JudgesGlossary,
    sharding: Shards,
    languages: ModelLanguages,
    src: Source = None,
    forward: Annotated[
        list[str] | None, option("[NAME=]MODEL", "Adds log P(candidate | source).")
    ] = None,
    backward: Annotated[
        list[str] | None, option("[NAME=]MODEL", "Adds log P(source | candidate).")
    ] = None,
    lm: Annotated[
        list[str] | None, option("[NAME=]LM", "Adds log P(candidate), by KenLM or by hf:NAME.")
    ] = None,
    quality: Annotated[
        list[str] | None, option("[NAME=]METRIC", "Adds the score of a reference-free metric.")
    ] = None,
    consensus: WithConsensus = False,
    consensus_by: Annotated[
        list[str] | None, option("[NAME=]METRIC", "Adds the consensus by a metric: {metrics}.")
    ] = None,
    checks: Annotated[
        bool, flag("--checks", "Adds 1 or 0 for each output check, such as copied.")
    ] = False,
    feature: Annotated[
        list[str] | None, option("[NAME=]KIND[:ARGUMENT]", "Adds any kind of feature: {features}.")
    ] = None,
    moses: Moses = False,
) -> Prepared:
    """Add models' scores, quality estimates and the word count to each candidate.

    \b
    paratune rerank features --nbest dev-nbest --backward channel=de-en \\
        --lm native=native-lm --out dev-features
    """
    wanted = (
        *(Feature(name, "forward", path) for name, path in with_names(forward or ())),
        *(Feature(name, "backward", path) for name, path in with_names(backward or ())),
        *(Feature(name, "lm", path) for name, path in with_names(lm or ())),
        *(_metric_feature("quality", spec) for spec in quality or ()),
        *(_metric_feature("consensus", spec) for spec in consensus_by or ()),
        *(Feature(name, "flaw", name) for name in CHECKS if checks),
        *map(Feature.parse, feature or ()),
        *[CONSENSUS] * consensus,
    )
    source = None if src is None else Text(src, reading)
    task = FeaturesTask(NBest(nbest, reading), source, wanted, moses, runtime, languages, glossary)
    return Prepared(task, lambda: add_features(task, out, sharding))


def _metric_feature(kind: str, spec: str) -> Feature:
    """Without a name, the consensus by comet:NAME is called consensus-comet."""
    name, metric = split_name(spec)
    return Feature(name or f"{kind}-{metric.partition(':')[0]}", kind, metric)


def tune(
    nbest: List,
    out: OutFolder,
    metrics: Metrics,
    scoring: ScoringWithGlossary,
    reading: TextReading,
    runtime: MetricCompute,
    ref: Annotated[
        list[str] | None,
        option("[NAME[@SUBSET]=]PATH", "A reference. One name twice is a multi-reference set."),
    ] = None,
    ratings: Annotated[
        list[str] | None,
        option("TABLE", "Tune on people's ratings instead. Repeat it for more rounds."),
    ] = None,
    scores: Annotated[
        str | None, option("NAME=TABLE", "Tune on another tool's scores of them instead.")
    ] = None,
    src: Source = None,
    documents: Documents = None,
    length_from: Annotated[
        str | None, option("REF", "The standard reference, which says what length is right.")
    ] = None,
    lower_is_better: Annotated[
        bool, flag("--lower-is-better", "The table counts errors.", rich_help_panel=_DIRECTION)
    ] = False,
    higher_is_better: Annotated[
        bool, flag("--higher-is-better", "The table measures quality.", rich_help_panel=_DIRECTION)
    ] = False,
    method: Annotated[
        Method, Option(help="mert is the paper's, and depends on luck.", rich_help_panel=_SEARCH)
    ] = tuning.TuneTask.method,
    restarts: Annotated[
        int, count("Random starting points, for mert and averaged.", 0, rich_help_panel=_SEARCH)
    ] = tuning.TuneTask.restarts,
    seed: Seed = tuning.TuneTask.seed,
    allow_flawed: AllowFlawed = False,
    keep_weights: Annotated[
        bool, flag("--keep-weights", "Store the weights whatever it is.", rich_help_panel=_VERDICT)
    ] = False,
    folds: Annotated[
        int | None,
        count("Cross-validate in N folds, with all restarts.", 2, rich_help_panel=_VERDICT),
    ] = None,
    no_verdict: Annotated[
        bool, flag("--no-verdict", "Skip it, and store the weights.", rich_help_panel=_VERDICT)
    ] = False,
    ablate: Annotated[
        bool, flag("--ablate", "Also tune without each feature in turn.", rich_help_panel=_VERDICT)
    ] = False,
    price: Annotated[
        list[str] | None,
        option(
            "NAME=PRICE",
            "An engine's price for a million units: 20/characters, 2.5/input+10/output, or 0.",
            rich_help_panel=_COSTS,
        ),
    ] = None,
    margin: Annotated[
        float | None,
        option(
            "X",
            "Keep the cheapest engines within X of the best score.",
            rich_help_panel=_COSTS,
        ),
    ] = None,
) -> Prepared:
    """Find the feature weights that score best by a metric or by people's ratings.

    It cross-validates them. Unless they gain on unseen segments, it stores the first-best or a
    pool's best system instead.

    \b
    paratune rerank tune --nbest dev-features --ref p@orig-en=dev.paraphrased.de --out weights
    paratune rerank tune --nbest pooled --ratings ratings.tsv --out weights
    """
    if ratings and scores:
        raise InputError("Tune either on --ratings or on --scores, but not on both.")
    if lower_is_better and higher_is_better:
        raise InputError("Give either --lower-is-better or --higher-is-better, but not both.")
    name, table = with_names([scores])[0] if scores else (None, None)
    task = tuning.TuneTask(
        nbest=NBest(nbest, reading),
        references=Reference.parse_all(ref or (), reading),
        source=None if src is None else Text(src, reading),
        metric=metrics[0],
        metric_options=scoring,
        restarts=restarts,
        seed=seed,
        length_from=None if length_from is None else Reference.parse_all([length_from], reading)[0],
        method=method,
        folds=folds,
        ablate=ablate,
        more_metrics=metrics[1:],
        ratings=SegmentScores.of([table] if table else ratings, reading),
        ratings_name=name,
        higher_is_better=False if lower_is_better else higher_is_better or None,
        verdict=not no_verdict,
        documents=None if documents is None else Text(documents, reading),
        runtime=runtime,
        allow_flawed=allow_flawed,
        keep_weights=keep_weights,
        prices=tuple(map(Price.parse, price or ())),
        margin=margin,
    )
    return Prepared(task, lambda: tuning.tune(task, out))


def apply(
    nbest: List,
    out: OutOrPrint,
    reading: TextReading,
    weights: Annotated[str | None, option("DIR", "The output of `rerank tune`.")] = None,
    best_system: Annotated[
        bool, flag("--best-system", "As a baseline, take the system that did best in tuning.")
    ] = False,
    allow_flawed: AllowFlawed = False,
) -> Prepared:
    """Choose each segment's best candidate.

    Without --weights, that is the one with the most consensus, or else the first.

    \b
    paratune rerank apply --nbest test-features --weights weights > test.de
    """
    tuned = None if weights is None else Weights(weights)
    task = ApplyTask(NBest(nbest, reading), tuned, best_system, allow_flawed)
    if out:
        return Prepared(task, lambda: apply_weights(task, out))
    return Prepared(task, lambda: print_lines(map(one_line, rerank(task))))


def export(
    weights: Annotated[str, option("DIR", "The output of `rerank tune`.")],
    out: OutFolder,
    runtime: Compute,
    assets: GlossaryAndMemory,
    no_glossary: Annotated[
        bool, flag("--no-glossary", "Leave out the glossary that `decode` was given.")
    ] = False,
    no_memory: Annotated[
        bool, flag("--no-memory", "Leave out the memory that `decode` was given.")
    ] = False,
    look_in: Annotated[
        list[str] | None, option("DIR", "Also look here for models that have moved since tuning.")
    ] = None,
    no_trial: Annotated[
        bool, flag("--no-trial", "Run no model, so neither check the picks nor measure the cost.")
    ] = False,
    if_possible: Annotated[
        bool, flag("--if-possible", "If no model wrote the candidates, say so and succeed.")
    ] = False,
) -> Prepared:
    """Write the tuned system as one folder, which is a MODEL for `decode`.

    It holds the decoder or a pool's engines with their settings, every feature with its model, the
    weights, and by default the glossary and memory that `decode` was given.

    \b
    paratune rerank export --weights weights --out system
    """
    tuned = exporting.TunedWeights(weights, tuple(look_in or ()))
    carried = Carried(assets, no_glossary, no_memory)
    task = exporting.ExportTask(tuned, not no_trial, if_possible, runtime, carried)
    return Prepared(task, lambda: exporting.export(task, out))
