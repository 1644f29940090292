"""Finds the fastText language identifier to use: the default, a file, or a newly trained one."""

import os
import random
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from paratune.cleaning.identifier import ALTERNATIVES, LABEL, Identifier, lower_case
from paratune.corpus.assembling import sample
from paratune.corpus.lines import write_lines
from paratune.corpus.texts import Text
from paratune.errors import InputError, ParatuneError
from paratune.storage.locate import locate
from paratune.storage.location import File
from paratune.storage.result import open_result
from paratune.storage.task import Input
from paratune.storage.workspace import Workspace
from paratune.text.languages import primary_language

DEFAULT_URL = "https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.ftz"
DEFAULT_SHA256 = "8f3472cfe8738a7b6099e8e999c3cbfae0dcd15696aac7d7738a8039db603e83"
TRAINED = "langid.bin"
_LINES_PER_LANGUAGE = 20_000


@dataclass(frozen=True)
class LangidModel(Input):
    """A fastText file, or the output folder of a command that trained one."""

    path: str

    def fingerprint(self) -> str:
        return self.file().fingerprint()

    def file(self) -> File:
        location = locate(self.path)
        return location if location.is_file() else open_result(location).file(TRAINED)


@dataclass(frozen=True)
class TrustedText:
    language: str
    text: Text


@dataclass(frozen=True)
class LanguageCheck:
    model: LangidModel | None = None
    trusted: tuple[TrustedText, ...] = ()  # An identifier is trained from these texts.
    threshold: float = 0.0

    def __post_init__(self) -> None:
        if self.model and self.trusted:
            raise InputError("Give either --langid-model or --langid-text, not both.")
        if len({primary_language(item.language) for item in self.trusted}) == 1:
            raise InputError("--langid-text needs text in at least two languages.")

    def open(self, workspace: Workspace) -> Identifier:
        if self.trusted:
            return Identifier(self._trained(workspace), self.threshold, "--langid-text")
        if self.model:
            return Identifier(self.model.file().local(), self.threshold, self.model.path)
        path = default_model()
        return Identifier(path, self.threshold, path.name)

    def save_if_trained(self, workspace: Workspace) -> None:
        if self.trusted:
            shutil.copy(self._trained(workspace), workspace.files / TRAINED)

    def _trained(self, workspace: Workspace) -> Path:
        path = workspace.scratch / TRAINED
        if not path.exists():
            _train(self.trusted, path)
        return path


def default_model() -> Path:
    from paratune.storage.download import cached_download

    return cached_download(DEFAULT_URL, DEFAULT_SHA256, ALTERNATIVES)


def _train(trusted: Sequence[TrustedText], path: Path) -> None:
    examples = []
    for item in trusted:
        lines = filter(str.strip, item.text.lines(language=item.language))
        chosen = sample(lines, _LINES_PER_LANGUAGE, seed=1)
        if not chosen:
            raise InputError(f"{item.text} is empty. Give --langid-text some sentences.")
        label = LABEL + primary_language(item.language)
        examples += [f"{label} {lower_case(line).replace(LABEL, ' ')}" for line in chosen]
    random.Random(1).shuffle(examples)
    write_lines(text := path.with_suffix(".txt"), examples)
    epochs = max(5, 50_000 // len(examples))
    # Training is repeatable only on one thread, but then fastText 0.9.3 initialises just a tenth
    # of its matrix. This variable makes a new process fill the rest with zeros.
    finished = subprocess.run(
        [sys.executable, "-m", "paratune.cleaning.langid_trainer", text, path, str(epochs)],
        env={**os.environ, "MALLOC_PERTURB_": "255"},
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        raise ParatuneError(f"fastText could not train an identifier: {finished.stderr[-500:]}")
