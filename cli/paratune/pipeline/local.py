"""Runs steps as processes on this machine, within its cores and GPUs."""

import errno
import logging
import math
import os
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from paratune.engines.devices.hardware import GPUS_VARIABLE, usable_cores, visible_gpus
from paratune.errors import InputError
from paratune.pipeline.plan import LOGS, Plan
from paratune.pipeline.runner import Failure
from paratune.pipeline.step import THREAD_VARIABLES, Step
from paratune.stopping import deferred_stop
from paratune.storage.local import LocalPath, writing
from paratune.storage.locate import locate
from paratune.storage.location import temporary_path
from paratune.storage.privacy import restrict, withheld

logger = logging.getLogger(__name__)
_WARNING, _MAX_WARNINGS = "Warning: ", 10


@dataclass
class _Process:
    handle: "subprocess.Popen[bytes]"
    cores: int
    gpus: list[str]


@dataclass
class _Work:
    step: Step
    log: Path
    log_start: int
    rounds: list[list[list[str]]]  # These are the arguments of the processes yet to start.
    processes: list[_Process] = field(default_factory=list)
    failure: Failure | None = None

    def logged_lines(self) -> list[str]:
        """Returns what this run has added to the log, after the command line."""
        return self.log.read_bytes()[self.log_start :].decode(errors="replace").splitlines()[1:]


class LocalExecutor:
    poll_seconds = 0.05

    def __init__(self, plan: Plan, cores: int | None = None) -> None:
        self._logs, self._tasks = locate(plan.out) / LOGS, plan.tasks
        self._cores = self._free_cores = cores or usable_cores()
        self._free_gpus = visible_gpus()
        self._gpus = len(self._free_gpus)
        self._work: dict[str, _Work] = {}
        self.remarks: dict[str, str] = {}

    def start(self, step: Step, key: str) -> bool:
        if not self._fits(step):
            return False
        self._warn_of_shortage(step)
        log = self._logs / f"{step.name}.log"
        path = log.path if isinstance(log, LocalPath) else temporary_path(log.name)
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("a").close()
        restrict(path, withheld(self._tasks[step.name], path.parent))  # A log may quote the text.
        self._work[step.name] = _Work(step, path, path.stat().st_size, step.rounds())
        self._launch(self._work[step.name])
        return True

    def poll(self) -> dict[str, Failure | None]:
        ended = {}
        for name, work in list(self._work.items()):
            self._reap(work)
            self._launch(work)
            if not work.processes and not work.rounds:
                ended[name] = self._finish(name)
        return ended

    def close(self) -> None:
        """Stops the running steps. Training saves its state on SIGTERM, so nothing is lost."""
        processes = [process.handle for work in self._work.values() for process in work.processes]
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()
        for name in list(self._work):
            self._finish(name)

    def _needs(self, step: Step) -> tuple[int, int]:
        """Returns the step's cores and GPUs. If it asks for too many, it gets all there are."""
        wanted = step.fields.resources
        return min(math.ceil(wanted.cpus), self._cores), min(wanted.gpus, self._gpus)

    def _warn_of_shortage(self, step: Step) -> None:
        wanted = step.fields.resources
        if wanted.gpus and not self._gpus:
            logger.warning("%s asks for a GPU, but none is usable. It runs on the CPU.", step.name)
        if wanted.nodes > 1:
            logger.warning("%s asks for %d nodes, but runs on this one.", step.name, wanted.nodes)

    def _fits(self, step: Step) -> bool:
        cores, gpus = self._needs(step)
        return cores <= self._free_cores and gpus <= len(self._free_gpus)

    def _launch(self, work: _Work) -> None:
        if work.rounds and not work.rounds[0] and not work.processes:
            del work.rounds[0]
        while work.rounds and work.rounds[0] and self._fits(work.step):
            arguments = work.rounds[0].pop(0)
            cores, count = self._needs(work.step)
            gpus, self._free_gpus = self._free_gpus[:count], self._free_gpus[count:]
            self._free_cores -= cores
            environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(cores))
            environment[GPUS_VARIABLE] = str(len(gpus))
            if gpus:
                environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
            with deferred_stop():  # A stop during the start would leave the step running.
                work.processes.append(_Process(_spawn(work, arguments, environment), cores, gpus))

    def _reap(self, work: _Work) -> None:
        for process in [p for p in work.processes if p.handle.poll() is not None]:
            work.processes.remove(process)
            self._free_cores += process.cores
            self._free_gpus += process.gpus
            if (code := process.handle.returncode) and not work.failure:
                work.rounds.clear()
                where = self._logs / work.log.name
                work.failure = Failure(
                    f"{_cause(code)}. Its log is {where}", code, "\n".join(work.logged_lines())
                )

    def _finish(self, name: str) -> Failure | None:
        work = self._work.pop(name)
        if not work.failure:  # Nobody reads the log of a step that went well.
            warnings = (line for line in work.logged_lines() if line.startswith(_WARNING))
            for warning in list(dict.fromkeys(warnings))[:_MAX_WARNINGS]:
                logger.warning("%s: %s", name, warning.removeprefix(_WARNING))
        if not isinstance(self._logs, LocalPath):
            (self._logs / work.log.name).take(work.log)
        return work.failure


def _spawn(
    work: _Work, arguments: list[str], environment: dict[str, str]
) -> "subprocess.Popen[bytes]":
    with work.log.open("a", encoding="utf-8") as log:
        print("$", shlex.join(["paratune", *arguments]), file=log, flush=True)
        try:
            return subprocess.Popen(
                # Without -P, a file such as tokenize.py in the user's folder would be imported.
                [sys.executable, "-P", "-m", "paratune", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                process_group=0,  # Ctrl-C then reaches the step only once, through close().
            )
        except OSError as error:
            if error.errno != errno.E2BIG:
                raise
            raise InputError(
                f"Step {work.step.name}: its command line is longer than this system allows."
            ) from error


def _cause(code: int) -> str:
    if code == -signal.SIGKILL:
        return "it was killed, perhaps for lack of memory"
    return f"exit code {code}" if code > 0 else str(signal.strsignal(-code))
