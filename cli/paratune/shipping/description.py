"""`system.json` says how a tuned system decodes, and which features it computes."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from paratune.engines.kinds.network import choose_engine
from paratune.engines.models import Model
from paratune.engines.protocols import Engine, Precision, Runtime, Search
from paratune.errors import InputError
from paratune.reranking.features import Feature
from paratune.storage.location import File
from paratune.text.languages import Languages

logger = logging.getLogger(__name__)
HERE = "{system}"  # In a model's path, this stands for the folder, wherever it has been moved.


class _Fields(BaseModel):
    # A setting from a later version may change the picks, so it cannot be passed over.
    model_config = ConfigDict(frozen=True, extra="forbid")


class _Part(_Fields):
    """Each part runs as it did in tuning, since engines differ in their last digits."""

    engine: Engine = "auto"
    precision: Precision = "auto"
    languages: Languages | None = None

    def runtime(self, given: Runtime) -> Runtime:
        """The user's own choice comes first. What this machine lacks is chosen anew."""
        wanted = replace(
            given,
            engine=self.engine if given.engine == "auto" else given.engine,
            precision=self.precision if given.precision == "auto" else given.precision,
        )
        try:
            if wanted != given:
                choose_engine([], wanted, "beam")
        except InputError:
            _warn_of_other_numbers(self.engine, self.precision)
            return given
        return wanted


@cache  # The system's parts usually have the same settings, and one warning speaks for all.
def _warn_of_other_numbers(engine: Engine, precision: Precision) -> None:
    logger.warning(
        "The system was tuned with --engine %s --precision %s, which cannot run here. It runs "
        "without them, so a few picks may differ.",
        *(engine, precision),
    )


class Llm(_Fields):
    """The server is not among these: someone else's folder must not say where text and keys go."""

    prompt: str
    request_fields: str
    url: str | None = Field(default=None, exclude=True)  # Older systems hold it. It is never used.


class Decoder(_Part):
    models: list[str]
    search: Search
    llm: Llm | None = None

    def models_in(self, folder: str) -> list[Model]:
        return [Model(path.replace(HERE, folder)) for path in self.models]


class SystemFeature(_Part):
    name: str
    kind: str
    argument: str = ""
    target_language: str | None = None
    split: bool = True
    version: str = ""  # What its kind's fingerprint held besides the models, in tuning.

    def feature_in(self, folder: str) -> Feature:
        return Feature(self.name, self.kind, self.argument.replace(HERE, folder))

    def require_same_version(self, folder: str) -> None:
        """A kind from another package may compute other values since it was upgraded."""
        kind = self.feature_in(folder).kind()  # This refuses a kind that is not installed.
        if not self.version:  # This spares reading the models.
            return
        now = kind_version(kind.fingerprint(), [item.fingerprint() for item in kind.inputs()])
        if now != self.version:
            raise InputError(
                f"The feature '{self.name}' was tuned with '{self.version}' of the kind "
                f"{self.kind}, and this machine has '{now}'. Install the same, or tune again."
            )


def kind_version(fingerprint: str, of_models: Iterable[str]) -> str:
    """Leaves out the models' fingerprints, which differ between a disk and a bucket."""
    for each in of_models:
        fingerprint = fingerprint.replace(each, "")
    return fingerprint.strip()


class Description(_Fields):
    decoder: Decoder
    features: list[SystemFeature]
    languages: Languages | None = None

    @classmethod
    def read(cls, file: File) -> Self:
        with file.open() as stream:
            content = stream.read()
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(
                f"{file} has a setting that this paratune does not know ({field}). Upgrade it."
            ) from error
