"""Reads and writes lines of text. Only LF ends a line."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO, TextIO, TypeVar, cast

from backports import zstd

from paratune.errors import InputError
from paratune.limits import LINE_CHARACTERS, TEXT_CHARACTERS, TEXT_SEGMENTS
from paratune.storage.location import File

T = TypeVar("T")
U = TypeVar("U")

# The file is open already, and may be a bucket's stream. xopen would make these same calls, but
# with more exceptions to catch, and with zstd's limit on memory lifted to 2 GB.
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
    ".zst": zstd.open,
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


def compressed(content: bytes, name: str) -> bytes:
    """Returns what a file of this name stores for the content."""
    if (open_packed := DECOMPRESSORS.get(PurePosixPath(name.lower()).suffix)) is None:
        return content
    with open_packed(packed := io.BytesIO(), "wb") as file:
        file.write(content)
    return packed.getvalue()


@contextmanager
def open_decompressed(file: File) -> Iterator[BinaryIO]:
    decompress = DECOMPRESSORS.get(PurePosixPath(file.name.lower()).suffix)
    with file.open() as raw:
        if decompress is None:
            yield raw
            return
        try:
            yield decompress(raw)
        except (EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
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
    """Streams a user's file, without its line ends and byte-order marks.

    Args:
        lenient: Bytes that are not text become UNDECODABLE, and are not refused.
        limit: A line of this many characters is refused.
    """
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


def joined(lines: Iterable[str], limit: int, refusal: str) -> str:
    """Joins the lines of a file that is parsed whole, unless they pass `limit` characters."""
    text = io.StringIO(newline="\n")
    for line in lines:
        text.write(line + "\n")
        if text.tell() > limit:
            raise InputError(refusal)
    return text.getvalue()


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
    ended: Any = object()
    pairs = zip_longest(first, second, fillvalue=ended)
    for paired, pair in enumerate(pairs):
        if pair[0] is ended or pair[1] is ended:
            # A very long rest is not counted to its end, so that the refusal comes quickly.
            extra = 1 + sum(1 for _ in islice(pairs, TEXT_SEGMENTS - 1))
            longer = f"{'at least ' * (extra == TEXT_SEGMENTS)}{paired + extra:,}"
            counts = [f"{paired:,}" if item is ended else longer for item in pair]
            raise InputError(
                f"{first_name} has {counts[0]} lines but {second_name} has {counts[1]}, so "
                f"line {paired + 1:,} has no partner. Align the two, line for line."
            )
        yield pair


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk
