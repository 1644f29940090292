"""The options that choose metrics and set them up."""

from typing import Annotated

from typer import Option

from paratune.commands.groups import Group
from paratune.commands.options import flag, option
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
    tokenize: Annotated[
        Tokeniser | None,
        Option(help="BLEU's tokeniser; by default the one for --tgt-lang.", rich_help_panel=_WORDS),
    ] = None,
    lowercase: Annotated[bool, flag("--lowercase", "Ignore case.", rich_help_panel=_WORDS)] = False,
    tgt_lang: Annotated[str | None, option("CODE", "The language of the translations.")] = None,
) -> MetricOptions:
    return MetricOptions(tokenize, lowercase, tgt_lang)


Metrics = Annotated[tuple[str, ...], Group(_metrics)]
Scoring = Annotated[MetricOptions, Group(_metric_options)]
