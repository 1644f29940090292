"""Scores lists of strings."""

from collections.abc import Iterable, Mapping

from paratune.api.judging import GlossaryPath, Server, as_glossary, as_runtime
from paratune.corpus.arguments import (
    Lines,
    Ratings,
    ReferenceLines,
    SystemNumbers,
    as_lines,
    as_names,
    as_outputs,
    as_rounds,
    as_streams,
    as_tables,
)
from paratune.corpus.references import AlignedReference
from paratune.corpus.segments import WHOLE_SET, Origin
from paratune.errors import InputError
from paratune.evaluation.compared import Compared
from paratune.evaluation.evaluator import Evaluator
from paratune.evaluation.measures import ScoreTable
from paratune.evaluation.mistakes import check_references
from paratune.evaluation.ratings import direction
from paratune.evaluation.report.table_formats import render_text
from paratune.evaluation.scores import RATINGS, Resampling, Score, Scores
from paratune.evaluation.scoring import stated_directions
from paratune.metrics.metric import Tokeniser
from paratune.metrics.table import MetricOptions
from paratune.warning import ScoreWarning, collect_warnings


class PrintableScores(Scores):
    """Prints as the table that `paratune score` shows."""

    def __str__(self) -> str:
        return render_text(self)


def score(
    outputs: Lines,
    references: ReferenceLines | None = None,
    *,
    sources: Lines | None = None,
    metric: str = "bleu",
    tgt_lang: str | None = None,
    tokenise: Tokeniser | None = None,
    lowercase: bool = False,
    device: str = "auto",
    endpoint: Server = None,
    glossary: GlossaryPath = None,
) -> Score:
    """Scores one system's translations. The result has `score`, `interval` and `signature`.

    Args:
        outputs: A translation of each segment.
        references: A list of strings, or one such list for each reference translation.
        sources: The source segments, which some metrics read.
        metric: Spelt as for `--metric`, such as "chrf".
        tgt_lang: The translations' language, which decides the tokeniser.
        tokenise: One of sacreBLEU's tokenisers, in place of that one.
        lowercase: Whether to ignore case.
        device: Where a learned metric runs.
        endpoint: The URL of a judge's server.
        glossary: A file with the terms that a judge is told.
    """
    (found,) = compare(
        {"output": outputs},
        references,
        sources=sources,
        metrics=[metric],
        tgt_lang=tgt_lang,
        tokenise=tokenise,
        lowercase=lowercase,
        device=device,
        endpoint=endpoint,
        glossary=glossary,
    ).scores
    return found


def compare(
    outputs: Mapping[str, Lines],
    references: ReferenceLines | Mapping[str, ReferenceLines] | None = None,
    *,
    sources: Lines | None = None,
    metrics: str | Iterable[str] | None = None,
    baseline: str | None = None,
    ratings: Ratings | None = None,
    scores: Mapping[str, SystemNumbers] | None = None,
    lower_is_better: str | Iterable[str] = (),
    higher_is_better: str | Iterable[str] = (),
    documents: Lines | None = None,
    domains: Lines | None = None,
    tgt_lang: str | None = None,
    tokenise: Tokeniser | None = None,
    lowercase: bool = False,
    device: str = "auto",
    endpoint: Server = None,
    glossary: GlossaryPath = None,
    resampling: Resampling | None = None,
) -> PrintableScores:
    """Scores several systems, and tests each against the baseline. See `score` for the rest.

    Args:
        outputs: Each system's translations, by its name.
        references: As for `score`. Several that have names are scored apart.
        metrics: By default BLEU if there are references, and otherwise none.
        baseline: By default the first system.
        ratings: People's ratings: for each system, a number or None for every segment.
            A list of such tables is merged, as rounds are.
        scores: Other tools' scores, by the tool's name, each in the form of `ratings`.
        lower_is_better, higher_is_better: Names among the `scores`, or "ratings".
        documents: Each segment's document, so that whole documents are resampled.
        domains: Each segment's domain. Each domain gets a column, and so does their mean.
        resampling: The trials, samples and seed of the tests and intervals.
    """
    compared = _compared(as_outputs(outputs), references, sources, domains)
    names = ["bleu"] * bool(compared.references) if metrics is None else as_names(metrics)
    if baseline is None and len(compared.outputs) > 1:
        baseline = next(iter(compared.outputs))
    tables = as_tables(scores)
    lower, higher = as_names(lower_is_better), as_names(higher_is_better)
    stated = stated_directions(names, list(tables), ratings is not None, lower, higher)
    if ratings is not None:
        tables[RATINGS] = as_rounds(ratings)
    ready = {}
    for name, values in tables.items():
        numbers = (value for own in values.values() for value in own)
        is_higher = direction.higher_is_better([name], numbers, stated.get(name))
        ready[name] = ScoreTable(values, name, is_higher, name in stated)
    options = MetricOptions(tokenise, lowercase, tgt_lang, as_glossary(glossary))
    with collect_warnings(noticed := list[ScoreWarning]()):
        check_references(compared.sources, compared.outputs, compared.references)
        built = options.build_all(names, as_runtime(device, endpoint))
    evaluator = Evaluator(
        compared,
        built,
        resampling or Resampling(),
        baseline,
        ready,
        None if documents is None else as_lines(documents, "the documents"),
        copies=compared.copies(),
        noticed=noticed,
        by_domain=domains is not None,
    )
    return PrintableScores(**vars(evaluator.scores(evaluator.measures())))


def _compared(
    outputs: dict[str, list[str]],
    references: ReferenceLines | Mapping[str, ReferenceLines] | None,
    sources: Lines | None,
    domains: Lines | None,
) -> Compared:
    if not (size := len(next(iter(outputs.values()), ()))):
        raise InputError("There is no output to score.")
    if not isinstance(references, Mapping):
        references = {} if references is None else {"ref": references}
    source = None if sources is None else as_lines(sources, "the sources")
    texts = {f"the output '{name}'": lines for name, lines in outputs.items()}
    kinds = [""] * size if domains is None else as_lines(domains, "the domains")
    for name, lines in [*texts.items(), ("the source", source), ("the list of domains", kinds)]:
        if lines is not None and len(lines) != size:
            raise InputError(f"There are {size:,} segments, but {name} has {len(lines):,}.")
    aligned = [
        AlignedReference(name, WHOLE_SET, list(range(size)), as_streams(each, size))
        for name, each in references.items()
    ]
    return Compared([Origin(domain=kind or None) for kind in kinds], source, outputs, aligned)
