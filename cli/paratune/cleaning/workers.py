"""Applies a function to batches in several processes, and keeps their order.

A worker reads pickles from its standard input, so it ends when the main process does.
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
_WORTH_STARTING = 6  # batches; fewer are done before the workers would be ready
_MOST = 4  # one reader cannot feed more


def in_parallel(
    function: Callable[[T], U], batches: Iterator[T], cores: int
) -> Iterator[tuple[T, U]]:
    first = list(islice(batches, _WORTH_STARTING if cores > 1 else 0))
    if len(first) < _WORTH_STARTING:
        yield from ((batch, function(batch)) for batch in chain(first, batches))
        return
    workers = [_Worker() for _ in range(min(cores, _MOST))]
    try:
        for worker in workers:
            worker.send(function)
        # One batch each at a time, so that neither side waits on a full pipe.
        pending = deque[tuple[T, _Worker]]()
        for batch, worker in zip(chain(first, batches), cycle(workers)):
            is_busy = len(pending) == len(workers)
            done = [(pending.popleft()[0], worker.receive())] if is_busy else []
            worker.send(batch)
            pending.append((batch, worker))
            yield from done
        yield from ((batch, worker.receive()) for batch, worker in pending)
    finally:
        for worker in workers:
            worker.close()


class _Worker:
    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C is for the main process to handle
        )

    def send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # `receive` reports it
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> Any:
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError) as error:
            raise ParatuneError(
                "A cleaning worker died, perhaps for lack of memory. Try fewer --threads."
            ) from error

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def _serve() -> None:
    gc.disable()  # text makes no cycles
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):
        function = pickle.load(sys.stdin.buffer)
        with open(sys.stdout.fileno(), "wb", closefd=False) as results:
            while True:
                pickle.dump(function(pickle.load(sys.stdin.buffer)), results)
                results.flush()


if __name__ == "__main__":
    _serve()
