"""`lm` builds a KenLM n-gram model, and `LanguageModel` scores with one."""

import logging
import math
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from paratune import progress
from paratune.cleaning.held_out import HeldOut
from paratune.corpus.folders import open_kind
from paratune.corpus.lines import one_line, open_for_writing, read_own_lines, write_lines
from paratune.corpus.texts import Text
from paratune.engines.marian_format.folder import VOCABULARY
from paratune.engines.models import VocabularyInput
from paratune.errors import InputError, ParatuneError
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.location import File
from paratune.storage.output import Out, produce
from paratune.storage.result import Result, fingerprint_of
from paratune.storage.task import INCIDENTAL, Input, Task
from paratune.storage.workspace import Workspace
from paratune.text.words import split_tokens, unspaced_share

logger = logging.getLogger(__name__)
ARPA, BINARY = "lm.arpa", "lm.bin"
Estimator = Literal["auto", "lmplz", "embedded"]
SplitWords = Callable[[str], list[str]]


@dataclass(frozen=True)
class LanguageModelTask(Task):
    command: ClassVar[str] = "lm"
    kind: ClassVar[str] = "lm"
    revision: ClassVar[int] = 3

    texts: tuple[Text, ...]
    order: int = 5
    language: str | None = None  # The side of a corpus folder. By default it is the target.
    vocabulary: VocabularyInput | None = None  # Model its subwords instead of words.
    estimator: Estimator = "auto"
    memory: str = field(default="1G", metadata=INCIDENTAL)  # lmplz sorts in this much.
    prune: int = 0  # Leave out the n-grams of three words or more that occur at most this often.
    binary: bool = False  # Write KenLM's trie, which is smaller and loads at once.
    paragraphs: bool = False  # Split each line into sentences.
    held_out: HeldOut = field(default_factory=HeldOut)  # Dev and test sentences to leave out.


def build_language_model(task: LanguageModelTask, out: Out) -> Result:
    """Writes a modified Kneser-Ney model of the task's texts to the output folder `out`."""

    def work(workspace: Workspace) -> None:
        lmplz = None if task.estimator == "embedded" else shutil.which("lmplz")
        if (task.estimator == "lmplz" or task.prune) and not lmplz:
            raise InputError("--estimator lmplz and --prune need KenLM's lmplz on PATH.")
        if task.binary and not shutil.which("build_binary"):
            raise InputError("--binary needs KenLM's build_binary on PATH.")
        vocabulary = task.vocabulary.file() if task.vocabulary else None
        if vocabulary:
            shutil.copyfile(vocabulary.local(), workspace.files / VOCABULARY)
        sentences = filter(None, map(_tokeniser(vocabulary), _sentences(task, workspace)))
        tokenised = workspace.scratch / "tokens.txt"
        tracked = progress.track(sentences, "tokenising lines", every=10_000)
        workspace.counts["sentences"] = write_lines(tokenised, map(" ".join, tracked))
        if not workspace.counts["sentences"]:
            problem = "has only excluded sentences" if workspace.counts["held_out"] else "is empty"
            raise InputError(f"{task.texts[0]} {problem}. Give --text some sentences.")
        arpa = (workspace.scratch if task.binary else workspace.files) / ARPA
        (_run_lmplz if lmplz else _run_embedded)(task, tokenised, arpa)
        if task.binary:
            sorting = "-T", f"{workspace.scratch}/", "-S", task.memory
            _run("build_binary", *sorting, "trie", arpa.absolute(), workspace.files / BINARY)
        workspace.counts["estimator"] = "lmplz" if lmplz else "embedded"

    return produce(task, out, work)


def _sentences(task: LanguageModelTask, workspace: Workspace) -> Iterator[str]:
    """Yields the sentences to learn from, and counts the dev and test sentences among them."""
    from paratune.text.sentences import split_sentences

    is_held_out = task.held_out.matcher()
    workspace.counts["held_out"] = 0
    for text in task.texts:
        language = task.language or text.recorded_language() if task.paragraphs else None
        for line in text.lines(language=task.language):
            # A test set's segment can be a whole paragraph, or one sentence in it.
            is_split = task.paragraphs and not is_held_out(line)
            for sentence in split_sentences(line, language) if is_split else [line]:
                if is_held_out(sentence):
                    workspace.counts["held_out"] += 1
                else:
                    yield sentence


@dataclass(frozen=True)
class LanguageModel(Input):
    """The output of `lm`, or an ARPA or KenLM binary file, which gets the text split at spaces."""

    path: str

    def fingerprint(self) -> str:
        return fingerprint_of(locate(self.path))

    def load(self) -> "NgramScorer":
        location = locate(self.path)
        if location.is_file():
            return NgramScorer(location, str.split)
        result = open_kind(self.path, ("lm",), "a language model")
        has_subwords = VOCABULARY in result.manifest.files
        file = result.file(BINARY if BINARY in result.manifest.files else ARPA)
        return NgramScorer(file, _tokeniser(result.file(VOCABULARY) if has_subwords else None))


class NgramScorer:
    def __init__(self, file: File, tokenise: SplitWords) -> None:
        try:
            import kenlm
        except ImportError as error:
            raise InputError(
                f"Scoring with {file} needs the kenlm module, which pip leaves out on Python 3.13 "
                "and later. Build it with `make install` or containers/compile.sh."
            ) from error

        config = kenlm.Config()
        config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
        try:
            self._model = kenlm.Model(str(file.local()), config)
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"{file} is not a model that KenLM can read. Make one with `paratune lm`."
            ) from error
        self._file, self._tokenise, self._has_warned = file, tokenise, False

    def logprobs(self, texts: Sequence[str]) -> list[float]:
        """Returns each text's natural log-probability, which includes the end of the sentence."""
        sample = "".join(text[:1000] for text in texts[:: len(texts) // 100 + 1])
        if self._tokenise is str.split and not self._has_warned and unspaced_share(sample) > 0.5:
            self._has_warned = True
            logger.warning(
                "%s gets the text split at spaces, and this script has none. Unless the "
                "candidates are already split into words, build the model with `paratune lm`.",
                self._file,
            )
        tokenised = (" ".join(self._tokenise(one_line(text))) for text in texts)
        return [math.log(10) * self._model.score(text) for text in tokenised]


def _tokeniser(vocabulary: File | None) -> SplitWords:
    if vocabulary is None:
        return split_tokens
    from paratune.engines.vocabulary.subwords import Subwords

    return Subwords(vocabulary).pieces


def _run(*command: object) -> None:
    finished = subprocess.run(list(map(str, command)), capture_output=True, errors="replace")
    if finished.returncode:
        raise ParatuneError(
            f"{command[0]} failed ({finished.returncode}): {finished.stderr[-600:]}"
        )


def _run_lmplz(task: LanguageModelTask, text: Path, arpa: Path) -> None:
    options = ["--order", task.order, "--memory", task.memory, "--discount_fallback"]
    pruning = ["--prune", 0, 0, task.prune] if task.prune and task.order > 2 else []
    files = ["--temp_prefix", f"{text.parent}/", "--text", text, "--arpa", arpa]
    _run("lmplz", *options, *pruning, *files)


def _run_embedded(task: LanguageModelTask, text: Path, arpa: Path) -> None:
    from paratune.reranking.lm.kneser_ney import arpa_lines

    sentences: Iterable[list[str]] = (line.split(" ") for line in read_own_lines(LocalPath(text)))
    with open_for_writing(arpa) as file:
        file.writelines(line + "\n" for line in arpa_lines(sentences, task.order))
