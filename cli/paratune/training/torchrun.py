"""Runs a training in one process for each device, on one machine or several, with torchrun.

The processes report on the standard output that they inherit. They also inherit a pipe as their
standard input, and end when it closes, so that none outlives a command that was killed.
"""

import json
import logging
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Literal, NamedTuple

from paratune import progress
from paratune.engines.devices.hardware import threads_for
from paratune.errors import InputError, ParatuneError, Stopped
from paratune.stopping import deferred_stop, stop_requested
from paratune.storage.workspace import EngineUse, Workspace
from paratune.training.loop import saved_state
from paratune.training.rendezvous import Lobby, Rendezvous
from paratune.training.run import TrainingRun
from paratune.training.settings import Nodes

logger = logging.getLogger(__name__)

REPORT = b"\x1eparatune "  # This sets a report apart from what a library prints.
_PATIENCE = 45  # After the first process has ended, the others get this many seconds.
_TIME_TO_SAVE = 600  # They may be waiting for a node that is gone, and would then never stop.
Ending = Literal["finished", "stopped", "lost", "replaced"]


class Job(NamedTuple):
    """What each process is given. Its files are on this machine, and only the state may not be."""

    run: TrainingRun
    files: Path
    scratch: Path
    state: str
    saved: Path | None


class Attempt:
    def __init__(
        self, run: TrainingRun, rendezvous: Rendezvous, processes: int, workspace: Workspace
    ) -> None:
        self.ending: Ending | None = None
        self.has_begun = False
        self._run, self._rendezvous, self._processes = run, rendezvous, processes
        self._workspace, self._log = workspace, workspace.scratch / "torchrun.log"
        self._pids: list[int] = []
        self._deadline = math.inf

    def follow(self, is_replaced: Callable[[], bool]) -> None:
        """Runs until the processes have ended, or until another rendezvous has been called."""
        space, job = self._workspace, self._workspace.scratch / "job.pickle"
        given = Job(self._run, space.files, space.scratch, str(space.state), saved_state(space))
        job.write_bytes(pickle.dumps(given))
        with deferred_stop(), self._log.open("wb") as log:
            torchrun = subprocess.Popen(
                self._command(job),
                env=self._environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # On Ctrl-C, torchrun would not wait for the state's save.
            )
            try:
                self._listen(torchrun.stdout or (), is_replaced)
            finally:
                if torchrun.stdin:
                    torchrun.stdin.close()
                torchrun.kill()
                torchrun.wait()
        if self.ending != "finished" and "failed (exitcode: -9)" in self._logged():
            raise ParatuneError(
                "A training process was killed, which usually means that the machine ran out of "
                "memory. Give it more, or use fewer devices, and run the command again to resume."
            )

    def last_words(self) -> str:
        return "\n".join(self._logged().splitlines()[-30:])

    def _logged(self) -> str:
        return self._log.read_text(errors="replace")

    def _command(self, job: Path) -> list[str]:
        nodes = self._run.task.nodes
        return [
            *(sys.executable, "-P", "-m", "torch.distributed.run"),
            *(f"--nnodes={nodes.count}", f"--node-rank={nodes.rank}"),
            *(
                f"--master-addr={self._rendezvous.address}",
                f"--master-port={self._rendezvous.port}",
            ),
            *(f"--nproc-per-node={self._processes}", f"--log-dir={job.parent / 'torchrun'}"),
            *("--no-python", sys.executable, "-P", "-m", "paratune.training.rank", str(job)),
        ]

    def _environment(self) -> dict[str, str]:
        # torchrun would otherwise allow each process only one thread.
        settings = {"OMP_NUM_THREADS": str(threads_for(self._run.task.runtime))}
        if self._rendezvous.address == "127.0.0.1":
            loopback = "lo" if sys.platform == "linux" else "lo0"
            settings |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
        return settings | dict(os.environ)

    def _listen(self, output: Iterable[bytes], is_replaced: Callable[[], bool]) -> None:
        lines, next_look, has_signalled = _queued(output), 0.0, False
        while time.monotonic() < self._deadline:
            with suppress(Empty):
                if (line := lines.get(timeout=0.2)) is None:
                    return
                if report := line.partition(REPORT)[2]:
                    self._receive(*json.loads(report))
            if stop_requested() and not has_signalled:
                if not self.has_begun:
                    return
                has_signalled = True
                self._deadline = min(self._deadline, time.monotonic() + _TIME_TO_SAVE)
                for pid in self._pids:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGTERM)
            if time.monotonic() > next_look and self.ending != "finished":
                next_look = time.monotonic() + 2
                if is_replaced():
                    self.ending = "replaced"
                    return

    def _receive(self, kind: str, *content: Any) -> None:
        match kind, content:
            case "started", [pid]:
                self._pids.append(pid)
            case "begun", []:
                self.has_begun = True
            case "log", [level, message]:
                logger.log(level, "%s", message)
            case "progress", [activity, done, total]:
                progress.report(activity, done, total)
            case "failed", [message, exit_code]:
                raise (InputError if exit_code == InputError.exit_code else ParatuneError)(message)
            case "result", [counts, details, engines]:
                self._workspace.counts.update(counts)
                self._workspace.details.update(details)
                self._workspace.engines.update(EngineUse(*use) for use in engines)
            case "ended", [ending]:
                self.ending = self.ending or ending
                self._deadline = min(self._deadline, time.monotonic() + _PATIENCE)


def _queued(lines: Iterable[bytes]) -> SimpleQueue[bytes | None]:
    """Reads in a thread, so that waiting for a line can time out. None marks the end."""
    queue = SimpleQueue[bytes | None]()

    def read() -> None:
        for line in lines:
            queue.put(line)
        queue.put(None)

    threading.Thread(target=read, daemon=True).start()
    return queue


_FAILED_STARTS = 5  # A node gives up when this many rendezvous in a row lead to no training.


def run_with_torchrun(run: TrainingRun, processes: int, workspace: Workspace) -> None:
    attempt = Attempt(run, Rendezvous.at("127.0.0.1", []), processes, workspace)
    attempt.follow(lambda: False)
    if attempt.ending == "stopped":
        raise Stopped(signal.SIGTERM)
    if attempt.ending != "finished":
        raise ParatuneError(
            f"A training process died. Run the command again to resume.\n{attempt.last_words()}"
        )


def run_on_nodes(
    prepare: Callable[[], TrainingRun],
    nodes: Nodes,
    processes: int,
    workspace: Workspace,
    is_finished: Callable[[], bool],
) -> None:
    """When a node is lost, the others wait for its replacement, and all resume together."""
    place, failed_starts = Lobby(nodes, workspace), 0
    # The other nodes prepare later, and so find the vocabulary and the ids that node 0 has saved.
    run = None if nodes.rank else prepare()
    place.arrive()
    while rendezvous := _await_rendezvous(place, is_finished):
        run = run or prepare()
        attempt = Attempt(run, rendezvous, processes, workspace)
        attempt.follow(partial(place.has_replaced, rendezvous))
        if attempt.ending == "finished" or is_finished():
            return
        if attempt.has_begun:
            failed_starts = 0
            logger.warning(
                "Another node has stopped or was lost. Training resumes when it is back."
            )
        elif (
            attempt.ending != "replaced" and (failed_starts := failed_starts + 1) == _FAILED_STARTS
        ):
            raise ParatuneError(
                f"The {nodes.count} nodes could not start together at {rendezvous.address}. Check "
                f"that all are running and reach each other on every port.\n{attempt.last_words()}"
            )
        if attempt.ending != "replaced":
            place.arrive()


def _await_rendezvous(place: Lobby, is_finished: Callable[[], bool]) -> Rendezvous | None:
    logger.info("Waiting for the other nodes")
    while not (rendezvous := place.next_rendezvous()) and not is_finished():
        time.sleep(1)
    return rendezvous
