"""Applies a function to batches in several processes, and keeps their order.

Python's own pools do not serve here. Their workers outlive a main process that is killed, and they
either fork a process with threads or import the caller's script again, which `paratune.clean`
does not ask users to guard. These workers read their standard input, and end when it closes.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, cycle, islice
from typing import Any, TypeVar

from paratune.errors import ParatuneError

T = TypeVar("T")
U = TypeVar("U")
_FEWEST_BATCHES = 6  # Fewer batches are done before the workers would be ready.
_MOST_WORKERS = 4  # The one process that reads the corpus cannot keep more of them busy.


def in_parallel(function: Callable[[T], U], batches: Iterator[T], cores: int) -> Iterator[U]:
    first = list(islice(batches, _FEWEST_BATCHES if cores > 1 else 0))
    if len(first) < _FEWEST_BATCHES or not _can_be_sent(function):
        yield from map(function, chain(first, batches))
        return
    workers = [_Worker() for _ in range(min(cores, _MOST_WORKERS))]
    try:
        for worker in workers:
            worker.send(sys.path)  # A worker must find a plugin wherever this process found it.
            worker.send(function)
        # A worker has one batch at a time, so that neither side waits on a full pipe.
        busy = deque[_Worker]()
        for batch, worker in zip(chain(first, batches), cycle(workers)):
            done = [busy.popleft().receive()] if len(busy) == len(workers) else []
            worker.send(batch)
            busy.append(worker)
            yield from done
        yield from (worker.receive() for worker in busy)
    finally:
        for worker in workers:
            worker.close()


def _can_be_sent(function: object) -> bool:
    """Another package's filter may hold something that cannot be pickled, such as a lambda."""
    try:
        pickle.dumps(function)
    except (pickle.PicklingError, TypeError, AttributeError):
        return False
    return True


class _Worker:
    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C then reaches only the main process, which handles it.
        )

    def send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # If the worker has died, `receive` reports it.
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> Any:
        try:
            result = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError) as error:
            raise ParatuneError(
                "A cleaning worker died. If it printed no error above, it may have run out of "
                "memory. Try fewer --threads."
            ) from error
        if isinstance(result, ParatuneError):
            raise result
        return result

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def _serve() -> None:
    with (
        suppress(EOFError, pickle.UnpicklingError, BrokenPipeError),
        os.fdopen(os.dup(sys.stdout.fileno()), "wb") as results,
    ):
        # What a filter prints must not end up among the results.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        sys.path[:] = pickle.load(sys.stdin.buffer)
        function = pickle.load(sys.stdin.buffer)
        gc.disable()  # Collecting once for each batch is quicker.
        while True:
            pickle.dump(_result(function, pickle.load(sys.stdin.buffer)), results)
            results.flush()
            gc.collect(0)


def _result(function: Callable[[Any], object], batch: object) -> object:
    try:
        return function(batch)
    except ParatuneError as error:
        return error


if __name__ == "__main__":
    _serve()
