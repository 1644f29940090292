"""The inputs MODEL and --vocab. A model leaves most questions to its kind."""

from dataclasses import dataclass, replace

from paratune.engines.kinds.kind import ModelKind
from paratune.engines.kinds.table import named_kind, recognised_kind
from paratune.engines.marian_format.folder import VOCABULARY
from paratune.engines.model_path import ModelPath
from paratune.engines.protocols import Runtime, Search
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.location import File
from paratune.storage.result import find_result, open_result
from paratune.storage.task import Input
from paratune.storage.workspace import Details
from paratune.text.languages import Languages


@dataclass(frozen=True)
class Model(ModelPath):
    @property
    def name(self) -> str:
        return self.path.partition(":")[2] if named_kind(self.path) else self.path

    def kind(self) -> ModelKind:
        """Opens the model's folder only if no prefix names its kind."""
        return (named_kind(self.path) or recognised_kind(self))(self)

    def check_options(self, search: Search, runtime: Runtime) -> None:
        """Refuses options that the model cannot translate with.

        A folder is opened only if it comes with an endpoint, which just a tuned system can use.
        """
        kind = named_kind(self.path) or (recognised_kind(self) if runtime.endpoint else ModelKind)
        kind.check_options(search, runtime)

    def beside_judge(self, runtime: Runtime) -> Runtime:
        """Returns the model's own runtime, in a command whose endpoints also serve a judge."""
        if not runtime.endpoint or (kind := self.kind()).wraps_models:
            return runtime
        own = runtime.endpoint.serving(self.path, self.name) if kind.takes_instructions else None
        return replace(runtime, endpoint=own)

    def fingerprint(self) -> str:
        return self.kind().fingerprint()

    def paths(self) -> list[str]:
        return self.kind().paths() if named_kind(self.path) else [self.path]

    def details(self) -> Details:
        """Returns what `train` recorded, which is nothing for a model from elsewhere."""
        return self.kind().details()

    def known_languages(self) -> Languages | None:
        return self.kind().languages()

    def languages(self) -> Languages:
        if languages := self.known_languages():
            return languages
        self.fingerprint()  # A wrong path is the likelier mistake, so it is reported first.
        raise InputError(f"{self} does not record its languages. Give --src-lang and --tgt-lang.")

    def require_direction(self, wanted: Languages | None, role: str) -> None:
        actual = self.known_languages()
        if wanted and actual and not actual.matches(wanted):
            raise InputError(f"{self} translates {actual}, but {role} must translate {wanted}.")


@dataclass(frozen=True)
class VocabularyInput(Input):
    """Names a SentencePiece file, or a folder that holds one."""

    path: str

    def fingerprint(self) -> str:
        return self.file().fingerprint()

    def file(self) -> File:
        location = locate(self.path)
        if location.is_file():
            return location
        if (location / VOCABULARY).is_file() and not find_result(location):
            return location / VOCABULARY
        return open_result(location).file(VOCABULARY)
