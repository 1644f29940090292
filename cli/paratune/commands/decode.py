import sys
from typing import Annotated

from typer import Argument

from paratune.commands.command import Prepared
from paratune.commands.options import ModelLanguages, Moses, OutOrPrint, Shards, count, flag, option
from paratune.commands.reading_options import TextReading
from paratune.commands.search_options import GlossaryAndMemory, Searching, TranslatorCompute
from paratune.corpus.references import Reference
from paratune.corpus.shards import WHOLE
from paratune.corpus.texts import Text
from paratune.decoding import decode as stage
from paratune.decoding.documents import decoding_task
from paratune.decoding.in_place import InPlaceTask, fill_in_place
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
    files: Annotated[
        list[str] | None, Argument(metavar="[FILE]...", help="The files for --in-place.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        option("TEXT", "The text to translate. The default is -, for standard input.", "--input"),
    ] = None,
    in_place: Annotated[
        bool, flag("--in-place", "Fill each XLIFF or PO file where it lies.")
    ] = False,
    strict: Annotated[bool, flag("--strict", "Exit with 3 if the result has a flaw.")] = False,
    hold_out: Annotated[
        list[str] | None,
        option("[NAME[@SUBSET]=]PATH", "A reference whose lines --memory must not give away."),
    ] = None,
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
    paratune decode --model tuned --glossary terms.tsv --memory reviewed.tmx --in-place de/*.po
    paratune decode --model a --model b --input dev.en --nbest 50 --out dev-nbest
    paratune decode --model openai:llm --endpoint http://localhost:8000/v1 \\
        --src-lang en --tgt-lang de --input dev.en
    """
    paths = [*(inputs or ()), *(files or ())]
    if in_place:
        if out or nbest or lines or sharding != WHOLE:
            raise InputError(
                "--in-place writes into the files. Leave out --out, --nbest, --lines and --shards."
            )
        if not paths:
            raise InputError("--in-place needs files. Name them straight after it.")
    elif files:
        raise InputError(f"{files[0]} belongs to no option. Add --input or --in-place before it.")
    elif len(paths) > 1:
        raise InputError(f"--input is given {len(paths)} times, which only --in-place allows.")
    elif out is None and sharding != WHOLE:
        raise InputError("--shards needs --out, where the shards are merged.")
    if assets.memory and hold_out:
        assets = assets.without(Reference.parse_all(hold_out, reading))
    models = tuple(map(Model, model))
    task, *others = (
        decoding_task(
            models,
            Text(path, reading),
            search,
            runtime,
            languages,
            assets,
            nbest,
            moses,
            lines,
            strict,
        )
        for path in paths or [STANDARD_INPUT]
    )
    if in_place:
        filling = InPlaceTask((task, *others))
        return Prepared(filling, lambda: fill_in_place(filling))
    return Prepared(task, lambda: stage.decode(task, out, sharding) if out else _print(task))


def _print(task: stage.DecodeTask) -> None:
    try:
        sys.stdout.buffer.writelines(stage.printed(task))
    finally:
        sys.stdout.buffer.flush()
