"""The task of `encode`, and its result as an input of training. Neither needs numpy."""

from dataclasses import dataclass
from typing import ClassVar

from paratune.corpus.parallel import Corpus
from paratune.engines.models import VocabularyInput
from paratune.storage.locate import locate
from paratune.storage.result import Result, readable_result
from paratune.storage.task import Task


@dataclass(frozen=True)
class EncodeTask(Task):
    command: ClassVar[str] = "encode"
    kind: ClassVar[str] = "encoded"
    revision: ClassVar[int] = 2

    data: Corpus
    vocabulary: VocabularyInput


@dataclass(frozen=True)
class TrainingData(Corpus):
    """A corpus, or the folder that `encode` has made of one.

    Both give the same model, so they have one fingerprint where they can. A training that began
    on the text then resumes on the ids.
    """

    def fingerprint(self) -> str:
        if result := encoded_result(self):
            text = result.manifest.details.get("text")
            return str(text[0]) if text else result.fingerprint()
        return super().fingerprint()


def encoded_result(corpus: Corpus) -> Result | None:
    return stored_result(corpus.path, EncodeTask.kind)


def stored_result(path: str, kind: str) -> Result | None:
    result = None if "::" in path else readable_result(locate(path))
    return result if result and result.manifest.kind == kind else None
