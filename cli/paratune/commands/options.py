"""The options that several commands have."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

from paratune.commands.groups import Group
from paratune.corpus.languages import Languages
from paratune.corpus.lines import Reading
from paratune.corpus.shards import Sharding
from paratune.engines.protocols import Engine, Precision, Runtime
from paratune.errors import InputError
from paratune.evaluation.metric import MetricName, MetricOptions, Tokeniser
from paratune.storage.output import Destination


def option(metavar: str, description: str, *names: str, **settings: Any) -> Any:
    return Option(*names, metavar=metavar, help=description, **settings)


def count(description: str, minimum: int = 1, **settings: Any) -> Any:
    return option("N", description, min=minimum, **settings)


def flag(name: str, description: str) -> Any:
    return Option(name, help=description)


Data = Annotated[
    list[str],
    option(
        "CORPUS",
        "A prefix (train for train.en and train.de), SOURCE::TARGET, a TSV, CSV, TMX or XLIFF "
        "file, or an output folder. Repeat it for more.",
    ),
]
References = Annotated[
    list[str],
    option(
        "[NAME[@SUBSET]=]PATH",
        "A reference. Each name counts on its own; one name twice is a multi-reference set.",
    ),
]
_SOURCE = option("TEXT", "The source text. SGML also gives origlang.")
Source = Annotated[str | None, _SOURCE]
RequiredSource = Annotated[str, _SOURCE]
Systems = Annotated[
    list[str], Argument(metavar="[NAME=]SYSTEM...", help="Text, SGML or output folders.")
]
Subset = Annotated[str, option("NAME", "Only the segments of one original language: orig-en.")]
Seed = Annotated[int, count("Seeds all random choices.", 0, max=2**32 - 1)]
Force = Annotated[bool, flag("--force", "Replace what another command left in --out.")]
Encoding = Annotated[str, option("NAME", "The encoding of your text files.")]
Json = Annotated[bool, flag("--json", "Print JSON instead of a table.")]
Moses = Annotated[bool, flag("--moses", "Also write the list in Moses' ||| format.")]


def _destination(
    out: Annotated[str, option("DIR", "The output folder or bucket URL.")], force: Force = False
) -> Destination:
    return Destination(out, force)


def _destination_or_print(
    out: Annotated[str | None, option("DIR", "Write this folder instead of printing.")] = None,
    force: Force = False,
) -> Destination | None:
    return None if out is None else Destination(out, force)


def _text_reading(encoding: Encoding = Reading.encoding) -> Reading:
    return Reading(encoding)


def _table_reading(
    encoding: Encoding = Reading.encoding,
    columns: Annotated[
        str | None, option("A,B", "A table's source and target columns, by number or name.")
    ] = None,
    header: Annotated[bool, flag("--header", "A table's first row holds names.")] = False,
) -> Reading:
    if columns is None:
        return Reading(encoding, None, header)
    if columns.count(",") != 1:
        raise InputError(f"--columns {columns}: give two columns, such as 3,4 or en,de.")
    source, target = map(str.strip, columns.split(","))
    return Reading(encoding, (source, target), header)


def _languages(
    src_lang: Annotated[str, option("CODE", "The source language.")],
    tgt_lang: Annotated[str, option("CODE", "The target language.")],
) -> Languages:
    return Languages(src_lang, tgt_lang)


def model_languages(
    src_lang: Annotated[str | None, option("CODE", "What the model reads, if unrecorded.")] = None,
    tgt_lang: Annotated[str | None, option("CODE", "What the model writes, likewise.")] = None,
) -> Languages | None:
    if src_lang is None and tgt_lang is None:
        return None
    if src_lang is None or tgt_lang is None:
        raise InputError("Give both --src-lang and --tgt-lang, or neither.")
    return Languages(src_lang, tgt_lang)


def _runtime(
    engine: Annotated[Engine, Option(help="auto is the fastest that fits.")] = Runtime.engine,
    precision: Annotated[
        Precision, Option(help="auto is bfloat16 on a GPU that has it, and otherwise float32.")
    ] = Runtime.precision,
    device: Annotated[
        str, option("NAME", "auto (every GPU, or else the CPU), cpu, or a list like cuda:0,cuda:1.")
    ] = Runtime.device,
    threads: Annotated[int | None, count("CPU threads; by default one a core.")] = None,
    marian: Annotated[
        str | None, option("HOW", "pymarian, the path of a build, docker:IMAGE or podman:IMAGE.")
    ] = None,
) -> Runtime:
    return Runtime(engine, precision, device, threads, marian)


def _sharding(
    shards: Annotated[int, count("Split the work into N parts, and merge them.")] = 1,
    shard: Annotated[int | None, count("Compute only this part, counted from 0.", 0)] = None,
) -> Sharding:
    return Sharding(shards, shard)


class _Metric(StrEnum):  # Typer takes a repeated choice only as an enum
    BLEU = "bleu"
    CHRF = "chrf"
    TER = "ter"


def _metrics(
    metric: Annotated[
        list[_Metric] | None, Option(help="Repeat it for more.  [default: bleu]")
    ] = None,
) -> tuple[MetricName, ...]:
    return tuple(chosen.value for chosen in metric or [_Metric.BLEU])


def _metric_options(
    tokenize: Annotated[
        Tokeniser | None, Option(help="BLEU's tokeniser; by default the one for --tgt-lang.")
    ] = None,
    lowercase: Annotated[bool, flag("--lowercase", "Ignore case.")] = False,
    tgt_lang: Annotated[str | None, option("CODE", "The language of the translations.")] = None,
) -> MetricOptions:
    return MetricOptions(tokenize, lowercase, tgt_lang)


Out = Annotated[Destination, Group(_destination)]
OutOrPrint = Annotated[Destination | None, Group(_destination_or_print)]
TextReading = Annotated[Reading, Group(_text_reading)]
TableReading = Annotated[Reading, Group(_table_reading)]
LanguagePair = Annotated[Languages, Group(_languages)]
ModelLanguages = Annotated[Languages | None, Group(model_languages)]
Compute = Annotated[Runtime, Group(_runtime)]
Shards = Annotated[Sharding, Group(_sharding)]
Metrics = Annotated[tuple[MetricName, ...], Group(_metrics)]
Scoring = Annotated[MetricOptions, Group(_metric_options)]
