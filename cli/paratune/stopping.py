"""Turns SIGTERM and Ctrl-C into `Stopped`, at once or after the work has been saved."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from paratune.errors import Stopped

_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_received: list[int] = []


def stop_on_signals() -> None:
    def stop(number: int, frame: FrameType | None) -> None:
        # On a busy machine the second signal can come before `stop_again` has returned.
        if any(each.f_code is stop_again.__code__ for each, _ in traceback.walk_stack(frame)):
            _send_soon(number)
        else:
            raise Stopped(number)

    def stop_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python ignores what is raised while a `__del__` runs, so the signal is sent again."""
        if isinstance(lost.exc_value, Stopped):
            _send_soon(lost.exc_value.signal_number)
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = stop_again
    for number in _SIGNALS:
        signal.signal(number, stop)


def _send_soon(number: int) -> None:
    timer = threading.Timer(0.01, os.kill, (os.getpid(), number))
    timer.daemon = True
    timer.start()


@contextmanager
def deferred_stop() -> Iterator[None]:
    """Holds signals back until the block ends. Code in the block should ask `stop_requested`."""
    # Only the main thread may set handlers, and only it is interrupted by them.
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {n: signal.signal(n, lambda number, _: _received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        received, _received[:] = _received[:1], []
    if received:
        raise Stopped(received[0])


def stop_requested() -> bool:
    return bool(_received)
