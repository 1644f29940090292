"""`manifest.json`: the record of an output folder, which is written after all its other files."""

import json
import os
import sys
import time
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BaseModel, StringConstraints, ValidationError

from paratune import __version__
from paratune.errors import InputError
from paratune.storage.location import sha256_of
from paratune.storage.task import Task, digest
from paratune.storage.usage import Usage
from paratune.storage.workspace import Details, Lineage, Step, Workspace

FORMAT_VERSION = 1
_LIBRARIES = (
    "ctranslate2", "fasttext", "kenlm", "numba", "numpy", "sacrebleu", "sentencepiece", "torch",
    "transformers",
)  # fmt: skip

# A name has no separator and no leading dot, so it cannot lead out of its folder.
_NAME = r"[^./\\\x00][^/\\\x00]*"
FileName = Annotated[str, StringConstraints(pattern=f"^{_NAME}$")]
_PART = r"(?:\.?[^./\\\x00]|\.\.[^/\\\x00])[^/\\\x00]*"  # It may be hidden, but is not . or ..
FilePath = Annotated[str, StringConstraints(pattern=f"^{_PART}(/{_PART})*$")]

# pydantic would drop the keys that it does not know, and a folder's fingerprint would change.
if TYPE_CHECKING:
    StoredDetails = Details
    StoredLineage = Lineage
else:
    StoredDetails = StoredLineage = dict[str, Any]


class StoredFile(BaseModel):
    bytes: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(bytes=path.stat().st_size, sha256=sha256_of(path))


class Timings(BaseModel):
    started: str
    seconds: float
    cpu_seconds: float


class Stopwatch:
    def __init__(self) -> None:
        self._started, self._wall, self._cpu = datetime.now(UTC), time.monotonic(), os.times()

    def read(self) -> Timings:
        return Timings(
            started=self._started.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - self._wall, 2),
            cpu_seconds=round(sum(os.times()[:4]) - sum(self._cpu[:4]), 2),
        )


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    command: str
    kind: str
    key: str
    revision: int | None = None  # Version 0.1.0 did not record it, and its revisions were all 1.
    options: dict[str, Any]
    inputs: dict[str, str]
    files: dict[FilePath, StoredFile]
    counts: dict[str, Any]
    details: StoredDetails
    engines: list[dict[str, str]] = []
    usage: Usage = {}
    lineage: StoredLineage = {}
    timings: Timings
    versions: dict[str, str]

    @classmethod
    def describe(
        cls, task: Task, key: str, workspace: Workspace, timings: Timings, usage: Usage
    ) -> Self:
        manifest = cls(
            command=task.command,
            kind=task.output_kind(),
            key=key,
            revision=task.revision,
            options=task.options(),
            inputs={item.path: item.fingerprint() for item in task.inputs()},
            files={
                path.relative_to(workspace.files).as_posix(): StoredFile.of(path)
                for path in sorted(workspace.files.rglob("*"))
                if not path.is_dir()
            },
            counts=workspace.counts,
            details=workspace.details,
            engines=[use._asdict() for use in sorted(workspace.engines)],
            usage=usage,
            lineage=workspace.lineage,
            timings=timings,
            versions=_library_versions(),
        )
        return manifest.shareable() if workspace.shareable else manifest

    @classmethod
    def parse(cls, content: bytes, where: object) -> Self:
        try:
            fields = json.loads(content)
            if fields["format_version"] > FORMAT_VERSION:
                raise InputError(f"{where} was written by a newer paratune. Upgrade to read it.")
            return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise InputError(
                f"{where} is damaged or is not a paratune manifest. "
                "Check the path, or make the folder again."
            ) from error

    def shareable(self) -> Self:
        """Leaves out all that may hold its maker's paths or secrets. The fingerprint stays."""
        counts = {name: n for name, n in self.counts.items() if isinstance(n, int | float)}
        private: dict[str, Any] = {"options": {}, "inputs": {}, "usage": {}, "lineage": {}}
        return self.model_copy(update=private | {"counts": counts})

    def as_step(self) -> Step:
        return Step(
            command=self.command,
            key=self.key,
            options=self.options,
            inputs=self.inputs,
            details=self.details,
            folder=self.lineage.get("folder", ""),
            usage=self.usage,
            engines=self.lineage.get("engines", {}),
        )

    def serialised(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"

    def fingerprint(self) -> str:
        """Only the content counts, so a rerun with the same result outdates no later step."""
        checksums = {name: file.sha256 for name, file in self.files.items()}
        return f"folder:{digest([checksums, self.details])}"


def _library_versions() -> dict[str, str]:
    loaded = {name: metadata.version(name) for name in _LIBRARIES if name in sys.modules}
    return {"paratune": __version__, "python": sys.version.split()[0], **loaded}
