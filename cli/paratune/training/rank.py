"""The program that torchrun starts for each device. It reports to `torchrun.Attempt`."""

import json
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from pathlib import Path

from paratune import progress
from paratune.engines.torch.ranks import Ranks, is_lost_peer
from paratune.errors import ParatuneError, Stopped
from paratune.stopping import stop_on_signals
from paratune.storage.locate import locate
from paratune.storage.workspace import Workspace
from paratune.training.run import validator_for
from paratune.training.torchrun import REPORT, Job


def main() -> None:
    watcher = threading.Thread(target=_end_with_the_command, daemon=True)
    watcher.start()
    try:
        stop_on_signals()
        _report("started", os.getpid())
        _train(pickle.loads(Path(sys.argv[1]).read_bytes()))
        return
    except Stopped as stop:
        _report("ended", "stopped")
        os._exit(stop.exit_code)  # A normal exit could wait for processes that have gone.
    except (ParatuneError, OSError) as error:
        _report("failed", str(error), getattr(error, "exit_code", 1))
    except Exception as error:
        if is_lost_peer(error):
            traceback.print_exc()
            _report("ended", "lost")
        else:
            _report("failed", f"A training process failed:\n{traceback.format_exc()[-3000:]}", 1)
    # This process stays until it is ended, so that torchrun names the one that went first.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    watcher.join()


def _train(job: Job) -> None:
    workspace = Workspace(job.files, job.scratch, locate(job.state))
    team = Ranks(job.run.task.runtime, on_begin=lambda: _report("begun"))
    log = logging.getLogger("paratune")
    log.addHandler(_Forwarder())
    log.setLevel(logging.INFO if team.leads else logging.WARNING)
    log.propagate = False
    if team.leads:
        with (
            progress.listening(lambda at: _report("progress", at.activity, at.done, at.total), 0.1),
        ):
            job.run.fit(validator_for(job.run.task), team, workspace, job.saved)
        _report("result", workspace.counts, workspace.details, sorted(workspace.engines))
    else:
        job.run.fit(None, team, workspace, job.saved)
    team.wait()
    _report("ended", "finished")
    team.leave()


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _report("log", record.levelno, record.getMessage())


def _report(*content: object) -> None:
    os.write(sys.stdout.fileno(), REPORT + json.dumps(content).encode() + b"\n")


def _end_with_the_command() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
