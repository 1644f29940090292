"""`pipeline.json`: what the runner last knew of each step, for `status` to show."""

from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError

from paratune.errors import InputError
from paratune.storage.location import Location
from paratune.storage.manifest import FileName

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

    @classmethod
    def load(cls, out: Location) -> Self:
        content = (out / RECORD).read_if_present()
        if content is None:
            raise InputError(f"{out} has no {RECORD}. Give the --out of a pipeline that has begun.")
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise InputError(
                f"{out / RECORD} is damaged or from a newer paratune. Run the pipeline again."
            ) from error

    def save(self, out: Location) -> None:
        self.updated = now()
        (out / RECORD).write(self.model_dump_json(indent=2).encode() + b"\n")

    def silence(self) -> float:
        """Seconds since the runner's last sign of life."""
        return (now() - self.updated).total_seconds()
