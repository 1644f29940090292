"""A file or folder, wherever it is kept."""

import hashlib
import tempfile
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import BinaryIO, Protocol, Self


class File(Protocol):
    """Something to read. `str()` gives the name to show in messages."""

    @property
    def name(self) -> str: ...

    def open(self) -> BinaryIO: ...

    def local(self) -> Path:
        """A path on this machine with the same content, for libraries that need one."""

    def fingerprint(self) -> str:
        """A string that changes when the file's content does."""


class Location(ABC):
    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def size(self) -> int | None:
        """The size in bytes, or None where there is no such file."""

    @abstractmethod
    def names(self) -> list[str]:
        """What a folder holds directly, sorted; nothing where there is no such folder."""

    @abstractmethod
    def open(self) -> BinaryIO: ...

    @abstractmethod
    def local(self) -> Path: ...

    @abstractmethod
    def fingerprint(self) -> str: ...

    @abstractmethod
    def read_if_present(self) -> bytes | None: ...

    @abstractmethod
    def write(self, content: bytes) -> None:
        """Replace the file. A reader sees the old content or the new, never a part."""

    @abstractmethod
    def create(self, content: bytes) -> bool:
        """Write the file unless it exists. Of several writers, exactly one gets True."""

    @abstractmethod
    def take(self, path: Path) -> None:
        """Move a local file here, all at once."""

    @abstractmethod
    def adopt(self, other: Self) -> None:
        """Give this file the content of `other`, which may vanish. Does nothing if it has."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the file, or the folder with all in it, if it exists."""

    def is_file(self) -> bool:
        return self.size() is not None


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="paratune-")


def temporary_path(name: str) -> Path:
    """A new path that ends in `name` and is removed when the process exits."""
    return Path(tempfile.mkdtemp(dir=_temporary_folder().name)) / name
