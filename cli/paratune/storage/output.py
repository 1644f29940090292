"""Runs a task into its output folder: at most once, and whole or not at all."""

import json
import logging
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from paratune import progress
from paratune.errors import InputError, ParatuneError
from paratune.storage import unfinished, usage
from paratune.storage.destination import Destination, Guard, current_result
from paratune.storage.local import LocalPath, locked, writing
from paratune.storage.locate import locate
from paratune.storage.location import Location
from paratune.storage.privacy import restrict, withheld
from paratune.storage.result import MANIFEST, PARTIAL, Result, open_result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

logger = logging.getLogger(__name__)
Work = Callable[[Workspace], object]
Out = str | Path | Destination


def produce(task: Task, out: Out, work: Work) -> Result:
    """Calls `work` and publishes the files it writes, unless `out` already holds this result.

    Args:
        task: The options and inputs, which identify the result.
        out: A folder or bucket URL, or a `Destination` that also says what may be replaced.
        work: Writes the result into the workspace's `files`, and checkpoints into its `state`.
    """
    # pydantic is too slow to import for a command that only prints.
    from paratune.storage.manifest import Manifest, Stopwatch

    destination = out if isinstance(out, Destination) else Destination(out)
    location, key = locate(destination.path), task.key()
    guard = Guard(task, key, destination)
    with _exclusive(location):
        unfinished.finish_commit(location)
        replaces = unfinished.manifest_checksum(location)
        result = None if destination.recompute else current_result(location, key, task)
        if result and not (destination.force and result.edited_files(thorough=True)):
            logger.info("%s is up to date", location)
            return result
        guard.check_folder()
        stopwatch, private = Stopwatch(), _hide_unfinished_work(task, location)
        with _workspace(location, key) as workspace, _recording_progress(location, "all"):
            with usage.accounting(workspace.state) as ledger:
                work(workspace)
            manifest = Manifest.describe(task, key, workspace, stopwatch.read(), ledger.total())
            if unfinished.manifest_checksum(location) == replaces:  # Or else a rival has won.
                guard.check_files(manifest.files)
            for name in manifest.files:
                restrict(workspace.files / name, private)
            unfinished.publish(location, workspace.files, manifest, replaces)
        if isinstance(location, LocalPath):
            restrict(location.path / MANIFEST, private)
        result = open_result(location)
    if result.manifest.key != key:
        raise InputError(f"Another command wrote {location} meanwhile. Choose another --out.")
    return result


def contribute(task: Task, out: Out, part: str, work: Work) -> None:
    """Calls `work` to add to the saved state of `task`, beside other processes doing the same."""
    destination = out if isinstance(out, Destination) else Destination(out)
    location, key = locate(destination.path), task.key()
    if not destination.recompute and current_result(location, key, task):
        logger.info("%s is up to date", location)
        return
    # The process that merges the parts reads the old result in full, so each part need not.
    Guard(task, key, destination).check_folder(thorough=False)
    _hide_unfinished_work(task, location)
    state = unfinished.state_folder(location, key)
    with (
        tempfile.TemporaryDirectory(prefix="paratune-") as scratch,
        _recording_progress(location, part),
        usage.accounting(state),
    ):
        work(Workspace(Path(scratch), Path(scratch), state))


def recorded_progress(location: Location) -> list[progress.Progress]:
    """Returns how far each process that is writing `location` has come."""
    folder = location / unfinished.PROGRESS
    contents = [(folder / n).read_if_present() for n in folder.names() if n.endswith(".json")]
    return [progress.Progress(**json.loads(content)) for content in contents if content]


def _hide_unfinished_work(task: Task, location: Location) -> int:
    """Makes the saved state as private as the inputs. Returns the permissions that it withheld."""
    if not isinstance(location, LocalPath):
        return 0
    with writing(location):
        (partial := location.path / PARTIAL).mkdir(parents=True, exist_ok=True)
    restrict(partial, bits := withheld(task, location.path))
    return bits


@contextmanager
def _exclusive(location: Location) -> Iterator[None]:
    """Locks a local folder. A bucket has no locks, so rivals both run and the commit picks one."""
    with ExitStack() as stack:
        if isinstance(location, LocalPath):
            if not os.path.lexists(location.path):
                stack.callback(location.remove_if_empty)
            stack.enter_context(locked(location.path / unfinished.LOCK))
            stack.callback((location / PARTIAL).remove_if_empty)
        yield


@contextmanager
def _workspace(location: Location, key: str) -> Iterator[Workspace]:
    if isinstance(location, LocalPath):
        # On the output's own disk, publishing is only a rename. A killed run leaves this behind.
        root = location / unfinished.WORK
        root.delete()
    else:
        root = LocalPath(tempfile.mkdtemp(prefix="paratune-"))
    state = unfinished.state_folder(location, key)
    # A killed run's child may still be writing, so no two attempts share a path.
    attempt = root.path / uuid.uuid4().hex[:8]
    workspace = Workspace(attempt / "files", attempt / "scratch", state)
    workspace.preparations.add(usage.FOLDER)
    try:
        with writing(location):
            workspace.files.mkdir(parents=True)
            workspace.scratch.mkdir(0o700)
        yield workspace
    except InputError:
        workspace.discard_preparations()
        raise
    finally:
        root.delete()


@contextmanager
def _recording_progress(location: Location, part: str) -> Iterator[None]:
    folder = location / unfinished.PROGRESS

    def record(state: progress.Progress) -> None:
        with suppress(ParatuneError, OSError):  # A failed progress report must not stop the work.
            (folder / f"{part}.json").write(json.dumps(asdict(state)).encode())

    try:
        with progress.listening(record, 1 if isinstance(location, LocalPath) else 5):
            yield
    finally:
        if part == "all":
            folder.delete()
