"""Reads and writes lines of text. Only LF ends a line."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO, TextIO, TypeVar, cast

from paratune.errors import InputError
from paratune.limits import LINE_CHARACTERS, TEXT_CHARACTERS, TEXT_SEGMENTS
from paratune.storage.location import File

T = TypeVar("T")
U = TypeVar("U")


def _open_zstandard(file: BinaryIO) -> Any:
    from backports import zstd

    return zstd.open(file)


# The file is open already, and may be a bucket's stream, so each format's own `open` is called.
DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
    ".zst": _open_zstandard,
}
# Another program would take any of these for the end of a line, a column or a string.
_BREAKS = re.compile("[\0\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
UNDECODABLE = "\ufdd0"  # No real text has this code point.
codecs.register_error("paratune.mark", lambda error: (UNDECODABLE, cast(Any, error).end))


@dataclass(frozen=True)
class Reading:
    """Says how a user's files are read. It does not apply to output folders."""

    encoding: str = "utf-8"
    columns: tuple[str, str] | None = None  # They choose a table's source and target.
    header: bool = False
    lenient: bool = field(default=False, repr=False)  # Mark bad bytes, and do not refuse them.

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError as error:
            raise InputError(
                f"--encoding {self.encoding} is unknown. Try utf-8, utf-16, cp1252 or gb18030."
            ) from error


def format_of(name: str) -> str:
    """Returns a file name's suffix in lower case: .tsv for both a.TSV and a.tsv.gz."""
    path = PurePosixPath(name.lower())
    return path.with_suffix("").suffix if path.suffix in DECOMPRESSORS else path.suffix


def is_compressed(name: str) -> bool:
    return PurePosixPath(name.lower()).suffix in DECOMPRESSORS


@contextmanager
def open_decompressed(file: File) -> Iterator[BinaryIO]:
    decompress = DECOMPRESSORS.get(PurePosixPath(file.name.lower()).suffix)
    with file.open() as raw:
        if decompress is None:
            yield raw
            return
        from backports.zstd import ZstdError

        try:
            yield decompress(raw)
        except (EOFError, OSError, lzma.LZMAError, zlib.error, ZstdError) as error:
            raise InputError(f"{file} cannot be decompressed: {error}. Copy it again.") from error


@contextmanager
def open_seekable(file: File, limit: int) -> Iterator[IO[bytes]]:
    """Opens a binary file for random access. A compressed one may unpack to `limit` bytes."""
    if not is_compressed(file.name):
        with file.local().open("rb") as plain:
            yield plain
        return
    with tempfile.TemporaryFile() as copy:
        with open_decompressed(file) as binary:
            while block := binary.read(1 << 20):
                if copy.tell() + len(block) > limit:
                    raise InputError(f"{file} unpacks to over {limit:,} bytes. Unpack it first.")
                copy.write(block)
        copy.seek(0)
        yield copy


def read_lines(
    file: File, encoding: str = "utf-8", lenient: bool = False, limit: int = LINE_CHARACTERS
) -> Iterator[str]:
    """Reads a user's file. If `lenient`, bytes that are not text become UNDECODABLE."""
    number = 0
    with open_decompressed(file) as binary:
        text = io.TextIOWrapper(binary, encoding, "paratune.mark" if lenient else "strict", "\n")
        try:
            for number, line in enumerate(iter(partial(text.readline, limit), ""), 1):
                if len(line) == limit:
                    raise InputError(
                        f"{file}, line {number}: it reaches the limit of {limit:,} "
                        "characters. Is this a text file whose lines end in LF?"
                    )
                yield line.lstrip("\ufeff").removesuffix("\n").rstrip("\r")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # The decoder is a block of lines ahead.
                number += error.object.count(b"\n", 0, error.start)
            raise InputError(
                f"{file}, line {number + 1}: these bytes are not {encoding} text. Name the file's "
                "encoding with --encoding (such as cp1252 or utf-16), or save it as UTF-8."
            ) from error


def read_own_lines(file: File) -> Iterator[str]:
    """Reads a file that paratune wrote. Its lines may be longer than those of a user's file."""
    return read_lines(file, limit=-1)


def within_memory(
    items: Iterable[T], length: Callable[[T], int], name: object, limit: int = TEXT_CHARACTERS
) -> Iterator[T]:
    """Passes on the segments of a text that will be held whole, and refuses one that is too big."""
    characters = 0
    for count, item in enumerate(items, 1):
        characters += length(item)
        if count > TEXT_SEGMENTS or characters > limit:
            raise InputError(
                f"{name} has over {TEXT_SEGMENTS:,} lines or {limit:,} characters, which "
                "is the limit for a text that is held in memory. Check the path, or split the file."
            )
        yield item


def one_line(text: str) -> str:
    return text if text.isprintable() else _BREAKS.sub(" ", text)


def unwrapped(text: str) -> str:
    """Trims the text, and makes one space of each line break and the indentation around it."""
    if "\n" not in text:
        return text.strip()
    return " ".join(filter(None, map(str.strip, text.split("\n"))))


def printable(text: str) -> str:
    """Replaces control characters, since users' text must not send escape codes to a terminal."""
    return _CONTROLS.sub("\ufffd", text)


def open_for_writing(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="\n")


def write_lines(path: Path, lines: Iterable[str]) -> int:
    count = 0
    with open_for_writing(path) as file:
        for line in lines:
            file.write(one_line(line) + "\n")
            count += 1
    return count


def in_step(
    first: Iterable[T], second: Iterable[U], first_name: object, second_name: object
) -> Iterator[tuple[T, U]]:
    """Works like zip, but refuses unequal lengths with a message that gives both."""
    rest, others, paired = iter(first), iter(second), 0
    surplus = 0
    for item in rest:
        try:
            other = next(others)
        except StopIteration:
            surplus = 1 + _count(rest)
            break
        yield item, other
        paired += 1
    extras = surplus, _count(others)
    if any(extras):
        first_count, second_count = (
            f"{'at least ' * (extra >= TEXT_SEGMENTS)}{paired + extra:,}" for extra in extras
        )
        raise InputError(
            f"{first_name} has {first_count} lines but {second_name} has {second_count}, so "
            f"line {paired + 1:,} has no partner. Align the two, line for line."
        )


def _count(rest: Iterator[object]) -> int:
    """Gives up on a very long rest, so that the refusal comes quickly."""
    return sum(1 for _ in islice(rest, TEXT_SEGMENTS))


def length_hint(lines: Sequence[str], expected: int) -> str:
    """Returns a sentence on why a file has the wrong number of lines, if the cause can be seen."""
    if len(lines) > expected and not "".join(lines[expected:]).strip():
        return " Its extra lines at the end are empty."
    if len(lines) < expected and any("\r" in line for line in lines):
        return " It has lone CRs, and only LF ends a line."
    return ""


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk
