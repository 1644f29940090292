"""Decides which steps must run and when. Where they run is up to an executor."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from paratune.errors import InputError, ParatuneError, QualityGateError
from paratune.pipeline.plan import Plan
from paratune.pipeline.record import HEARTBEAT_SECONDS, RECORD, Record, State, StepRecord
from paratune.pipeline.step import Step
from paratune.storage.locate import locate

logger = logging.getLogger(__name__)
_LOG_LINES = 15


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
    remarks: dict[str, str]  # why a step that has started is not working yet

    def start(self, step: Step, key: str) -> bool:
        """False if there is no room for it yet."""

    def poll(self) -> dict[str, Failure | None]:
        """The steps that have ended since the last call."""

    def close(self) -> None: ...


def stale_steps(plan: Plan) -> list[str]:
    """Those that would run. One whose inputs turn out unchanged will be skipped after all."""
    stale: list[str] = []
    for name, step in plan.steps.items():
        if any(need in stale for need in step.needs) or not plan.is_current(name):
            stale.append(name)
    return stale


def require_own_folder(plan: Plan) -> None:
    """Steps replace their own outdated outputs, so the folder must not be someone else's."""
    names = locate(plan.out).names()
    if RECORD not in names and (taken := [name for name in names if name in plan.steps]):
        raise InputError(
            f"{plan.out} is not a pipeline's folder, and its '{taken[0]}' would be replaced. "
            "Choose another --out, or add --force."
        )


class Run:
    def __init__(self, plan: Plan, executor: Executor) -> None:
        self._plan, self._executor = plan, executor
        self._failures: dict[str, Failure] = {}
        self._keys: dict[str, str] = {}
        self._started: dict[str, float] = {}
        self._unsaved = True
        self.record = Record(
            steps={
                name: StepRecord(command=step.command_line(), needs=list(step.needs))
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
                for name in order:
                    if not self._failures and self._is_ready(name):
                        self._try_to_start(name)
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
        for name, failure in self._failures.items():
            kind = {2: InputError, 3: QualityGateError}.get(failure.exit_code, ParatuneError)
            raise kind(failure.describe(name))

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

    def _try_to_start(self, name: str) -> None:
        if name not in self._keys:
            try:
                self._keys[name] = self._plan.tasks[name].key()
            except InputError as error:
                self._ended(name, Failure(str(error), error.exit_code))
                return
            if self._plan.is_current(name):
                self._set(name, "up to date")
                return
        if self._executor.start(self._plan.steps[name], self._keys[name]):
            self._started[name] = time.monotonic()
            self._set(name, "running")

    def _ended(self, name: str, failure: Failure | None) -> None:
        if not failure and not self._plan.is_current(name):
            failure = Failure("it ended, but its result does not match its options and inputs.")
        if not failure:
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
            self.record.save(locate(self._plan.out))
            self._unsaved = False


def _longest_chains_first(plan: Plan) -> list[str]:
    """This is an order in which each step still comes after all that it needs."""
    chain = dict.fromkeys(plan.steps, 0)
    for name, step in reversed(plan.steps.items()):
        for need in step.needs:
            chain[need] = max(chain[need], chain[name] + 1)
    return sorted(chain, key=lambda name: -chain[name])
