"""JSON Lines, with one record for each segment, and JSON files that are one list of records."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from paratune.corpus.formats.columns import Columns
from paratune.corpus.formats.tabular import BadRow, Cells, TableRows, Tabular
from paratune.corpus.lines import joined
from paratune.corpus.tables.grids import preview
from paratune.errors import InputError
from paratune.limits import LINE_CHARACTERS, TABLE_COLUMNS

Fields = dict[str, str | None]  # A record's values by their dotted names. Parquet has them too.
_DEPTH = 4
# If the second line opens a list too, then each line is a record of its own.
_LIST_OF_RECORDS = re.compile(r'\s*+(?!.*\]\n\[)\[\s*[{\[]|\s*\[[ \t]*\n|\s*\[\s*".*"\s*\]\s*\Z')
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


class JsonLines(Tabular):
    suffixes = (".jsonl", ".ndjson", ".jsonlines", ".json")

    def tables(self, languages: Sequence[str]) -> Iterator[TableRows]:
        rest = self.file_lines()
        first = preview(rest, len)
        if _LIST_OF_RECORDS.match("\n".join(first)):
            return table_of(self.file, "record", self._listed(chain(first, rest)))
        if first and first[0].strip() == "{":
            raise InputError(f"{self.file} is one JSON object. Write one record on each line.")
        numbered = enumerate(chain(first, rest), 1)
        records = ((number, _record(line)) for number, line in numbered if line.strip())
        return table_of(self.file, "line", records)

    def _listed(self, lines: Iterable[str]) -> Iterator[tuple[int, Fields | BadRow]]:
        refusal = (
            f"{self.file} is one JSON list of over {LINE_CHARACTERS:,} characters. "
            "Write one record on each line, which has no such limit."
        )
        text = joined(lines, LINE_CHARACTERS, refusal)
        try:
            records = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.file} is not valid JSON: {error}.") from error
        return enumerate(map(_checked, records), 1)


def _record(line: str) -> Fields | BadRow:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is nested too deeply or has a huge number")
        return BadRow("broken", f"it is not a JSON record ({cause}). Mend the line.", line)
    return _checked(record) if "\\u" in line else flattened(record)


def _checked(record: object) -> Fields | BadRow:
    """JSON can spell half of a character, as in a cut-off emoji, which no text file can hold."""
    fields = flattened(record)
    if _HALF_CHARACTER.search("".join([*fields, *filter(None, fields.values())])):
        return BadRow("encoding", "it has half a character (a lone surrogate). Remove that.")
    return fields


def flattened(record: object) -> Fields:
    """Returns a record's texts and whole numbers under names such as translation.de and refs.1."""
    fields: Fields = {}
    _flatten({"text": record} if isinstance(record, str) else record, "", _DEPTH, fields)
    return fields


def _flatten(value: object, prefix: str, depth: int, fields: Fields) -> None:
    if isinstance(value, list):
        value = {str(number): item for number, item in enumerate(value, 1)}
    for key, item in value.items() if isinstance(value, dict) else ():
        if isinstance(item, str) or item is None:
            fields[prefix + key] = item or ""
        elif type(item) is int:
            fields[prefix + key] = str(item)
        elif depth and len(fields) <= TABLE_COLUMNS:
            _flatten(item, f"{prefix}{key}.", depth - 1, fields)


def table_of(
    name: object, noun: str, records: Iterator[tuple[int, Fields | BadRow]]
) -> Iterator[TableRows]:
    """Takes the columns from the first records. A file without records has no table."""
    first = preview(records, lambda record: _size(record[1]))
    found = (key for _, fields in first if not isinstance(fields, BadRow) for key in fields)
    names = list(dict.fromkeys(found))
    if len(names) > TABLE_COLUMNS:
        raise InputError(f"{name} has over {TABLE_COLUMNS:,} fields. Give one record a segment.")
    if first and not names:
        number, fields = first[0]
        detail = fields.detail if isinstance(fields, BadRow) else "it has no field with text."
        raise InputError(f"{name}, {noun} {number}: {detail}")

    def rows() -> Iterator[tuple[int, Cells | BadRow]]:
        for number, fields in chain(first, records):
            yield number, fields if isinstance(fields, BadRow) else list(map(fields.get, names))

    if names:
        yield TableRows(Columns(name, names, not all(map(str.isdecimal, names))), rows())


def _size(fields: Fields | BadRow) -> int:
    if isinstance(fields, BadRow):
        return len(fields.content)
    return sum(len(key) + len(text or "") for key, text in fields.items())
