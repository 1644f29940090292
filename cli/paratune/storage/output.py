"""Runs a task into its output folder: at most once, and whole or not at all."""

import json
import logging
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from paratune import progress
from paratune.errors import InputError, ParatuneError
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.location import Location
from paratune.storage.lock import locked
from paratune.storage.result import MANIFEST, PARTIAL, Result, find_result, open_result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

logger = logging.getLogger(__name__)
Work = Callable[[Workspace], object]
_LOCK, _STATE, _PROGRESS = ".lock", "state-", "progress"


@dataclass(frozen=True)
class Destination:
    path: str | Path
    force: bool = False  # replace what another command left there


Out = str | Path | Destination


def produce(task: Task, out: Out, work: Work) -> Result:
    """Call `work` and publish the files it writes, unless `out` already holds this result."""
    # These need pydantic, which is too slow to import for a command that only prints.
    from paratune.storage.commit import finish_commit, publish
    from paratune.storage.manifest import Manifest, Stopwatch

    destination = out if isinstance(out, Destination) else Destination(out)
    location, key = locate(destination.path), task.key()
    with _exclusive(location):
        finish_commit(location)
        if result := current_result(location, key):
            logger.info("%s is up to date", location)
            (location / PARTIAL).delete()
            return result
        _refuse_to_overwrite(location, key, destination.force)
        if task.editable and not destination.force and find_result(location):
            raise InputError(
                f"Files in {location} were changed or moved, and may hold someone's work. "
                "Choose another --out, or add --force to replace them."
            )
        stopwatch = Stopwatch()
        with _workspace(location, key) as workspace, _recording_progress(location, "all"):
            work(workspace)
            manifest = Manifest.describe(task, key, workspace, stopwatch.read())
            publish(location, workspace.files, manifest, f"attempt-{uuid.uuid4().hex}")
        result = open_result(location)
    if result.manifest.key != key:
        raise InputError(f"Another command wrote {location} meanwhile. Choose another --out.")
    return result


def contribute(task: Task, out: Out, part: str, work: Work) -> None:
    """Call `work` to add to the saved state of `task`, beside other processes doing the same."""
    destination = out if isinstance(out, Destination) else Destination(out)
    location, key = locate(destination.path), task.key()
    if current_result(location, key):
        logger.info("%s is up to date", location)
        return
    _refuse_to_overwrite(location, key, destination.force)
    with (
        tempfile.TemporaryDirectory(prefix="paratune-") as scratch,
        _recording_progress(location, part),
    ):
        work(Workspace(Path(scratch), Path(scratch), _state(location, key)))


def current_result(location: Location, key: str) -> Result | None:
    """The result at `location`, if it is whole and was made by the task with this key."""
    if not (location / MANIFEST).is_file():
        return None
    with suppress(InputError):  # a manifest that is not ours is no result
        result = find_result(location)
        if result and result.manifest.key == key and result.is_whole():
            return result
    return None


def recorded_progress(location: Location) -> list[progress.Progress]:
    """How far the processes that are writing `location` have come."""
    folder = location / PARTIAL / _PROGRESS
    contents = [(folder / n).read_if_present() for n in folder.names() if n.endswith(".json")]
    return [progress.Progress(**json.loads(content)) for content in contents if content]


def _state(location: Location, key: str) -> Location:
    return location / PARTIAL / f"{_STATE}{key[:16]}"


def _refuse_to_overwrite(location: Location, key: str, force: bool) -> None:
    if force:
        return
    remedy = "Choose another --out, or add --force to replace it."
    names = set(location.names()) - {_LOCK}
    states = {name for name in (location / PARTIAL).names() if name.startswith(_STATE)}
    if result := find_result(location):
        if result.manifest.key != key:
            raise InputError(
                f"{location} holds the result of `{result.manifest.command}` with other options "
                f"or inputs. {remedy}"
            )
    elif states - {_state(location, key).name}:
        raise InputError(f"{location} holds the unfinished work of another command. {remedy}")
    elif names and PARTIAL not in names:
        raise InputError(f"{location} holds other files, such as {min(names)}. {remedy}")


@contextmanager
def _exclusive(location: Location) -> Iterator[None]:
    """Buckets have no locks: there, rivals both run, and the commit picks one."""
    with ExitStack() as stack:
        if isinstance(location, LocalPath):
            if not os.path.lexists(location.path):
                stack.callback(_remove_if_empty, location.path)
            stack.enter_context(locked(location.path / _LOCK))
            stack.callback(_remove_if_empty, location.path / PARTIAL)
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _workspace(location: Location, key: str) -> Iterator[Workspace]:
    if isinstance(location, LocalPath):
        # On the output's own disk, so that publishing is a rename. A killed run leaves one behind.
        root = location / PARTIAL / "work"
        root.delete()
    else:
        root = LocalPath(tempfile.mkdtemp(prefix="paratune-"))
    state = _state(location, key)
    resuming = bool(state.names())
    try:
        for name in ("files", "scratch"):
            (root.path / name).mkdir(parents=True)
        yield Workspace(root.path / "files", root.path / "scratch", state)
    except InputError:
        if not resuming:  # or the corrected command would be refused because of this one
            state.delete()
        raise
    finally:
        root.delete()


@contextmanager
def _recording_progress(location: Location, part: str) -> Iterator[None]:
    folder = location / PARTIAL / _PROGRESS

    def record(state: progress.Progress) -> None:
        with suppress(ParatuneError, OSError):  # the work matters more than news of it
            (folder / f"{part}.json").write(json.dumps(asdict(state)).encode())

    try:
        with progress.listening(record, 1 if isinstance(location, LocalPath) else 5):
            yield
    finally:
        if part == "all":
            folder.delete()
