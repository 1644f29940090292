"""Lets one process at a time write a local folder."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from paratune.errors import InputError

logger = logging.getLogger(__name__)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock on the file `path`, which is removed afterwards."""
    while True:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("a")
        except FileNotFoundError:  # the last holder has just removed the folder
            continue
        except OSError as error:
            raise InputError(
                f"Cannot write to {error.filename}: {error.strerror}. Choose another --out."
            ) from error
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                logger.info("Waiting for the process that holds %s", path)
                fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink == 0:  # the last holder removed this file
                continue
            try:
                yield
            finally:
                with suppress(FileNotFoundError):
                    path.unlink()
            return
