"""A history folder. Each evaluation is a file of its own, so doubled runs cannot lose one."""

from datetime import datetime
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from paratune.errors import InputError
from paratune.storage.location import Location
from paratune.storage.manifest import FileName

_EVALUATIONS, _BASELINES, _TRANSLATIONS, _REPORT = (
    "evaluations",
    "baselines",
    "translations",
    "report.html",
)
Stored = TypeVar("Stored", bound=BaseModel)


class Baseline(BaseModel):
    format_version: Literal[1] = 1
    accepted: datetime
    model: str
    translations: FileName  # kept, since the model at that URL will be replaced


class Measurement(BaseModel):
    test_set: str
    reference: str
    subset: str
    metric: str
    signature: str
    score: float
    baseline: float
    p_value: float
    dropped: bool


class Evaluation(BaseModel):
    format_version: Literal[1] = 1
    time: datetime
    identity: str  # of all that was compared, and how
    model: str
    fingerprint: str
    measurements: list[Measurement]

    def drops(self) -> list[Measurement]:
        return [measurement for measurement in self.measurements if measurement.dropped]


class History:
    def __init__(self, location: Location) -> None:
        self._location, self.report = location, location / _REPORT
        names = location.names()
        if names and _TRANSLATIONS not in names:
            raise InputError(
                f"{location} holds other files, such as {names[0]}. Choose another --out."
            )

    def translations(self, name: str) -> str:
        return str(self._location / _TRANSLATIONS / name)

    def baseline(self, source: str, candidate: Baseline, accept: bool) -> Baseline:
        """The baseline of the source text with this digest. The first candidate is accepted."""
        file, content = self._location / _BASELINES / f"{source}.json", _serialised(candidate)
        if accept:
            file.write(content)
        else:
            file.create(content)
        return _load(Baseline, file)

    def evaluations(self) -> list[Evaluation]:
        folder = self._location / _EVALUATIONS
        return [_load(Evaluation, folder / n) for n in folder.names() if n.endswith(".json")]

    def add(self, evaluation: Evaluation) -> None:
        name = f"{evaluation.time:%Y%m%dT%H%M%S.%f}-{evaluation.identity[:8]}.json"
        (self._location / _EVALUATIONS / name).write(_serialised(evaluation))


def _serialised(record: BaseModel) -> bytes:
    return record.model_dump_json(indent=2).encode() + b"\n"


def _load(kind: type[Stored], file: Location) -> Stored:
    try:
        return kind.model_validate_json(file.read_if_present() or b"")
    except ValidationError as error:
        raise InputError(f"{file} is damaged or from a newer paratune. Restore it.") from error
