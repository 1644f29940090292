"""Runs a program of the user's as a stage, in a folder that holds only its inputs and `out`."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from paratune.corpus.folders import FILES
from paratune.engines.containers import CONTAINER_ENGINES, run_in_folder
from paratune.engines.devices.hardware import GPUS_VARIABLE, visible_gpus
from paratune.errors import InputError, ParatuneError
from paratune.pipeline.exit_codes import error_for_exit_code
from paratune.pipeline.program_files import OUT, ProgramInput, collect_outputs
from paratune.stopping import deferred_stop
from paratune.storage.destination import Guard
from paratune.storage.locate import locate
from paratune.storage.output import Destination, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

POD_FOLDER = Path("/tmp/work")  # The three containers of a pod share this working folder.
_STOP_SECONDS = 30
_NAME_ADVICE = (
    "Give the program and each argument as a word of its own. "
    "A script of yours must be an input, and is run as ./NAME."
)
_SCRIPT_ADVICE = (
    "A script must begin with #! and an installed interpreter, and have Unix line ends. "
    "Or name the interpreter first, as in [python, NAME]."
)


@dataclass(frozen=True)
class ProgramTask(Task):
    command = "program"
    kind = FILES

    arguments: tuple[str, ...]
    files: Mapping[str, ProgramInput]  # The keys are their names in the working folder.
    image: str | None = None

    def __post_init__(self) -> None:
        if self.image and self.image.startswith("-"):
            raise InputError(f"--image {self.image} is not the name of an image.")


def run_program(task: ProgramTask, out: Destination) -> Result:
    def work(workspace: Workspace) -> None:
        _copy_inputs(task, workspace.scratch)
        _execute(task, workspace.scratch)
        workspace.counts["files"] = collect_outputs(workspace.scratch, workspace.files)

    _require_apart(task, out)
    return produce(task, out, work)


def fetch_inputs(task: ProgramTask, out: Destination) -> None:
    """The first container of a pod does this. The second one runs the program."""
    _require_apart(task, out)
    key = task.key()
    Guard(task, key, out).check_folder()
    shutil.rmtree(POD_FOLDER, ignore_errors=True)  # A node that restarts runs the pod again.
    _copy_inputs(task, POD_FOLDER)
    POD_FOLDER.with_suffix(".key").write_text(key)


def store_outputs(task: ProgramTask, out: Destination) -> Result:
    """The last container of a pod does this, once the program has succeeded."""

    def work(workspace: Workspace) -> None:
        if task.key() != POD_FOLDER.with_suffix(".key").read_text():
            raise InputError("An input changed while the program ran. Run the step again.")
        workspace.counts["files"] = collect_outputs(POD_FOLDER, workspace.files)

    return produce(task, out, work)


def _require_apart(task: ProgramTask, out: Destination) -> None:
    folder = locate(out.path).resolved()
    for item in task.files.values():
        if locate(item.path).resolved() in (folder, *folder.parents):
            raise InputError(f"The input {item.path} holds --out. Name only what is read.")


def _copy_inputs(task: ProgramTask, folder: Path) -> None:
    (folder / OUT).mkdir(parents=True)
    for name, item in task.files.items():
        item.copy_to(folder / name)


def _execute(task: ProgramTask, folder: Path) -> None:
    program = task.arguments[0]
    with ExitStack() as ending:
        with deferred_stop():  # A stop during the start would leave the program running.
            process = _start(task, folder.absolute())
            ending.callback(_end_group, process)
        code = process.wait()
    if code < 0:
        raise ParatuneError(f"{program} was ended by a signal: {signal.strsignal(-code)}.")
    if code:
        raise error_for_exit_code(code)(f"{program} failed with exit code {code}.")


def _start(task: ProgramTask, folder: Path) -> "subprocess.Popen[bytes]":
    program = task.arguments[0]
    words = _in_container(task, task.image, folder) if task.image else task.arguments
    try:
        return subprocess.Popen(words, cwd=folder, stdin=subprocess.DEVNULL, process_group=0)
    except OSError as error:
        advice = _SCRIPT_ADVICE if "/" in program and (folder / program).is_file() else _NAME_ADVICE
        raise InputError(f"Cannot run '{program}': {error.strerror}. {advice}") from error


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    """Ends the program and its children, so that none goes on writing into the result."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(_STOP_SECONDS)


def _in_container(task: ProgramTask, image: str, folder: Path) -> list[str]:
    if not (engine := next(filter(shutil.which, CONTAINER_ENGINES), None)):
        raise InputError(f"The image {image} needs docker or podman, and neither is on PATH.")
    gpus = [] if os.environ.get(GPUS_VARIABLE) == "0" else visible_gpus()
    program, *arguments = task.arguments
    options = ["--env=HOME=/tmp", "--env=OMP_NUM_THREADS", f"--entrypoint={program}"]
    return [*run_in_folder(engine, folder, str(POD_FOLDER), gpus), *options, image, *arguments]
