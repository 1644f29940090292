"""Counts the requests, tokens and characters that each model uses, for the manifest."""

import json
import threading
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from paratune.errors import ParatuneError
from paratune.storage.local import LocalPath
from paratune.storage.location import Location

FOLDER = "usage"  # It lies in a task's saved state, and has a file for each process.
# Each model's name has counts such as requests and input_tokens, which docs/outputs.md explains.
Usage = Mapping[str, Mapping[str, int]]
_PAID = ("requests", "input_tokens", "output_tokens", "requests_without_tokens")


class Ledger:
    """The usage of one task, over all of its processes and attempts.

    Tokens are saved as they are spent, since they are owed even if the run is killed. Characters
    are saved with finished work, so that a resumed run does not count them twice.
    """

    def __init__(self, state: Location) -> None:
        self.state, self._own = state, f"{uuid.uuid4().hex}.json"
        self._lasting = defaultdict[str, Counter[str]](Counter)
        self._pending = defaultdict[str, Counter[str]](Counter)
        self._counting, self._writing = threading.Lock(), threading.Lock()
        self._timer: threading.Timer | None = None
        self.is_open = True  # A thread that outlives its task must not write into the folder.

    def add(self, model: str, counts: Mapping[str, int]) -> None:
        with self._counting:
            if "requests" not in counts:
                self._pending[model].update(counts)
                return
            self._lasting[model].update(counts)
            if self.is_open and not self._timer:  # One write serves the requests of a short while.
                delay = 0.05 if isinstance(self.state, LocalPath) else 5
                self._timer = threading.Timer(delay, self.save)
                self._timer.start()

    def save(self) -> None:
        """Writes the tokens that have been spent since the last time."""
        with self._writing:
            with self._counting:
                timer, self._timer, content = self._timer, None, json.dumps(self._lasting)
            if timer:
                timer.cancel()
                with suppress(ParatuneError, OSError):  # A failed count must not stop the work.
                    (self.state / FOLDER / self._own).write(content.encode())

    def save_shard(self, index: int) -> None:
        """A shard that is computed twice replaces its own characters."""
        if self._pending:
            (self.state / FOLDER / f"shard-{index}.json").write(json.dumps(self._pending).encode())
            self._pending.clear()

    def carry(self, earlier: Usage) -> None:
        """Takes over the requests and tokens of a result whose replies this task goes on from."""
        paid = {
            model: {unit: n for unit, n in counts.items() if unit in _PAID}
            for model, counts in earlier.items()
        }
        (self.state / FOLDER / "earlier.json").write(json.dumps(paid).encode())

    def total(self) -> dict[str, dict[str, int]]:
        folder = self.state / FOLDER
        others = (name for name in folder.names() if name.endswith(".json") and name != self._own)
        stored = [json.loads((folder / name).read_if_present() or "{}") for name in others]
        return _summed([self._pending, self._lasting, *stored])


def _summed(parts: Iterable[Usage]) -> dict[str, dict[str, int]]:
    total = defaultdict[str, Counter[str]](Counter)
    for part in parts:
        for model, counts in part.items():
            total[model].update(counts)
    return {model: dict(sorted(counts.items())) for model, counts in sorted(total.items())}


_ledger: ContextVar[Ledger | None] = ContextVar("ledger", default=None)
_name: ContextVar[str | None] = ContextVar("name", default=None)


@contextmanager
def accounting(state: Location) -> Iterator[Ledger]:
    """Opens the ledger of the task that has this saved state. A new thread needs `copy_context`."""
    token = _ledger.set(ledger := Ledger(state))
    try:
        yield ledger
    finally:
        _ledger.reset(token)
        ledger.is_open = False
        ledger.save()


@contextmanager
def billed_to(name: str) -> Iterator[None]:
    """Records the block's usage under this name instead of the model's, as for a pool's engine."""
    token = _name.set(name)
    try:
        yield
    finally:
        _name.reset(token)


def current() -> Ledger | None:
    """There is none where a command only prints."""
    return _ledger.get()


def record(model: str, **counts: int) -> None:
    """Adds counts to the model's account."""
    if ledger := current():
        ledger.add(_name.get() or model, counts)
