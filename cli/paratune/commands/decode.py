import sys
from typing import Annotated

from paratune.commands.command import Prepared
from paratune.commands.options import ModelLanguages, Moses, OutOrPrint, Shards, count, flag, option
from paratune.commands.reading_options import TextReading
from paratune.commands.search_options import GlossaryAndMemory, Searching, TranslatorCompute
from paratune.corpus.shards import WHOLE
from paratune.corpus.texts import Text
from paratune.decoding import decode as stage
from paratune.decoding.documents import decoding_task
from paratune.engines.models import Model
from paratune.errors import InputError
from paratune.storage.local import STANDARD_INPUT


def decode(
    model: Annotated[
        list[str], option("MODEL", "One of: {models}. Repeat it for an ensemble.", "--model")
    ],
    out: OutOrPrint,
    assets: GlossaryAndMemory,
    search: Searching,
    reading: TextReading,
    runtime: TranslatorCompute,
    sharding: Shards,
    languages: ModelLanguages,
    text: Annotated[
        str, option("TEXT", "The text to translate. - is standard input.", "--input")
    ] = STANDARD_INPUT,
    nbest: Annotated[int | None, count("Write up to N candidates a line.", max=1000)] = None,
    moses: Moses = False,
    lines: Annotated[
        bool, flag("--lines", "Translate each line, or each source of XLIFF or PO, as plain text.")
    ] = False,
) -> Prepared:
    """Translate text, XLIFF or PO, or make n-best lists.

    \b
    echo "A dog runs." | paratune decode --model tuned
    paratune decode --model tuned --input app.xlf > app.de.xlf
    paratune decode --model a --model b --input dev.en --nbest 50 --out dev-nbest
    paratune decode --model openai:llm --endpoint http://localhost:8000/v1 \\
        --src-lang en --tgt-lang de --input dev.en
    """
    if out is None and sharding != WHOLE:
        raise InputError("--shards needs --out, where the shards are merged.")
    models = tuple(map(Model, model))
    task = decoding_task(
        models, Text(text, reading), search, runtime, languages, assets, nbest, moses, lines
    )
    return Prepared(task, lambda: stage.decode(task, out, sharding) if out else _print(task))


def _print(task: stage.DecodeTask) -> None:
    try:
        sys.stdout.buffer.writelines(stage.printed(task))
    finally:
        sys.stdout.buffer.flush()
