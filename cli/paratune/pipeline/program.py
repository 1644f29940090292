"""Runs a program of the user's as a stage, in a folder that holds only its inputs and `out`."""

import json
import logging
import os
import re
import shutil
import signal
import subprocess
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from paratune.corpus.folders import FILES
from paratune.engines.containers import CONTAINER_ENGINES, run_in_folder
from paratune.engines.devices.hardware import GPUS_VARIABLE, visible_gpus
from paratune.errors import InputError, ParatuneError
from paratune.pipeline.step import error_for_exit_code
from paratune.pipeline.substitution import ENVIRONMENT_PREFIX, may_be_secret
from paratune.stopping import deferred_stop
from paratune.storage.destination import Destination, Guard
from paratune.storage.local import is_draft
from paratune.storage.locate import locate
from paratune.storage.location import File
from paratune.storage.output import produce
from paratune.storage.privacy import withheld
from paratune.storage.result import MANIFEST, PARTIAL, Result, open_result, readable_result
from paratune.storage.task import Input, Task, digest
from paratune.storage.unfinished import LOCK, RESCUED
from paratune.storage.workspace import Workspace

logger = logging.getLogger(__name__)
OUT = "out"  # The program writes its result into this subfolder of its working folder.
_NAMED = re.compile(r"([^/=]+)=(.+)", re.DOTALL)
POD_FOLDER = Path("/tmp/work")  # The three containers of a pod share this working folder.
_STOP_SECONDS = 30
# This leads the program's process group. Its input closes if paratune dies, even by SIGKILL.
_WATCHDOG = f"trap '' TERM; read line; kill -TERM 0; sleep {_STOP_SECONDS}; kill -KILL 0"


@dataclass(frozen=True)
class ProgramInput(Input):
    """A file or folder of any kind, of which the program gets a copy."""

    path: str

    def fingerprint(self) -> str:
        location = locate(self.path)
        if location.is_file():
            return location.fingerprint()
        if result := readable_result(location):
            return result.fingerprint()
        return f"folder:{digest({name: f.fingerprint() for name, f in self._files().items()})}"

    def copy_to(self, target: Path, private: int) -> None:
        """A link would be quicker, but a program that edits its input would ruin the original."""
        for name, file in self._files().items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            with file.open() as source, (target / name).open("wb") as copy:
                shutil.copyfileobj(source, copy, 1 << 20)
            # A bucket does not record which files are executable.
            (target / name).chmod(0o755 & ~private)

    def _files(self) -> dict[str, File]:
        """Returns the files by their paths below the input. A single file has the empty path."""
        location = locate(self.path)
        if location.is_file():
            return {"": location}
        if PARTIAL in location.names():
            open_result(location)  # This refuses an unfinished result.
        if result := readable_result(location):
            edited = {name: location / name for name in (MANIFEST, *result.edited_files())}
            return {**{name: result.file(name) for name in result.manifest.files}, **edited}
        if files := {name: location / name for name in location.walk()}:
            return dict(files)
        raise InputError(f"{location}: no such file, or an empty folder. Check the path.")


def named_inputs(texts: list[str]) -> dict[str, ProgramInput]:
    """Reads each [NAME=]PATH. An input without a name keeps the last part of its path."""
    inputs: dict[str, ProgramInput] = {}
    for text in texts:
        found = _NAMED.fullmatch(text)
        name, path = found.groups() if found else (text.rstrip("/").rpartition("/")[2], text)
        if name in ("", ".", "..", OUT, *inputs):
            raise InputError(
                f"The input {path} cannot be called '{name}' in the program's folder. "
                "Give it another name, as in NAME=PATH."
            )
        inputs[name] = ProgramInput(path)
    return inputs


@dataclass(frozen=True)
class ProgramTask(Task):
    command = "program"
    kind = FILES
    revision = 2

    arguments: tuple[str, ...]
    files: Mapping[str, ProgramInput]  # The keys are their names in the working folder.
    image: str | None = None

    def __post_init__(self) -> None:
        if self.image and self.image.startswith("-"):
            raise InputError(f"--image {self.image} is not the name of an image.")


def run_program(task: ProgramTask, out: Destination) -> Result:
    """Runs the program on this machine, unless `out` already holds its result."""

    def work(workspace: Workspace) -> None:
        before = _copy_inputs(task, workspace.scratch)
        _execute(task, workspace.scratch)
        _collect_outputs(workspace.scratch, before, workspace, out)

    _require_apart(task, out)
    return produce(task, out, work)


def fetch_inputs(task: ProgramTask, out: Destination) -> None:
    """The first container of a pod does this. The second one runs the program."""
    _require_apart(task, out)
    key = task.key()
    Guard(task, key, out).check_folder()
    shutil.rmtree(POD_FOLDER, ignore_errors=True)  # A node that restarts runs the pod again.
    before = _copy_inputs(task, POD_FOLDER)
    POD_FOLDER.with_suffix(".json").write_text(json.dumps([key, before]))


def store_outputs(task: ProgramTask, out: Destination) -> Result:
    """The last container of a pod does this, once the program has succeeded."""

    def work(workspace: Workspace) -> None:
        key, before = json.loads(POD_FOLDER.with_suffix(".json").read_text())
        if task.key() != key:
            raise InputError("An input changed while the program ran. Run the step again.")
        _collect_outputs(POD_FOLDER, before, workspace, out)

    return produce(task, out, work)


def _require_apart(task: ProgramTask, out: Destination) -> None:
    folder = locate(out.path).resolved()
    for item in task.files.values():
        if locate(item.path).resolved() in (folder, *folder.parents):
            raise InputError(f"The input {item.path} holds --out. Name only what is read.")


def _copy_inputs(task: ProgramTask, folder: Path) -> dict[str, str]:
    (folder / OUT).mkdir(parents=True)
    private = withheld(task, folder)
    for name, item in task.files.items():
        item.copy_to(folder / name, private)
    return _file_states(folder)


def _execute(task: ProgramTask, folder: Path) -> None:
    program = task.arguments[0]
    with ExitStack() as ending:
        with deferred_stop():  # A stop during the start would leave the program running.
            watchdog = ending.enter_context(
                subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG],
                    stdin=PIPE,
                    stdout=DEVNULL,
                    stderr=DEVNULL,
                    process_group=0,
                )
            )
            ending.callback(os.killpg, watchdog.pid, signal.SIGKILL)
            process = _start(task, folder.absolute(), group=watchdog.pid)
            ending.callback(_stop, process, group=watchdog.pid)
        code = process.wait()
    if code < 0:
        raise ParatuneError(f"{program} was ended by a signal: {signal.strsignal(-code)}.")
    if code:
        raise error_for_exit_code(code)(f"{program} failed with exit code {code}.")


def _start(task: ProgramTask, folder: Path, group: int) -> "subprocess.Popen[bytes]":
    program = task.arguments[0]
    words = _in_container(task, task.image, folder) if task.image else task.arguments
    try:
        return subprocess.Popen(words, cwd=folder, stdin=DEVNULL, process_group=group)
    except OSError as error:
        raise InputError(
            f"Cannot run '{program}': {error.strerror}. Give the program and each argument as a "
            "word of its own. A script must be an input, begin with #! and have Unix line ends, "
            "and is run as ./NAME."
        ) from error


def _stop(process: "subprocess.Popen[bytes]", group: int) -> None:
    """Asks the program and its children to end, before they are killed."""
    os.killpg(group, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_STOP_SECONDS)


def _in_container(task: ProgramTask, image: str, folder: Path) -> list[str]:
    if not (engine := next(filter(shutil.which, CONTAINER_ENGINES), None)):
        raise InputError(f"The image {image} needs docker or podman, and neither is on PATH.")
    gpus = [] if os.environ.get(GPUS_VARIABLE) == "0" else visible_gpus()
    program, *arguments = task.arguments
    options = ["--env=HOME=/tmp", "--env=OMP_NUM_THREADS", f"--entrypoint={program}"]
    for name, value in os.environ.items():
        if name.startswith(ENVIRONMENT_PREFIX) and may_be_secret(value):
            options.append(f"--env={name}")  # The engine reads the value itself.
    return [*run_in_folder(engine, folder, str(POD_FOLDER), gpus), *options, image, *arguments]


def _file_states(folder: Path) -> dict[str, str]:
    """Returns the size and time of each plain file under the folder, to tell later what changed."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    found = {path: path.stat() for path in paths if path.is_file() and not path.is_symlink()}
    return {str(p.relative_to(folder)): f"{s.st_size} {s.st_mtime_ns}" for p, s in found.items()}


def _collect_outputs(
    folder: Path, before: dict[str, str], workspace: Workspace, out: Destination
) -> None:
    """Moves the files in the program's `out` into the workspace.

    `before` has the folder's `_file_states` from before the program ran. If the files cannot
    become a result, all that the program wrote is kept among the unfinished work in `out`.
    """
    written = sorted(name for name, _ in _file_states(folder).items() - before.items())
    try:
        files = _result_files(folder)
    except InputError as error:
        if not (work := [n for n in written if _is_text(n) and (folder / n).stat().st_size]):
            raise
        rescue = locate(out.path) / RESCUED / uuid.uuid4().hex[:8]
        for name in work:
            (rescue / name).take(folder / name)
        raise InputError(f"{error} Its files, such as {work[0]}, are kept in {rescue}.") from error
    stored = set(files.values())
    if left := [name for name in written if (folder / name).resolve() not in stored]:
        logger.warning("Only %s/ is stored, and not %s.", OUT, ", ".join(left[:5]))
    target, moved = workspace.files, dict[Path, Path]()
    for name, file in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        if file in moved:  # Links gave one file several names.
            shutil.copyfile(moved[file], target / name)
        else:
            moved[file] = Path(shutil.move(file, target / name))
    workspace.counts["files"] = len(files)


def _result_files(folder: Path) -> dict[str, Path]:
    if not (folder / OUT).is_dir():
        raise InputError(f"{OUT} is no folder any more. Make the program write its files into it.")
    found, files = _written(folder / OUT, folder.resolve()), {}
    for name, file in found.items():
        top = name.partition("/")[0]
        is_reserved = top in (MANIFEST, PARTIAL, LOCK) or is_draft(top)
        stored = f"program-{name}" if is_reserved else name
        if "\\" in name or not _is_text(name) or (is_reserved and stored in found):
            raise InputError(f"The program wrote {OUT}/{name!a}, a name that cannot be stored.")
        if is_reserved:
            logger.warning("%s/%s is stored as %s.", OUT, name, stored)
        files[stored] = file
    if not files:
        raise InputError(f"The program wrote no file into {OUT}/. Make it write its result there.")
    return files


def _written(path: Path, root: Path, around: tuple[Path, ...] = ()) -> dict[str, Path]:
    """Returns the real files under `path`, by their names in the result."""
    real, name = path.resolve(), "/".join(path.parts[len(path.parts) - len(around) :])
    if root not in real.parents or real in around or not (real.is_file() or real.is_dir()):
        raise InputError(
            f"{OUT}/{name} is no file or folder, or is a link that leads out of the program's "
            "folder or in a circle. Make the program write a copy."
        )
    if real.is_file():
        return {name: real}
    files: dict[str, Path] = {}
    for entry in sorted(path.iterdir()):
        files |= _written(entry, root, (*around, real))
    return files


def _is_text(name: str) -> bool:
    return not re.search("[\ud800-\udfff]", name)  # Python reads bytes that are not UTF-8 as these.
