"""Asks fastText which language each line is in, with the default model, a file or a new one."""

import os
import random
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paratune.cleaning.language_rule import OWN, POSITION, TOP, UNSURE, LanguageRule
from paratune.corpus.assembling import sample
from paratune.corpus.lines import write_lines
from paratune.corpus.texts import Text
from paratune.errors import InputError, ParatuneError
from paratune.storage.locate import locate
from paratune.storage.location import File
from paratune.storage.result import open_result
from paratune.storage.task import Input
from paratune.storage.workspace import Workspace
from paratune.text.languages import macrolanguage, primary_language
from paratune.text.words import is_han_without_kana

if TYPE_CHECKING:
    from numpy.typing import NDArray

DEFAULT_URL = "https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.ftz"
DEFAULT_SHA256 = "8f3472cfe8738a7b6099e8e999c3cbfae0dcd15696aac7d7738a8039db603e83"
TRAINED = "langid.bin"
_LINES_PER_LANGUAGE = 20_000
_TRAINER = """
import sys, fasttext
text, path, epochs = sys.argv[1:]
fasttext.train_supervised(
    text, epoch=int(epochs), lr=0.5, dim=16, minn=2, maxn=4, bucket=100_000, thread=1, verbose=0
).save_model(path)
"""
LABEL = "__label__"
ALTERNATIVES = (
    "Give a fastText file with --langid-model, train one with --langid-text LANG=TEXT, "
    "or turn the check off with --no-langid."
)
# lid.176 has Wikipedia's codes. These two mean something else, or nothing, in ISO 639.
_WIKIPEDIA_CODES = {"als": "gsw", "eml": "egl"}
_MOST_LABELS, _LEAST_PROBABILITY = 12, 0.002  # Less likely labels are not asked for.
# lid.176 often calls Chinese Japanese, so a line of Han characters without kana is taken for
# Chinese. Japanese signs and names can lack kana too, so in Japanese text the line must be long.
_FEWEST_HAN = {"zh": 1, "ja": 15}

_Guess = tuple[list[str], list[float]]  # A line's likeliest languages and their probabilities.


def lower_case(line: str) -> str:
    """Lower-cases a line, because identifiers have seen little text in capitals."""
    return line.replace("İ", "i").lower()  # Python alone would turn İ into two characters.


class Identifier:
    def __init__(self, path: Path, threshold: float, name: str) -> None:
        import fasttext

        from paratune.cleaning.langid_shortcut import Shortcut

        try:
            self._model = fasttext.load_model(str(path))
        except ValueError as error:
            raise InputError(f"{name} is not a fastText model. {ALTERNATIVES}") from error
        self._path, self._threshold, self._name = path, threshold, name
        self._languages = _languages_of(self._model.get_labels())
        has_choice = len(self._languages) > 1
        self._shortcut = (
            Shortcut(self._model) if has_choice and Shortcut.fits(self._model) else None
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Identifier, (self._path, self._threshold, self._name)

    def require(self, language: str) -> str:
        """Returns the model's code for the language, or else for its macrolanguage."""
        for code in (primary_language(language), macrolanguage(language)):
            if code in self._languages.values():
                return code
        raise InputError(f"{self._name} does not cover the language '{language}'. {ALTERNATIVES}")

    def doubts(self, lines: Sequence[str], rule: LanguageRule) -> tuple[list[int], "NDArray[Any]"]:
        """Returns the numbers of the lines that do not plainly pass, and the evidence on each."""
        import numpy as np

        wanted = self.require(rule.languages[0])
        positions = {code: position for position, code in enumerate(rule.languages)} | {wanted: 0}
        sure, doubtful, rows = max(UNSURE, self._threshold), [], []
        for number, (codes, probabilities) in self._guesses(lines, wanted).items():
            if codes[:1] != [wanted] or probabilities[0] < sure:
                found = [positions.get(code, -1) for code in codes]
                doubtful.append(number)
                rows.append(_evidence(found, probabilities, rule.width))
        return doubtful, np.array(rows, np.float32).reshape(-1, rule.width)

    def _guesses(self, lines: Sequence[str], wanted: str) -> dict[int, _Guess]:
        """Returns the guesses by line number, except on lines that are plainly in the language."""
        lines = list(map(lower_case, lines))
        asked = self._not_plain(lines, wanted)
        answers = self._model.predict([lines[i] for i in asked], _MOST_LABELS, _LEAST_PROBABILITY)
        guesses = {
            number: ([self._languages[label] for label in labels], probabilities.tolist())
            for number, labels, probabilities in zip(asked, *answers, strict=True)
        }
        if fewest := _FEWEST_HAN.get(wanted):
            for number, line in enumerate(lines):
                if is_han_without_kana(line, fewest):
                    guesses[number] = ["zh"], [1.0]
        return guesses

    def _not_plain(self, lines: Sequence[str], wanted: str) -> Sequence[int]:
        if self._shortcut is None or not lines:
            return range(len(lines))
        label = next(label for label, code in self._languages.items() if code == wanted)
        is_plain = self._shortcut.is_plain(lines, label, self._threshold)
        return list((~is_plain).nonzero()[0].tolist())


def _evidence(positions: list[int], probabilities: list[float], width: int) -> list[float]:
    row = [0.0] * width
    row[TOP], row[POSITION] = (probabilities[0], positions[0]) if positions else (0, -1)
    for position, probability in zip(positions, probabilities, strict=True):
        if position >= 0:
            row[OWN + position] += probability
    return row


def _languages_of(labels: list[str]) -> dict[str, str]:
    codes = [label.removeprefix(LABEL) for label in labels]
    # In ISO 639 als is Albanian, so a model that also has sq must mean Wikipedia's als.
    renamed = _WIKIPEDIA_CODES if "sq" in codes else {}
    return {
        label: primary_language(renamed.get(code, code))
        for label, code in zip(labels, codes, strict=True)
    }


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
        [sys.executable, "-P", "-c", _TRAINER, text, path, str(epochs)],
        env={**os.environ, "MALLOC_PERTURB_": "255"},
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        raise ParatuneError(f"fastText could not train an identifier: {finished.stderr[-500:]}")
