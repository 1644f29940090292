"""Formats with a record for each segment: JSON Lines, a JSON list, and Parquet."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from paratune.corpus.formats.columns import Columns
from paratune.corpus.formats.tabular import BadRow, Cells, TableRows, Tabular
from paratune.corpus.lines import joined, open_seekable
from paratune.corpus.tables.grids import preview
from paratune.errors import InputError
from paratune.limits import LINE_CHARACTERS, PARQUET_BYTES, PARQUET_ROW_BYTES, TABLE_COLUMNS

Fields = dict[str, str | None]  # A record's values by their dotted names.
_DEPTH = 4
# If the second line opens a list too, then each line is a record of its own.
_LIST_OF_RECORDS = re.compile(r'\s*+(?!.*\]\n\[)\[\s*[{\[]|\s*\[[ \t]*\n|\s*\[\s*".*"\s*\]\s*\Z')
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_BATCH_ROWS, _BATCH_BYTES = 1000, 50_000_000
_VALUE_BYTES = 8  # A list of a billion zeros takes a few bytes in the file, but not in memory.


class JsonLines(Tabular):
    suffixes = (".jsonl", ".ndjson", ".jsonlines", ".json")

    def tables(self, languages: Sequence[str]) -> Iterator[TableRows]:
        rest = self.file_lines()
        first = preview(rest, len)
        if _LIST_OF_RECORDS.match("\n".join(first)):
            return _table_of(self.file, "record", self._listed(chain(first, rest)))
        if first and first[0].strip() == "{":
            raise InputError(f"{self.file} is one JSON object. Write one record on each line.")
        numbered = enumerate(chain(first, rest), 1)
        records = ((number, _record(line)) for number, line in numbered if line.strip())
        return _table_of(self.file, "line", records)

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
    return _checked(record) if "\\u" in line else _flattened(record)


def _checked(record: object) -> Fields | BadRow:
    """JSON can spell half of a character, as in a cut-off emoji, which no text file can hold."""
    fields = _flattened(record)
    if _HALF_CHARACTER.search("".join([*fields, *filter(None, fields.values())])):
        return BadRow("encoding", "it has half a character (a lone surrogate). Remove that.")
    return fields


class Parquet(Tabular):
    """It is read a few rows at a time."""

    suffixes = (".parquet", ".pq")
    row_noun = "row"

    def tables(self, languages: Sequence[str]) -> Iterator[TableRows]:
        return _table_of(self.file, self.row_noun, enumerate(self._records(), 1))

    def _records(self) -> Iterator[Fields]:
        import pyarrow
        from pyarrow.parquet import ParquetFile

        with open_seekable(self.file, PARQUET_BYTES) as binary:
            try:
                parquet = ParquetFile(binary, buffer_size=1 << 20, pre_buffer=False)
                # Audio, images and embeddings may lie beside the text, and are not read.
                names = [field.name for field in parquet.schema_arrow if _has_text(field.type)]
                for group in range(parquet.num_row_groups):
                    size = self._batch_size(parquet.metadata.row_group(group), names)
                    for batch in parquet.iter_batches(size, [group], names, use_threads=False):
                        yield from map(self._checked, batch.to_pylist(maps_as_pydicts="lossy"))
            except (pyarrow.ArrowException, OSError, UnicodeError) as error:
                raise InputError(f"{self.file} cannot be read as Parquet: {error}") from error

    def _batch_size(self, group: Any, names: list[str]) -> int:
        """Judges the size of a row from the metadata, since a small file may hold huge rows."""
        row_bytes = 1.0
        for column in map(group.column, range(group.num_columns)):
            if any(f"{column.path_in_schema}.".startswith(f"{name}.") for name in names):
                size = column.total_uncompressed_size
                row_bytes += (size + _VALUE_BYTES * column.num_values) / max(group.num_rows, 1)
                if column.has_dictionary_page:  # Every row may repeat its longest entry.
                    packed = column.data_page_offset - column.dictionary_page_offset
                    row_bytes += max(packed, 0) * size / max(column.total_compressed_size, 1)
        if row_bytes > PARQUET_ROW_BYTES:
            raise InputError(
                f"{self.file}: one row may unpack to over {PARQUET_ROW_BYTES:,} bytes. "
                "Write it with one segment in each row."
            )
        return max(1, min(_BATCH_ROWS, int(_BATCH_BYTES / row_bytes)))

    def _checked(self, record: dict[str, Any]) -> Fields:
        fields = _flattened(record)
        if sum(map(len, filter(None, fields.values()))) > LINE_CHARACTERS:
            raise InputError(f"{self.file} has a row of over {LINE_CHARACTERS:,} characters.")
        return fields


def _has_text(kind: Any) -> bool:
    from pyarrow import types

    if types.is_struct(kind):
        return any(_has_text(field.type) for field in kind) and "binary" not in str(kind)
    if types.is_map(kind):
        return _has_text(kind.item_type)
    if hasattr(kind, "value_type"):
        return not types.is_integer(kind.value_type) and _has_text(kind.value_type)
    return bool(types.is_integer(kind) or "string" in str(kind))


def _flattened(record: object) -> Fields:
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


def _table_of(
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
