"""Files, folders and pipes on this machine, and the lock on an output folder."""

import errno
import fcntl
import itertools
import logging
import os
import re
import shutil
import stat
import sys
import uuid
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Self

from paratune.errors import InputError
from paratune.storage.location import Location, sha256_of, temporary_path

logger = logging.getLogger(__name__)
STANDARD_INPUT = "-"
DRAFT = ".draft-"  # A file's name starts with this until the file is whole.
# These errors come from the path that was chosen, so trying again would not help.
_BAD_PLACE = {
    errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EISDIR, errno.EEXIST,
    errno.ENAMETOOLONG, errno.ELOOP,
}  # fmt: skip


def is_draft(name: str) -> bool:
    return bool(re.fullmatch(f"{re.escape(DRAFT)}[0-9a-f]{{32}}", name))


@contextmanager
def writing(place: object) -> Iterator[None]:
    """Explains a failure to write to `place`, such as a read-only folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in _BAD_PLACE:
            raise
        in_the_way = error.errno in (errno.EEXIST, errno.ENOTDIR)
        cause = "a file is in the way" if in_the_way else error.strerror
        raise InputError(
            f"Cannot write to {place}: {cause}. Choose a folder that you may write to."
        ) from error


class LocalPath(Location):
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def __str__(self) -> str:
        return "standard input" if str(self.path) == STANDARD_INPUT else str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> Self:
        return type(self)(self.path.parent)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    def _readable(self) -> Path:
        path = self.path
        streamed = str(path) == STANDARD_INPUT or path.is_fifo() or path.is_char_device()
        return _spool(path) if streamed else path

    def size(self) -> int | None:
        with self._reading():
            path = self._readable()
            return path.stat().st_size if path.is_file() else None

    def modified(self) -> float:
        return self.path.stat().st_mtime

    def status(self) -> os.stat_result | None:
        """Returns the status of a plain file, which standard input may be too."""
        with suppress(OSError):
            status = os.fstat(0) if str(self.path) == STANDARD_INPUT else self.path.stat()
            return status if stat.S_ISREG(status.st_mode) else None
        return None

    def identity(self) -> Hashable:
        status = self.status()
        return status and (status.st_dev, status.st_ino)

    def resolved(self) -> PurePosixPath:
        return PurePosixPath(os.path.realpath(self.path))

    def sha256(self) -> str:
        path = self.local()
        status = path.stat()
        return _checksum(path.resolve(), status.st_size, status.st_ctime_ns)

    def names(self) -> list[str]:
        with self._reading(), suppress(FileNotFoundError, NotADirectoryError):
            return sorted(entry.name for entry in self.path.iterdir())
        return []

    def open(self) -> BinaryIO:
        try:
            return self._readable().open("rb")
        except OSError as error:
            raise InputError(f"{self}: {error.strerror}. Check the path.") from error

    def local(self) -> Path:
        self.open().close()  # A missing file is reported here, and not by some library.
        return self._readable()

    def fingerprint(self) -> str:
        return f"sha256:{self.sha256()}"

    def read_if_present(self) -> bytes | None:
        with self._reading(), suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return self.path.read_bytes()
        return None

    def write(self, content: bytes) -> None:
        with self._draft() as draft:
            draft.write_bytes(content)

    def rewrite(self, content: bytes) -> None:
        status = self.path.stat()
        with LocalPath(self.path.resolve())._draft() as draft:
            draft.touch(0o600)
            draft.write_bytes(content)
            with suppress(PermissionError):  # Only root may give a file to another user.
                os.chown(draft, status.st_uid, status.st_gid)
            draft.chmod(stat.S_IMODE(status.st_mode))

    def create(self, content: bytes) -> bool:
        # Local output folders are locked by their writer, so nobody comes in between.
        if self.is_file():
            return False
        self.write(content)
        return True

    def take(self, path: Path) -> None:
        with self._draft() as draft:
            shutil.move(path, draft)  # Across file systems this copies, so it needs a draft too.

    def adopt(self, other: Self) -> None:
        with writing(self), suppress(FileNotFoundError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.remove_if_empty()
            other.path.replace(self.path)

    def delete(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            with writing(self.parent), suppress(FileNotFoundError, NotADirectoryError):
                self.path.unlink()

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self.path.rmdir()

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """Yields a path to write, and then puts that file in this one's place all at once."""
        draft = self.path.with_name(f"{DRAFT}{uuid.uuid4().hex}")
        with writing(self):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield draft
                with draft.open("rb") as file:
                    os.fsync(file.fileno())
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _BAD_PLACE:
                raise
            suspect = "its permissions" if isinstance(error, PermissionError) else "the path"
            raise InputError(f"{str(self)[:500]}: {error.strerror}. Check {suspect}.") from error


@cache
def _checksum(path: Path, _size: int, _changed: int) -> str:
    return sha256_of(path)


@cache
def _spool(pipe: Path) -> Path:
    """Copies a pipe to a file, since an input is read for its fingerprint and again for use."""
    copy = temporary_path("pipe")
    with copy.open("wb") as target:
        if str(pipe) == STANDARD_INPUT:
            shutil.copyfileobj(sys.stdin.buffer, target)
        else:
            with pipe.open("rb") as source:
                shutil.copyfileobj(source, target)
    return copy


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Lets one process at a time hold the file `path`, and removes it unless it has content.

    filelock leaves its file behind, but a finished folder holds only what its manifest lists.
    """
    attempts = itertools.count()
    while True:
        try:
            with writing(path.parent):
                path.parent.mkdir(parents=True, exist_ok=True)
                file = path.open("a")
        except FileNotFoundError as error:
            if next(attempts) > 100:
                raise InputError(f"Cannot create {path.parent}. Choose another --out.") from error
            continue  # The last holder may just have removed the folder.
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                logger.info("Waiting for the process that holds %s", path)
                fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink == 0:  # The last holder removed this file.
                continue
            try:
                yield
            finally:
                if not os.fstat(file.fileno()).st_size:
                    path.unlink(missing_ok=True)
            return
