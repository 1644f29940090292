"""The options that choose metrics and set them up."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from paratune.commands.groups import Group
from paratune.commands.options import flag, option
from paratune.commands.reading_options import TextReading
from paratune.corpus.glossary.files import GlossaryFile
from paratune.metrics.metric import Tokeniser
from paratune.metrics.table import MetricOptions, metric_class

_WORDS = "How metrics compare words"


def _metrics(
    metric: Annotated[
        list[str] | None, option("METRIC", "{metrics}. Repeat it for more.  [default: bleu]")
    ] = None,
) -> tuple[str, ...]:
    for name in metric or ():
        metric_class(name)
    return tuple(metric or ["bleu"])


def _metric_options(
    reading: TextReading,
    tokenize: Annotated[
        Tokeniser | None,
        Option(help="BLEU's tokeniser; by default the one for --tgt-lang.", rich_help_panel=_WORDS),
    ] = None,
    lowercase: Annotated[bool, flag("--lowercase", "Ignore case.", rich_help_panel=_WORDS)] = False,
    tgt_lang: Annotated[str | None, option("CODE", "The language of the translations.")] = None,
) -> MetricOptions:
    return MetricOptions(tokenize, lowercase, tgt_lang, encoding=reading.encoding)


def _glossary(
    reading: TextReading,
    glossary: Annotated[
        str | None, option("FILE", "The terms that a judge is told.", rich_help_panel="LLMs")
    ] = None,
) -> GlossaryFile | None:
    return GlossaryFile(glossary, reading) if glossary else None


JudgesGlossary = Annotated[GlossaryFile | None, Group(_glossary)]
Metrics = Annotated[tuple[str, ...], Group(_metrics)]
Scoring = Annotated[MetricOptions, Group(_metric_options)]


def _with_glossary(scoring: Scoring, glossary: JudgesGlossary) -> MetricOptions:
    return replace(scoring, glossary=glossary)


ScoringWithGlossary = Annotated[MetricOptions, Group(_with_glossary)]
