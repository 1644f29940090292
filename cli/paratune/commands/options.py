"""The options that several commands have."""

from typing import Annotated, Any

from typer import Argument, Option

from paratune.commands.groups import Group
from paratune.corpus.shards import Sharding
from paratune.engines.protocols import Engine, Precision, Runtime
from paratune.errors import InputError
from paratune.storage.destination import Destination
from paratune.text.languages import Languages


def option(metavar: str, description: str, *names: str, **settings: Any) -> Any:
    return Option(*names, metavar=metavar, help=description, **settings)


def count(description: str, minimum: int = 1, **settings: Any) -> Any:
    return option("N", description, min=minimum, **settings)


def flag(name: str, description: str, **settings: Any) -> Any:
    return Option(name, help=description, **settings)


References = Annotated[
    list[str],
    option(
        "[NAME[@SUBSET]=]PATH",
        "A reference. Each name is scored on its own. Repeat a name for multiple references.",
    ),
]
_SOURCE = option("TEXT", "The source text. SGML also gives origlang.")
Source = Annotated[str | None, _SOURCE]
RequiredSource = Annotated[str, _SOURCE]
Systems = Annotated[
    list[str], Argument(metavar="[NAME=]SYSTEM...", help="Text, SGML or output folders.")
]
Subset = Annotated[
    str, option("NAME", "Use only one domain, or one original language as in orig-en.")
]
Seed = Annotated[int, count("Seeds all random choices.", 0, max=2**32 - 1)]
Json = Annotated[bool, flag("--json", "Print JSON instead of a table.")]
Moses = Annotated[bool, flag("--moses", "Also write the list in Moses' ||| format.")]


def _languages(
    src_lang: Annotated[str, option("CODE", "The source language.")],
    tgt_lang: Annotated[str, option("CODE", "The target language.")],
) -> Languages:
    return Languages(src_lang, tgt_lang)


def model_languages(
    src_lang: Annotated[
        str | None, option("CODE", "The source language, if the model does not record it.")
    ] = None,
    tgt_lang: Annotated[
        str | None, option("CODE", "The target language, if the model does not record it.")
    ] = None,
) -> Languages | None:
    if src_lang is None and tgt_lang is None:
        return None
    if src_lang is None or tgt_lang is None:
        raise InputError("Give both --src-lang and --tgt-lang, or neither.")
    return Languages(src_lang, tgt_lang)


def _runtime(
    engine: Annotated[
        Engine, Option(help="auto picks the fastest engine that can do the work.")
    ] = Runtime.engine,
    precision: Annotated[
        Precision, Option(help="auto is bfloat16 on a GPU that has it, and otherwise float32.")
    ] = Runtime.precision,
    device: Annotated[
        str, option("NAME", "auto (every GPU, or else the CPU), cpu, or a list like cuda:0,cuda:1.")
    ] = Runtime.device,
    threads: Annotated[int | None, count("CPU threads. The default is one for each core.")] = None,
    marian: Annotated[
        str | None,
        option("HOW", "How to run Marian: pymarian, a path, docker:IMAGE or podman:IMAGE."),
    ] = None,
) -> Runtime:
    return Runtime(engine, precision, device, threads, marian)


def _sharding(
    shards: Annotated[int, count("Split the work into N parts, and merge them.")] = 1,
    shard: Annotated[int | None, count("Compute only this part, counted from 0.", 0)] = None,
) -> Sharding:
    return Sharding(shards, shard)


LanguagePair = Annotated[Languages, Group(_languages)]
ModelLanguages = Annotated[Languages | None, Group(model_languages)]
Compute = Annotated[Runtime, Group(_runtime, "Hardware")]
Shards = Annotated[Sharding, Group(_sharding, "Shards")]


def _replacing(name: str, description: str) -> Any:
    return flag(name, description, rich_help_panel="Replacing a result")


Force = Annotated[bool, _replacing("--force", "Replace what is in --out, even if it was edited.")]
Update = Annotated[
    bool, _replacing("--update", "Replace an earlier result that nobody has edited.")
]
Recompute = Annotated[
    bool, _replacing("--recompute", "Compute the result again, even if it is stored.")
]


def _destination(
    out: Annotated[str, option("DIR", "The output folder or bucket URL.")],
    force: Force = False,
    update: Update = False,
    recompute: Recompute = False,
) -> Destination:
    return Destination(out, force, update, recompute)


def _destination_or_print(
    out: Annotated[str | None, option("DIR", "Write this folder instead of printing.")] = None,
    force: Force = False,
    update: Update = False,
    recompute: Recompute = False,
) -> Destination | None:
    return None if out is None else Destination(out, force, update, recompute)


OutFolder = Annotated[Destination, Group(_destination)]
OutOrPrint = Annotated[Destination | None, Group(_destination_or_print)]
