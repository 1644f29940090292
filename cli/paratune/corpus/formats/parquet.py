"""Parquet, as Hugging Face's datasets and pandas write it. It is read a few rows at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

from paratune.corpus.formats.json_lines import Fields, flattened, table_of
from paratune.corpus.formats.tabular import TableRows, Tabular
from paratune.corpus.lines import open_seekable
from paratune.errors import InputError
from paratune.limits import LINE_CHARACTERS, PARQUET_BYTES, PARQUET_ROW_BYTES

_BATCH_ROWS, _BATCH_BYTES = 1000, 50_000_000
_VALUE_BYTES = 8  # A list of a billion zeros takes a few bytes in the file, but not in memory.


class Parquet(Tabular):
    suffixes = (".parquet", ".pq")
    row_noun = "row"

    def tables(self, languages: Sequence[str]) -> Iterator[TableRows]:
        return table_of(self.file, self.row_noun, enumerate(self._records(), 1))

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
        fields = flattened(record)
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
