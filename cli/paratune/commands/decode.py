from dataclasses import replace
from typing import Annotated

from paratune.commands.options import ModelLanguages, Moses, Shards, count, flag, option
from paratune.commands.output_options import OutOrPrint
from paratune.commands.prepared import Prepared
from paratune.commands.printing import print_file, print_lines
from paratune.commands.reading_options import TextReading
from paratune.commands.search_options import Searching, TranslatorCompute
from paratune.corpus.lines import one_line
from paratune.corpus.nbest.files import json_line
from paratune.corpus.nbest.moses import moses_lines
from paratune.corpus.shards import WHOLE
from paratune.corpus.texts import Text
from paratune.decoding import decode as decoding
from paratune.decoding import documents
from paratune.engines.models import Model
from paratune.errors import InputError
from paratune.storage.local import STANDARD_INPUT


def decode(
    model: Annotated[
        list[str], option("MODEL", "One of: {models}. Repeat it for an ensemble.", "--model")
    ],
    out: OutOrPrint,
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
        bool, flag("--lines", "From XLIFF or PO, write every source's translation as plain text.")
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
    if moses and not nbest:
        raise InputError("--moses is a format for n-best lists. Add --nbest N.")
    if out is None and sharding != WHOLE:
        raise InputError("--shards needs --out, where the shards are merged.")
    models, search = tuple(map(Model, model)), replace(search, nbest=nbest or 1)
    if documents.is_document(text) and not (nbest or lines):
        file = documents.DocumentTask(
            models, Text(text, reading), search, runtime=runtime, languages=languages
        )
        if out:
            return Prepared(file, lambda: documents.decode_document(file, out, sharding))
        return Prepared(file, lambda: print_file(documents.decoded_document(file)))
    task = decoding.DecodeTask(
        models, Text(text, reading), search, bool(nbest), moses, runtime, languages
    )
    return Prepared(task, lambda: decoding.decode(task, out, sharding) if out else _print(task))


def _print(task: decoding.DecodeTask) -> None:
    entries = decoding.decoded_entries(task)
    if task.as_nbest:
        print_lines(moses_lines(entries) if task.also_moses else map(json_line, entries))
    else:
        print_lines(one_line(entry.candidates[0].text) for entry in entries)
