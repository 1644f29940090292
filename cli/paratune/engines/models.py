"""MODEL and the vocabulary in it: an output folder or a Marian model folder."""

from dataclasses import dataclass
from typing import Any

from paratune.corpus.folders import require_kind
from paratune.corpus.languages import Languages
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.location import File
from paratune.storage.result import PARTIAL, find_result, open_result
from paratune.storage.task import Input

WEIGHTS, VOCABULARY = "model.npz", "vocab.spm"


@dataclass(frozen=True)
class Model(Input):
    path: str

    def __str__(self) -> str:
        return self.path

    def fingerprint(self) -> str:
        location = locate(self.path)
        if result := find_result(location):
            require_kind(result, ("model",), "a model")
            return result.manifest.fingerprint()
        return " ".join(self.file(name).fingerprint() for name in (WEIGHTS, VOCABULARY))

    def file(self, name: str) -> File:
        return _file_in(self.path, name)

    def details(self) -> dict[str, Any]:
        """What `train` recorded. A folder from Marian has nothing of the kind."""
        result = find_result(locate(self.path))
        return result.manifest.details if result else {}

    def known_languages(self) -> Languages | None:
        details = self.details()
        return Languages(details["src_lang"], details["tgt_lang"]) if details else None

    def languages(self) -> Languages:
        self.file(WEIGHTS)
        if languages := self.known_languages():
            return languages
        raise InputError(f"{self} does not record its languages. Give --src-lang and --tgt-lang.")

    def require_direction(self, wanted: Languages | None, role: str) -> None:
        actual = self.known_languages()
        if wanted and actual and actual != wanted:
            raise InputError(f"{self} translates {actual}, but {role} must translate {wanted}.")


@dataclass(frozen=True)
class VocabularyInput(Input):
    """A SentencePiece file, or a folder that holds one."""

    path: str

    def fingerprint(self) -> str:
        return self.file().fingerprint()

    def file(self) -> File:
        location = locate(self.path)
        return location if location.is_file() else _file_in(self.path, VOCABULARY)


def _file_in(path: str, name: str) -> File:
    location = locate(path)
    if find_result(location) or PARTIAL in location.names():
        return open_result(location).file(name)
    if not (location / name).is_file():
        raise InputError(
            f"{location / name}: no such file. Give the folder that `train` wrote, "
            f"or one with Marian's {WEIGHTS} and {VOCABULARY}."
        )
    return location / name
