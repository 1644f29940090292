"""The options that say how users' files are read."""

from typing import Annotated

from paratune.commands.groups import Group
from paratune.commands.options import flag, option
from paratune.corpus.lines import Reading
from paratune.errors import InputError

Data = Annotated[
    list[str],
    option(
        "CORPUS",
        "A prefix (train for train.en and train.de), SOURCE::TARGET, an output folder, or one "
        "file ({formats}). Repeat the option for more corpora.",
    ),
]
Encoding = Annotated[str, option("NAME", "The encoding of your text files.")]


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


TextReading = Annotated[Reading, Group(_text_reading, "Reading files")]
TableReading = Annotated[Reading, Group(_table_reading, "Reading files")]
