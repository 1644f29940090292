"""`pipeline.json`: the state of each step, and the status that it gives with the steps' folders."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError

from paratune.errors import InputError
from paratune.progress import Progress
from paratune.storage.location import Location
from paratune.storage.manifest import FileName
from paratune.storage.output import recorded_progress
from paratune.storage.result import find_result

RECORD = "pipeline.json"
HEARTBEAT_SECONDS = 30
State = Literal["waiting", "running", "done", "up to date", "failed", "stopped"]


def now() -> datetime:
    return datetime.now(UTC)


class StepRecord(BaseModel):
    command: str
    needs: list[str]
    state: State = "waiting"
    remark: str | None = None
    error: str | None = None

    @property
    def finished(self) -> bool:
        return self.state in ("done", "up to date")


class Record(BaseModel):
    format_version: Literal[1] = 1
    started: datetime = Field(default_factory=now)
    updated: datetime = Field(default_factory=now)
    ended: bool = False
    steps: dict[FileName, StepRecord]
    # For each step of this or an earlier run, these are the short keys of what it has written.
    keys: dict[str, list[str]] | None = None

    @classmethod
    def find(cls, out: Location) -> Self | None:
        content = (out / RECORD).read_if_present()
        if content is None:
            return None
        with suppress(ValidationError):
            record = cls.model_validate_json(content)
            if "format_version" in record.model_fields_set:
                return record
        raise InputError(
            f"{out / RECORD} is not the record of a pipeline, or is from a newer paratune. "
            "Move it away, or choose another folder."
        )

    def save(self, out: Location) -> None:
        self.updated = now()
        (out / RECORD).write(self.model_dump_json(indent=2).encode() + b"\n")

    def silence(self) -> float:
        """Returns the seconds since the runner last saved the record."""
        return (now() - self.updated).total_seconds()


@dataclass(frozen=True)
class StepStatus:
    name: str
    state: str
    seconds: float | None = None
    progress: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Status:
    state: str  # running, done, failed, stopped, or silent if the runner seems dead.
    seconds: float  # The duration of the latest run.
    steps: list[StepStatus]


def step_progress(folder: Location) -> Progress | None:
    """Adds up the progress of the shards that are doing the same thing."""
    parts = recorded_progress(folder)
    same = [part for part in parts if part.activity == parts[0].activity]
    if not same:
        return None
    total = sum(part.total or 0 for part in same) or None
    return Progress(same[0].activity, sum(part.done for part in same), total)


def read_status(out: Location) -> Status:
    if not (record := Record.find(out)):
        raise InputError(f"{out} has no {RECORD}. Give the --out of a pipeline that has begun.")
    steps = []
    for name, step in record.steps.items():
        result = find_result(out / name) if step.finished else None
        progress = step_progress(out / name) if step.state in ("running", "stopped") else None
        state = step.state if not step.finished else "done" if result else "missing"
        seconds = result.manifest.timings.seconds if result else None
        # A step that is stuck, as on a dead node, still has the progress that it last reported.
        doing = "; ".join(str(part) for part in (progress, step.remark) if part) or None
        steps.append(StepStatus(name, state, seconds, doing, step.error))
    states = {step.state for step in steps}
    if record.ended:
        overall = "failed" if "failed" in states else "done" if states == {"done"} else "stopped"
    else:
        overall = "silent" if record.silence() > 4 * HEARTBEAT_SECONDS else "running"
    return Status(overall, (record.updated - record.started).total_seconds(), steps)
