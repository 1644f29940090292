"""A file or folder, wherever it is kept."""

import hashlib
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Protocol, Self


class File(Protocol):
    """Something to read. `str()` gives the name to show in messages."""

    @property
    def name(self) -> str: ...

    def open(self) -> BinaryIO: ...

    def local(self) -> Path:
        """Returns a path on this machine with the same content, for libraries that need one."""

    def fingerprint(self) -> str:
        """Returns a string that changes when the file's content does."""


class Location(ABC):
    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> Self: ...

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def size(self) -> int | None:
        """Returns the size in bytes, or None where there is no such file."""

    @abstractmethod
    def modified(self) -> float:
        """Returns the time of the file's last change, in seconds."""

    @abstractmethod
    def identity(self) -> Hashable:
        """Returns a value that every path to this file shares, or None for a folder or a pipe."""

    @abstractmethod
    def resolved(self) -> PurePosixPath:
        """Returns the full path without links. The file need not exist."""

    @abstractmethod
    def sha256(self) -> str: ...

    @abstractmethod
    def names(self) -> list[str]:
        """Returns the sorted names in a folder, or none where there is no such folder."""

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
        """Replaces the file. A reader sees the old content or the new, never a part."""

    @abstractmethod
    def create(self, content: bytes) -> bool:
        """Writes the file unless it exists. Of several different contents, one gets True."""

    @abstractmethod
    def take(self, path: Path) -> None:
        """Moves a local file here, all at once."""

    @abstractmethod
    def adopt(self, other: Self) -> None:
        """Moves or copies `other` here. Does nothing if a rival has removed `other`."""

    @abstractmethod
    def delete(self) -> None:
        """Removes the file, or the folder with everything in it, if it exists."""

    def rewrite(self, content: bytes) -> None:
        """Works like `write`, but the file keeps its permissions, and a link stays a link."""
        self.write(content)

    def remove_if_empty(self) -> None:  # noqa: B027
        """Removes the folder if it holds nothing. A bucket has no such folders."""

    def is_file(self) -> bool:
        return self.size() is not None

    def remove_file(self) -> None:
        """Removes the file if it exists, but never a folder."""
        if self.is_file():
            self.delete()

    def walk(self) -> Iterator[str]:
        """Yields the relative path of each file in the folder and in its subfolders."""
        for name in self.names():
            if (self / name).is_file():
                yield name
            else:
                yield from (f"{name}/{inner}" for inner in (self / name).walk())


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="paratune-")


def temporary_path(name: str) -> Path:
    """Returns a new path that ends in `name` and is removed when the process exits."""
    return Path(tempfile.mkdtemp(dir=_temporary_folder().name)) / name
