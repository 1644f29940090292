"""Runs a training in one process for each device, on one machine or several, with torchrun."""

import logging
import signal
import time
from collections.abc import Callable
from functools import partial

from paratune.errors import ParatuneError, Stopped
from paratune.storage.workspace import Workspace
from paratune.training.rendezvous import Lobby, Rendezvous
from paratune.training.run import TrainingRun
from paratune.training.settings import Nodes
from paratune.training.torchrun import Attempt

logger = logging.getLogger(__name__)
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
