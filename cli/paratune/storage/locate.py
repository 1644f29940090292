"""Turns what the user typed into a `Location`."""

from pathlib import Path

from paratune.errors import InputError
from paratune.storage.local import LocalPath
from paratune.storage.location import Location


def locate(path: str | Path) -> Location:
    text = str(path)
    if not text:
        raise InputError("A path is empty. Is a shell variable unset?")
    if "://" in text:
        from paratune.storage.bucket import BucketPath

        return BucketPath.parse(text)
    return LocalPath(text)
