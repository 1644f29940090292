"""`system.json` says how a tuned system decodes, and which features it computes."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.lines import Reading
from paratune.corpus.memory.units import STORED_MEMORY, MemoryCorpus
from paratune.engines.endpoint import JUDGE
from paratune.engines.guidance import Assets
from paratune.engines.kinds.network import choose_engine
from paratune.engines.models import Model
from paratune.engines.protocols import Engine, Precision, Runtime, Search
from paratune.errors import InputError
from paratune.reranking.features import Feature
from paratune.storage.location import File
from paratune.storage.manifest import FileName
from paratune.text.languages import Languages

logger = logging.getLogger(__name__)
HERE = "{system}"  # In a model's path, this stands for the folder, wherever it has been moved.


class _Fields(BaseModel):
    # A setting from a later version may change the picks, so it cannot be passed over.
    model_config = ConfigDict(frozen=True, extra="forbid")


class Llm(_Fields):
    """The server is not among these: someone else's folder must not say where text and keys go."""

    prompt: str
    request_fields: str
    inner_names: list[str] = []  # A decoder that is a tuned system has LLMs of these names.
    url: str | None = Field(default=None, exclude=True)  # Older systems hold it. It is never used.


class _Part(_Fields):
    """Each part runs as it did in tuning, since engines differ in their last digits."""

    engine: Engine = "auto"
    precision: Precision = "auto"
    languages: Languages | None = None
    llm: Llm | None = None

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


class Decoder(_Part):
    models: list[str]
    search: Search

    def models_in(self, folder: str) -> list[Model]:
        return [Model(path.replace(HERE, folder)) for path in self.models]


class Pool(_Fields):
    """Several engines that each give one candidate."""

    engines: dict[str, Decoder]  # In the pool's order, and without those that tuning left out.
    best: str  # The one that did best alone.
    consensus: bool  # The candidates get this feature, and are ordered by it.
    # If only a ranking of the engines picks, each is asked just where those before it failed.
    ranking: list[str] = []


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


def endpoint_names(spelling: str) -> list[str]:
    """Returns what --endpoint may call an LLM that is no engine of a pool."""
    return [spelling, JUDGE if is_judge(spelling) else Model(spelling).name]


def is_judge(metric: str) -> bool:
    return metric.startswith(f"{JUDGE}:")


def kind_version(fingerprint: str, of_models: Iterable[str]) -> str:
    """Leaves out the models' fingerprints, which differ between a disk and a bucket."""
    for each in of_models:
        fingerprint = fingerprint.replace(each, "")
    return fingerprint.strip()


class Description(_Fields):
    decoder: Decoder | None = None  # A system has either this or a pool.
    pool: Pool | None = None
    features: list[SystemFeature]
    languages: Languages | None = None
    glossary: FileName | None = None
    glossary_reading: Reading = Reading()
    has_memory: bool = False

    def decoders(self) -> list[Decoder]:
        return list(self.pool.engines.values()) if self.pool else [self.untuned()]

    def untuned(self) -> Decoder:
        """Returns what would translate without tuning, which in a pool is the best engine."""
        found = self.pool.engines.get(self.pool.best) if self.pool else self.decoder
        if found is None:
            raise InputError("The tuned system names no decoder. Export it again.")
        return found

    def llms(self) -> list[tuple[Llm, list[str]]]:
        """Returns each part that needs a server, with what --endpoint may call it."""
        parts: list[tuple[_Part, list[str]]]
        if self.pool:
            parts = [(engine, [name]) for name, engine in self.pool.engines.items()]
        else:
            parts = [(self.untuned(), endpoint_names(self.untuned().models[0]))]
        parts += [(each, endpoint_names(each.argument)) for each in self.features]
        return [(part.llm, names) for part, names in parts if part.llm]

    def assets_in(self, folder: str) -> Assets:
        glossary = GlossaryFile(f"{folder}/{self.glossary}", self.glossary_reading)
        memory = MemoryCorpus(f"{folder}/{STORED_MEMORY}")
        return Assets(glossary if self.glossary else None, (memory,) * self.has_memory)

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
