"""What an output folder holds until its result is whole, and the commit that makes it so.

Each attempt stores its files under a name of its own. The first to create `commit.json` wins.
From then on anyone may finish the job, since moving the winner's files into place and writing
its manifest gives the same result however often it is done. A commit names the manifest that its
command found when it began. If the folder has another one by now, the commit is dropped.

Only the names below are ever tidied away, so a user's own `.partial` or `.lock` survives.
"""

import hashlib
import json
import re
import uuid
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from paratune.storage.local import is_draft
from paratune.storage.location import Location
from paratune.storage.result import MANIFEST, PARTIAL, readable_result

if TYPE_CHECKING:
    from paratune.storage.manifest import Manifest

LOCK = ".lock"
WORK, PROGRESS = f"{PARTIAL}/work", f"{PARTIAL}/progress"
RESCUED = f"{PARTIAL}/rescued"  # This keeps what a program wrote if it could not be stored.
COMMIT, REPLACED = f"{PARTIAL}/commit.json", f"{PARTIAL}/replaced.json"
_STATE = re.compile(r"state-([0-9a-f]{16})")
_ATTEMPT = re.compile(r"attempt-[0-9a-f]{32}")


def short_key(key: str) -> str:
    return key[:16]


def state_folder(out: Location, key: str) -> Location:
    """Returns where the task with this key keeps its checkpoints and finished shards."""
    return out / PARTIAL / f"state-{short_key(key)}"


def is_committing(out: Location) -> bool:
    return (out / COMMIT).is_file()


def saved_keys(out: Location) -> set[str]:
    """Returns the short key of each task that has saved its state in the folder."""
    return {match[1] for name in (out / PARTIAL).names() if (match := _STATE.fullmatch(name))}


def other_names(out: Location) -> list[str]:
    """Returns what the folder holds besides paratune's unfinished work."""
    found = []
    for name in out.names():
        if name == PARTIAL and not (out / name).is_file():
            found += [f"{name}/{inner}" for inner in (out / name).names() if not _is_own(inner)]
        elif not is_draft(name) and not (name == LOCK and not (out / name).size()):
            found.append(name)
    return found


def tidy(out: Location) -> None:
    """Removes all unfinished work. The commit goes last, so that a kill here is mended too."""
    for name in filter(is_draft, out.names()):
        (out / name).remove_file()
    for name in filter(_is_own, (out / PARTIAL).names()):
        if f"{PARTIAL}/{name}" != COMMIT:
            (out / PARTIAL / name).delete()
    (out / COMMIT).remove_file()
    (out / PARTIAL).remove_if_empty()


def _is_own(name: str) -> bool:
    fixed = f"{PARTIAL}/{name}" in (WORK, PROGRESS, RESCUED, COMMIT, REPLACED)
    return fixed or is_draft(name) or bool(_STATE.fullmatch(name) or _ATTEMPT.fullmatch(name))


def manifest_checksum(out: Location) -> str | None:
    content = (out / MANIFEST).read_if_present()
    return None if content is None else hashlib.sha256(content).hexdigest()


def publish(out: Location, files: Path, manifest: "Manifest", replaces: str | None) -> None:
    """`replaces` is the `manifest_checksum` that the folder had when the work began."""
    attempt = f"attempt-{uuid.uuid4().hex}"
    for name in manifest.files:
        (out / PARTIAL / attempt / name).take(files / name)
    record = {"attempt": attempt, "manifest": manifest.serialised().decode(), "replaces": replaces}
    (out / COMMIT).create(json.dumps(record).encode())
    finish_commit(out)
    (out / PARTIAL / attempt).delete()  # A rival that won may have tidied up before this upload.


def finish_commit(out: Location) -> None:
    """Carries out the commit that is on record, if there is one."""
    from paratune.storage.manifest import Manifest  # pydantic is slow to import.

    content = (out / COMMIT).read_if_present()
    if content is None:
        return
    record = json.loads(content)
    manifest = Manifest.parse(record["manifest"].encode(), out / COMMIT)
    staged, present = out / PARTIAL / record["attempt"], manifest_checksum(out)
    # With no manifest, the folder is new or this commit was cut off. With one, no file has been
    # moved yet, so a staged file is missing only if a rival has tidied it away.
    if present is None or (
        present == record.get("replaces")
        and all((staged / name).is_file() for name in manifest.files)
    ):
        _remove_previous_result(out, manifest)
        for name in manifest.files:
            (out / name).adopt(staged / name)
        (out / MANIFEST).write(manifest.serialised())
    tidy(out)


def _remove_previous_result(out: Location, manifest: "Manifest") -> None:
    """Copies the old manifest first, so that a killed run can still tell which files to remove."""
    if previous := readable_result(out):
        if previous.manifest == manifest:
            return  # Another process has just finished this very commit.
        (out / REPLACED).write(previous.manifest.serialised())
        (out / MANIFEST).remove_file()
    if content := (out / REPLACED).read_if_present():
        for name in manifest.parse(content, out / REPLACED).files.keys() - manifest.files.keys():
            (out / name).remove_file()
            for folder in PurePosixPath(name).parents[:-1]:
                (out / str(folder)).remove_if_empty()
