"""Reads a finished output folder, and checks its files against the manifest."""

import hashlib
import io
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, BinaryIO

from paratune.errors import InputError
from paratune.storage.location import Location, sha256_of
from paratune.storage.task import Task

if TYPE_CHECKING:
    from paratune.storage.manifest import Manifest, StoredFile

MANIFEST = "manifest.json"
PARTIAL = ".partial"  # An unfinished run keeps everything under this folder.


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

    def fingerprint(self) -> str:
        """Counts edited files too, or what was made from the folder would still seem up to date."""
        edits = [(self.location / name).fingerprint() for name in self.edited_files()]
        return " ".join([self.manifest.fingerprint(), *edits])

    def is_whole(self) -> bool:
        """Makes a quick check that no file is missing or edited. Reading verifies each in full."""
        present = all((self.location / name).is_file() for name in self.manifest.files)
        return present and not self.edited_files()

    def edited_files(self, thorough: bool = False) -> list[str]:
        """Returns the files that exist but differ from the manifest.

        Unless the check is `thorough`, a file of the right size is read only if it is newer
        than the manifest.
        """
        record, edited = self.location / MANIFEST, []
        written = record.modified() if not thorough and record.is_file() else -math.inf
        for name, stored in self.manifest.files.items():
            file = self.location / name
            if (size := file.size()) is not None and (
                size != stored.bytes
                or (file.modified() > written and file.sha256() != stored.sha256)
            ):
                edited.append(name)
        return edited

    def is_from(self, task: Task, key: str) -> bool:
        """Tells whether this task, whose key is `key`, made the result."""
        if self.manifest.key != key or self.manifest.revision is not None:
            return self.manifest.key == key
        # The keys of version 0.1.0 leave out a file's format, so the suffixes must agree too.
        return _suffixes(self.manifest.inputs) == _suffixes(item.path for item in task.inputs())


def _suffixes(paths: Iterable[str]) -> set[str]:
    return {"".join(PurePosixPath(path.lower()).suffixes[-2:]) for path in paths} - {""}


def find_result(location: Location) -> Result | None:
    content = (location / MANIFEST).read_if_present()
    if content is None:
        return None
    from paratune.storage.manifest import Manifest  # pydantic is slow to import.

    return Result(location, Manifest.parse(content, location / MANIFEST))


def readable_result(location: Location) -> Result | None:
    """Like `find_result`, but takes a damaged or foreign manifest for no result."""
    from paratune.storage.manifest import Manifest

    content = (location / MANIFEST).read_if_present()
    with suppress(InputError):
        return Result(location, Manifest.parse(content or b"", location / MANIFEST))
    return None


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
    """Returns the fingerprint of an input that may be a file or an output folder."""
    return location.fingerprint() if location.is_file() else open_result(location).fingerprint()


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
            f"{self} is missing or differs from its checksum in {MANIFEST}. If you edited it on "
            "purpose, give the file's own path. If not, delete it and run its command again."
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
