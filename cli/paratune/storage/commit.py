"""Publishes an output folder so that crashes and rival writers leave one whole result.

Each attempt stores its files under a name of its own. The first to create `commit.json` wins.
From then on anyone may finish the job, since moving the winner's files into place and writing
its manifest gives the same result however often it is done.
"""

import json
from pathlib import Path

from paratune.errors import InputError
from paratune.storage.local import DRAFT
from paratune.storage.location import Location
from paratune.storage.manifest import Manifest
from paratune.storage.result import MANIFEST, PARTIAL, Result, find_result

_COMMIT, _REPLACED = "commit.json", "replaced.json"


def publish(out: Location, files: Path, manifest: Manifest, attempt: str) -> None:
    for name in manifest.files:
        (out / PARTIAL / attempt / name).take(files / name)
    record = {"attempt": attempt, "manifest": manifest.serialised().decode()}
    (out / PARTIAL / _COMMIT).create(json.dumps(record).encode())
    finish_commit(out)


def finish_commit(out: Location) -> None:
    """Carry out the commit that is on record, if there is one."""
    content = (out / PARTIAL / _COMMIT).read_if_present()
    if content is None:
        return
    record = json.loads(content)
    manifest = Manifest.parse(record["manifest"].encode(), out / PARTIAL / _COMMIT)
    previous = _previous_result(out)
    # A rival may have published the same task and tidied up before this commit was made.
    if not (previous and previous.manifest.key == manifest.key and previous.is_whole()):
        if previous:
            (out / PARTIAL / _REPLACED).write(previous.manifest.serialised())
            (out / MANIFEST).delete()
        _remove_replaced_files(out, manifest)
        for name in manifest.files:
            (out / name).adopt(out / PARTIAL / record["attempt"] / name)
        (out / MANIFEST).write(manifest.serialised())
    for name in out.names():
        if name.startswith(DRAFT):  # the manifest of a run that was killed while writing it
            (out / name).delete()
    (out / PARTIAL / _COMMIT).delete()
    (out / PARTIAL).delete()


def _remove_replaced_files(out: Location, manifest: Manifest) -> None:
    """By a copy of their manifest, which outlasts a kill between two of them."""
    if content := (out / PARTIAL / _REPLACED).read_if_present():
        replaced = Manifest.parse(content, out / PARTIAL / _REPLACED)
        for name in replaced.files.keys() - manifest.files.keys():
            (out / name).delete()


def _previous_result(out: Location) -> Result | None:
    try:
        return find_result(out)
    except InputError:  # someone else's manifest.json, which --force has allowed us to replace
        return None
