"""Scores lists of strings."""

from collections.abc import Iterable, Mapping

from paratune.corpus.arguments import (
    Lines,
    ReferenceLines,
    SystemNumbers,
    as_lines,
    as_names,
    as_numbers,
    as_outputs,
    as_streams,
    as_tables,
)
from paratune.engines.protocols import Runtime
from paratune.evaluation.report.table_formats import render_text
from paratune.evaluation.scores import Score, Scores
from paratune.evaluation.scoring import score_texts
from paratune.metrics.metric import Tokeniser
from paratune.metrics.table import MetricOptions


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
    ).scores
    return found


def compare(
    outputs: Mapping[str, Lines],
    references: ReferenceLines | Mapping[str, ReferenceLines] | None = None,
    *,
    sources: Lines | None = None,
    metrics: str | Iterable[str] | None = None,
    baseline: str | None = None,
    ratings: SystemNumbers | None = None,
    scores: Mapping[str, SystemNumbers] | None = None,
    lower_is_better: str | Iterable[str] = (),
    higher_is_better: str | Iterable[str] = (),
    documents: Lines | None = None,
    tgt_lang: str | None = None,
    tokenise: Tokeniser | None = None,
    lowercase: bool = False,
    device: str = "auto",
) -> PrintableScores:
    """Scores several systems, and tests each against the baseline. See `score` for the rest.

    Args:
        outputs: Each system's translations, by its name.
        references: As for `score`. Several that have names are scored apart.
        metrics: By default BLEU if there are references, and otherwise none.
        baseline: By default the first system.
        ratings: People's ratings: for each system, a number or None for every segment.
        scores: Other tools' scores, by the tool's name, each in the form of `ratings`.
        lower_is_better, higher_is_better: Names among the `scores`, or "ratings".
        documents: Each segment's document, so that whole documents are resampled.
    """
    lines = as_outputs(outputs)
    size = len(next(iter(lines.values()), ()))
    if not isinstance(references, Mapping):
        references = {} if references is None else {"ref": references}
    if metrics is None:
        metrics = ["bleu"] if references else []
    if baseline is None and len(lines) > 1:
        baseline = next(iter(lines))
    found = score_texts(
        lines,
        {name: as_streams(each, size) for name, each in references.items()},
        None if sources is None else as_lines(sources, "the sources"),
        metrics=as_names(metrics),
        options=MetricOptions(tokenise, lowercase, tgt_lang),
        baseline=baseline,
        runtime=Runtime(device=device),
        scores=as_tables(scores),
        ratings=None if ratings is None else as_numbers(ratings, "the ratings"),
        lower_is_better=as_names(lower_is_better),
        higher_is_better=as_names(higher_is_better),
        documents=None if documents is None else as_lines(documents, "the documents"),
    )
    return PrintableScores(**vars(found))
