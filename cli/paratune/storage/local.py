"""Files and folders on this machine, and pipes."""

import os
import shutil
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, Self

from paratune.errors import InputError
from paratune.storage.location import Location, sha256_of, temporary_path

STANDARD_INPUT = "-"
DRAFT = ".draft-"  # starts the name of a file until it is whole


class LocalPath(Location):
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def __str__(self) -> str:
        return "standard input" if str(self.path) == STANDARD_INPUT else str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    def _readable(self) -> Path:
        path = self.path
        streamed = str(path) == STANDARD_INPUT or path.is_fifo() or path.is_char_device()
        return _spool(path) if streamed else path

    def size(self) -> int | None:
        try:
            path = self._readable()
            return path.stat().st_size if path.is_file() else None
        except PermissionError as error:
            raise InputError(f"{self}: {error.strerror}. Check its permissions.") from error

    def names(self) -> list[str]:
        try:
            return sorted(entry.name for entry in self.path.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []

    def open(self) -> BinaryIO:
        try:
            return self._readable().open("rb")
        except OSError as error:
            raise InputError(f"{self}: {error.strerror}. Check the path.") from error

    def local(self) -> Path:
        self.open().close()  # a missing file is reported here, not by some library
        return self._readable()

    def fingerprint(self) -> str:
        path = self.local()
        status = path.stat()
        return _checksum(path.resolve(), status.st_size, status.st_ctime_ns)

    def read_if_present(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, content: bytes) -> None:
        draft = self._draft()
        try:
            draft.write_bytes(content)
            self.take(draft)
        finally:
            draft.unlink(missing_ok=True)

    def create(self, content: bytes) -> bool:
        # Local output folders are locked by their writer, so nobody comes in between.
        if self.is_file():
            return False
        self.write(content)
        return True

    def take(self, path: Path) -> None:
        draft = self._draft()
        shutil.move(path, draft)  # across file systems this copies, hence the draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(self.path)

    def adopt(self, other: Self) -> None:
        with suppress(FileNotFoundError):
            other.path.replace(self.path)

    def delete(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            self.path.unlink(missing_ok=True)

    def _draft(self) -> Path:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return self.path.with_name(f"{DRAFT}{uuid.uuid4().hex}")


@cache
def _checksum(path: Path, _size: int, _changed: int) -> str:
    return f"sha256:{sha256_of(path)}"


@cache
def _spool(pipe: Path) -> Path:
    """A pipe can be read only once, and an input is read for its fingerprint and again for use."""
    copy = temporary_path("pipe")
    with copy.open("wb") as target:
        if str(pipe) == STANDARD_INPUT:
            shutil.copyfileobj(sys.stdin.buffer, target)
        else:
            with pipe.open("rb") as source:
                shutil.copyfileobj(source, target)
    return copy
