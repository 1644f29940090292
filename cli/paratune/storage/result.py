"""Reads a finished output folder, and checks its files against the manifest."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from paratune.errors import InputError
from paratune.storage.location import Location, sha256_of

if TYPE_CHECKING:
    from paratune.storage.manifest import Manifest, StoredFile

MANIFEST = "manifest.json"
PARTIAL = ".partial"  # all that an unfinished run keeps lies under this folder


@dataclass(frozen=True)
class Result:
    location: Location
    manifest: "Manifest"

    def __str__(self) -> str:
        return str(self.location)

    def file(self, name: str) -> "CheckedFile":
        if name not in self.manifest.files:
            raise InputError(
                f"{self} is the output of `{self.manifest.command}` and has no {name}. "
                f"It holds: {', '.join(self.manifest.files)}."
            )
        return CheckedFile(self.location / name, self.manifest.files[name])

    def read(self, name: str) -> bytes:
        with self.file(name).open() as file:
            return file.read()

    def is_whole(self) -> bool:
        """A quick look at sizes. Checksums are verified when a file is read."""
        files = self.manifest.files.items()
        return all((self.location / name).size() == file.bytes for name, file in files)


def find_result(location: Location) -> Result | None:
    content = (location / MANIFEST).read_if_present()
    if content is None:
        return None
    from paratune.storage.manifest import Manifest  # pydantic is slow to import

    return Result(location, Manifest.parse(content, location / MANIFEST))


def open_result(location: Location) -> Result:
    if result := find_result(location):
        return result
    if PARTIAL in location.names():
        raise InputError(f"{location} is unfinished. Run its command again to finish it.")
    if location.names():
        raise InputError(
            f"{location} is a folder without {MANIFEST}, so it is not a finished result. "
            "Name a file in it instead."
        )
    raise InputError(f"{location}: no such file or output folder. Check the path.")


def fingerprint_of(location: Location) -> str:
    """For an input that may be a file or an output folder."""
    if location.is_file():
        return location.fingerprint()
    return open_result(location).manifest.fingerprint()


@dataclass(frozen=True)
class CheckedFile:
    location: Location
    expected: "StoredFile"

    def __str__(self) -> str:
        return str(self.location)

    @property
    def name(self) -> str:
        return self.location.name

    def open(self) -> BinaryIO:
        if self.location.size() != self.expected.bytes:
            raise self._altered()
        return io.BufferedReader(_HashingReader(self.location.open(), self._verify), 1 << 20)

    def local(self) -> Path:
        path = self.location.local()
        self._verify(sha256_of(path))
        return path

    def fingerprint(self) -> str:
        return f"sha256:{self.expected.sha256}"

    def _verify(self, sha256: str) -> None:
        if sha256 != self.expected.sha256:
            raise self._altered()

    def _altered(self) -> InputError:
        return InputError(
            f"{self} is missing or differs from its checksum in {MANIFEST}. Delete the file and "
            "run its command again or, if you edited it on purpose, give the file's own path."
        )


class _HashingReader(io.RawIOBase):
    def __init__(self, source: BinaryIO, at_end: Callable[[str], None]) -> None:
        self._source, self._at_end, self._hash = source, at_end, hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._source.read(len(buffer))
        self._hash.update(chunk)
        if not chunk:
            self._at_end(self._hash.hexdigest())
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        self._source.close()
        super().close()
