"""Who may read what paratune writes.

Cached text, working copies and temporary files are for their owner alone. An output is no more
readable than its least readable input. Otherwise the umask decides, so a team can share a volume.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

from paratune.storage.destination import input_files
from paratune.storage.local import STANDARD_INPUT, LocalPath, writing
from paratune.storage.task import Task


def private_cache(name: str) -> Path:
    """Returns a folder for this user alone, also where a team shares the cache."""
    from paratune.storage.download import cache_folder

    with writing(folder := cache_folder() / f"{name}-{os.getuid()}"):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def withheld(task: Task, folder: Path) -> int:
    """Returns the permission bits that the task's outputs must lack, in this existing folder.

    An input is private if its file is, or if it lies in a private folder and the output does not.
    """
    files = [file for file in input_files(task, local_only=True) if isinstance(file, LocalPath)]
    subfolders = [file for file in files if not file.name.startswith(".") and file.path.is_dir()]
    files += [LocalPath(path) for each in subfolders for path in each.path.rglob("*")]
    around = Path(os.path.realpath(folder))
    holders = {Path(f.resolved()).parent for f in files if str(f.path) != STANDARD_INPUT}
    # Each guard is a file's or folder's status, with the bit that would open it to everyone.
    guards = [(status, stat.S_IROTH) for file in files if (status := file.status())]
    for holder in holders - {around, *around.parents}:
        with suppress(OSError):
            guards.append((holder.stat(), stat.S_IXOTH))
    own, bits = folder.stat(), 0
    group = own.st_gid if own.st_mode & stat.S_ISGID else os.getegid()
    for status, everyone in guards:
        if not status.st_mode & everyone:
            same_team = status.st_mode & (everyone << 3) and status.st_gid == group
            bits |= stat.S_IRWXO if same_team else stat.S_IRWXG | stat.S_IRWXO
    return bits


def restrict(path: Path, bits: int) -> None:
    """Takes these permissions from a file or folder."""
    # Some volumes have no permissions of their own, and a colleague's folder cannot be changed.
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & bits:
            path.chmod(mode & ~bits)
