"""Decides which steps must run and when. Where they run is up to an executor."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from paratune.errors import InputError
from paratune.pipeline.plan import Plan, own_keys
from paratune.pipeline.record import HEARTBEAT_SECONDS, Record, State, StepRecord
from paratune.pipeline.step import Step, error_for_exit_code
from paratune.storage.locate import locate
from paratune.storage.unfinished import short_key

logger = logging.getLogger(__name__)
_LOG_LINES = 15
_RECORDED = 10_000  # The record is saved often, so it keeps only so many characters of a command.


@dataclass(frozen=True)
class Failure:
    cause: str
    exit_code: int = 1
    log: str = ""

    def describe(self, step: str) -> str:
        log = "".join(f"\n  | {line}" for line in self.log.splitlines()[-_LOG_LINES:])
        return f"Step {step} failed: {self.cause}{log}"


class Executor(Protocol):
    poll_seconds: float
    remarks: dict[str, str]  # These say why a step that has started is not working yet.

    def start(self, step: Step, key: str) -> bool:
        """Returns False if there is no room for the step yet."""

    def poll(self) -> dict[str, Failure | None]:
        """Returns the steps that have ended since the last call."""

    def close(self) -> None: ...


class Run:
    def __init__(self, plan: Plan, executor: Executor) -> None:
        self._plan, self._executor = plan, executor
        self._failures: dict[str, Failure] = {}
        self._keys: dict[str, str] = {}
        self._started: dict[str, float] = {}
        self._unsaved = True
        self._own = own_keys(locate(plan.out))
        self.record = Record(
            steps={
                name: StepRecord(command=step.command_line()[:_RECORDED], needs=list(step.needs))
                for name, step in plan.steps.items()
            }
        )

    def execute(self, on_tick: Callable[[Record], None] = lambda _: None) -> None:
        """After a failure nothing new starts, but what is running may finish."""
        order = _longest_chains_first(self._plan)
        try:
            while True:
                self._save()
                for name, failure in self._executor.poll().items():
                    self._ended(name, failure)
                self._note_remarks()
                self._start_ready_steps(order)
                on_tick(self.record)
                if not self._named("running") and (self._failures or not self._named("waiting")):
                    break
                time.sleep(self._executor.poll_seconds)
        finally:
            self._executor.close()
            for name in self._named("running"):
                self._set(name, "stopped")
            self.record.ended = self._unsaved = True
            self._save()
        if self._failures:
            name, failure = next(iter(self._failures.items()))
            raise error_for_exit_code(failure.exit_code)(failure.describe(name))

    def _note_remarks(self) -> None:
        for name, step in self.record.steps.items():
            if (remark := self._executor.remarks.get(name)) != step.remark:
                step.remark, self._unsaved = remark, True
                if remark:
                    logger.info("%s: waiting, since %s", name, remark)

    def _named(self, state: State) -> list[str]:
        return [name for name, step in self.record.steps.items() if step.state == state]

    def _is_ready(self, name: str) -> bool:
        steps = self.record.steps
        return steps[name].state == "waiting" and all(steps[n].finished for n in steps[name].needs)

    def _start_ready_steps(self, order: list[str]) -> None:
        for name in order:
            if not self._failures and name not in self._keys and self._is_ready(name):
                self._examine(name)
        self._save()  # The record must claim a folder before the step writes to it.
        for name in order:
            ready = not self._failures and name in self._keys and self._is_ready(name)
            if ready and self._executor.start(self._plan.steps[name], self._keys[name]):
                self._started[name] = time.monotonic()
                self._set(name, "running")

    def _examine(self, name: str) -> None:
        """Computes the step's key, and skips the step if its result is stored."""
        try:
            self._keys[name] = self._plan.tasks[name].key()
        except InputError as error:
            self._ended(name, Failure(str(error), error.exit_code))
            return
        self._own[name] = sorted({*self._own.get(name, ()), short_key(self._keys[name])})
        self._unsaved = True
        if not self._plan.must_run(name):
            self._set(name, "up to date")

    def _ended(self, name: str, failure: Failure | None) -> None:
        if not failure and not self._plan.is_current(name):
            failure = Failure("it ended, but its result does not match its options and inputs.")
        if not failure:
            self._own[name] = [short_key(self._keys[name])]
            self._set(name, "done", f" in {time.monotonic() - self._started[name]:.0f} s")
            return
        self._failures[name] = failure
        self.record.steps[name].error = failure.describe(name)
        self._set(name, "failed", f": {failure.cause}")

    def _set(self, name: str, state: State, remark: str = "") -> None:
        self.record.steps[name].state, self._unsaved = state, True
        logger.info("%s: %s%s", name, state, remark)

    def _save(self) -> None:
        if self._unsaved or self.record.silence() > HEARTBEAT_SECONDS:
            self.record.keys = self._own
            self.record.save(locate(self._plan.out))
            self._unsaved = False


def _longest_chains_first(plan: Plan) -> list[str]:
    """Orders the steps by the longest chain that waits for each, which keeps the needs first."""
    chain = dict.fromkeys(plan.steps, 0)
    for name, step in reversed(plan.steps.items()):
        for need in step.needs:
            chain[need] = max(chain[need], chain[name] + 1)
    return sorted(chain, key=lambda name: -chain[name])
