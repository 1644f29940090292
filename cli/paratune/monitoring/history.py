"""A history folder. Each evaluation is a file of its own, so doubled runs cannot lose one."""

import json
import re
from datetime import datetime
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from paratune.errors import InputError
from paratune.evaluation.scores import Scale, usual_scale
from paratune.storage.location import Location
from paratune.storage.manifest import FileName
from paratune.storage.task import digest

_EVALUATIONS, _BASELINES, _SOURCES = "evaluations", "baselines", "sources"
_TRANSLATIONS, _REPORT = "translations", "report.html"
_REPORT_MARK = b"<title>paratune: history</title>"
Settings = dict[str, str]  # Each is named as its option is.
Stored = TypeVar("Stored", bound=BaseModel)


class Baseline(BaseModel):
    format_version: Literal[1] = 1
    accepted: datetime
    model: str
    translations: FileName  # They are kept, since the model at that URL will be replaced.
    # An older history may lack these.
    fingerprint: str | None = None
    by_accept: bool = False
    decoding: Settings = {}


class Measurement(BaseModel):
    test_set: str
    reference: str
    subset: str
    metric: str
    signature: str
    score: float
    baseline: float
    p_value: float  # It is corrected for the evaluation's other tests.
    dropped: bool
    # An older history may lack these.
    scale: Scale | None = None
    against: Baseline | None = None
    source_digest: str | None = None
    reference_digest: str | None = None
    warnings: list[str] = []
    tolerance: float | None = None
    alpha: float | None = None

    def shown_on(self) -> Scale:
        return self.scale or usual_scale(self.metric)


class Evaluation(BaseModel):
    format_version: Literal[1] = 1
    time: datetime
    identity: str  # A digest of all that was compared, and of the settings.
    model: str
    fingerprint: str
    measurements: list[Measurement]
    decoding: Settings = {}
    without_baseline: list[str] = []  # Test sets with a new text, on which nothing was judged.

    def drops(self) -> list[Measurement]:
        return [measurement for measurement in self.measurements if measurement.dropped]


def changed_settings(before: Settings, after: Settings) -> list[str]:
    """Returns phrases such as "--beam changed from 4 to 1", for what both have recorded."""
    changed = (name for name in before if before[name] != after.get(name, before[name]))
    return [f"--{name} changed from {before[name]} to {after[name]}" for name in changed]


class History:
    def __init__(self, location: Location) -> None:
        self._location, self.report = location, location / _REPORT
        if foreign := self._foreign_files():
            raise InputError(
                f"{location} holds other files, such as {foreign[0]}. Choose another --out."
            )

    def translations(self, name: str) -> str:
        return str(self._location / _TRANSLATIONS / name)

    def translations_for(self, key: str, fresh: bool) -> str:
        """Names the latest folder of the decoding with this key, or else a `fresh` one.

        Translations are never replaced, since they may be the baseline's.
        """
        names, taken = [key[:16]], (self._location / _TRANSLATIONS).names()
        while names[-1] in taken:
            names.append(f"{key[:16]}-{len(names) + 1}")
        return names[-1] if fresh or len(names) == 1 else names[-2]

    def accepted(self, source: str) -> Baseline | None:
        """Returns the baseline of the source text with this digest, if it has one yet."""
        file = self._baseline_file(source)
        baseline = _load(Baseline, file) if file.is_file() else None
        if baseline and not baseline.fingerprint:  # Version 0.1.0 kept it only in the evaluation.
            own = (each for each in self.evaluations() if each.time == baseline.accepted)
            baseline.fingerprint = next((each.fingerprint for each in own), None)
        return baseline

    def latest(self) -> Baseline | None:
        """Returns the baseline that was accepted last, for any source text."""
        stored = filter(None, map(self.accepted, self._names(_BASELINES)))
        return max(stored, key=lambda each: each.accepted, default=None)

    def keep_source(self, lines: list[str]) -> str:
        """Returns the text's digest, and stores those of its lines for `before_edit`.

        A baseline belongs to the text itself, so that it survives a move of the file.
        """
        name = digest(lines)[:16]
        if not (file := self._location / _SOURCES / f"{name}.json").is_file():
            file.write(json.dumps(_line_digests(lines)).encode())
        return name

    def before_edit(self, lines: list[str]) -> tuple[Baseline, list[int | None]] | None:
        """Finds the latest baseline whose source has at least half of these lines.

        With it comes each line's place in that source, or None for a new line.
        """
        folder, own, found = self._location / _SOURCES, _line_digests(lines), []
        for name in self._names(_SOURCES):
            if baseline := self.accepted(name):
                known = json.loads((folder / f"{name}.json").read_if_present() or b"[]")
                places = {line: number for number, line in enumerate(known)}
                if 2 * sum(line in places for line in own) >= len(own):
                    found.append((baseline, [places.get(line) for line in own]))
        return max(found, key=lambda each: (each[0].accepted, -each[1].count(None)), default=None)

    def accept(self, source: str, baseline: Baseline, replace: bool) -> None:
        file = self._baseline_file(source)
        (file.write if replace else file.create)(_serialised(baseline))

    def evaluations(self) -> list[Evaluation]:
        folder = self._location / _EVALUATIONS
        return [_load(Evaluation, folder / f"{name}.json") for name in self._names(_EVALUATIONS)]

    def add(self, evaluation: Evaluation) -> None:
        name = f"{evaluation.time:%Y%m%dT%H%M%S.%f}-{evaluation.identity[:8]}.json"
        (self._location / _EVALUATIONS / name).write(_serialised(evaluation))

    def _names(self, folder: str) -> list[str]:
        names = (self._location / folder).names()
        return [name.removesuffix(".json") for name in names if name.endswith(".json")]

    def _baseline_file(self, source: str) -> Location:
        return self._location / _BASELINES / f"{source}.json"

    def _foreign_files(self) -> list[str]:
        """A history may hold a user's notes too, but never a report that is not its own."""
        if _REPORT_MARK not in (self.report.read_if_present() or _REPORT_MARK):
            return [_REPORT]
        keys = (self._location / _TRANSLATIONS).names()
        is_history = any(re.fullmatch("[0-9a-f]{16}", key) for key in keys)
        names = self._location.names()
        return [] if is_history or (names == [_TRANSLATIONS] and not keys) else names


def _line_digests(lines: list[str]) -> list[str]:
    return [digest(line.split())[:12] for line in lines]


def _serialised(record: BaseModel) -> bytes:
    return record.model_dump_json(indent=2).encode() + b"\n"


def _load(kind: type[Stored], file: Location) -> Stored:
    try:
        return kind.model_validate_json(file.read_if_present() or b"")
    except ValidationError as error:
        raise InputError(f"{file} is damaged or from a newer paratune. Restore it.") from error
