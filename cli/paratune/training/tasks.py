"""The options and inputs of `encode`, `train` and `finetune`. None of them needs numpy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from paratune.cleaning.held_out import HeldOut
from paratune.corpus.parallel import Corpus
from paratune.corpus.references import Reference
from paratune.engines.learning import FastPath
from paratune.engines.marian_format.architecture import Architecture
from paratune.engines.marian_format.folder import VOCABULARY, WEIGHTS
from paratune.engines.model_path import HUGGING_FACE_CONFIG
from paratune.engines.models import Model, VocabularyInput
from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.metrics.table import metric_inputs
from paratune.storage.locate import locate
from paratune.storage.result import Result, readable_result
from paratune.storage.task import INCIDENTAL, Input, Task
from paratune.text.languages import HasLanguages
from paratune.training.settings import LOSS, PRESETS, Duration, Nodes, PresetName

ONLY_TORCH_SPANS_NODES = "Only torch trains on several nodes. Use --engine torch, or one node."


@dataclass(frozen=True, kw_only=True)
class TrainingTask(Task):
    kind: ClassVar[str] = "model"
    revision: ClassVar[int] = 3

    data: tuple[Corpus, ...]
    direction: HasLanguages
    weights: tuple[float, ...] = ()  # There is one for each corpus, or none.
    oversample: bool = True  # Real corpora are repeated to the size of the back-translated ones.
    dev: Corpus | None = None
    dev_reference: Reference | None = None  # It replaces the dev set's target side.
    held_out: HeldOut = field(default_factory=HeldOut)  # Test sets. The dev set is left out too.
    optimisation: Mapping[str, Any] = field(default_factory=dict)  # Overrides of `Optimisation`.
    duration: Duration = field(default_factory=Duration)
    seed: int = 1
    runtime: Runtime = field(default_factory=Runtime)
    nodes: Nodes = field(default_factory=Nodes, metadata=INCIDENTAL)
    fast_path: FastPath = field(default="auto", metadata=INCIDENTAL)

    def __post_init__(self) -> None:
        if self.weights and (len(self.weights) != len(self.data) or min(self.weights) <= 0):
            raise InputError(f"Give one --weight above 0 for each of the {len(self.data)} --data.")
        if self.runtime.engine == "ctranslate2":
            raise InputError("ctranslate2 does not train. Use --engine torch or marian.")
        if self.runtime.engine == "marian" and self.nodes.count > 1:
            raise InputError(ONLY_TORCH_SPANS_NODES)
        if not self.dev and (self.dev_reference or self.duration.select_by != LOSS):
            raise InputError("--dev-ref and --select-by METRIC need --dev.")
        if not (self.dev or self.duration.max_steps or self.duration.epochs):
            raise InputError("Give --dev, --max-steps or --epochs, so that training can end.")

    def unseen(self) -> HeldOut:
        """Returns all the sentences that the model must not train on."""
        references = self.dev_reference.each_text() if self.dev_reference else []
        corpora = self.held_out.corpora + ((self.dev,) if self.dev else ())
        return replace(self.held_out, corpora=corpora, texts=(*self.held_out.texts, *references))

    def main_files(self) -> list[str]:
        return [WEIGHTS, VOCABULARY, HUGGING_FACE_CONFIG]

    def implied_inputs(self) -> list[Input]:
        return [] if self.duration.select_by == LOSS else metric_inputs([self.duration.select_by])


@dataclass(frozen=True, kw_only=True)
class TrainTask(TrainingTask):
    command: ClassVar[str] = "train"

    preset: PresetName = "base"
    shape: Mapping[str, Any] = field(default_factory=dict)  # Overrides of `Architecture`.
    vocabulary: VocabularyInput | None = None  # By default it is learnt from the data.
    initial: Model | None = None  # A model to start from, which brings its shape and vocabulary.

    def __post_init__(self) -> None:
        super().__post_init__()
        shape = self.architecture()
        if shape.width % shape.heads or shape.width % 4:
            raise InputError(f"--width must be a multiple of 4 and of --heads ({shape.heads}).")

    def architecture(self) -> Architecture:
        return replace(PRESETS[self.preset].architecture, **self.shape)


@dataclass(frozen=True, kw_only=True)
class FinetuneTask(TrainingTask):
    command: ClassVar[str] = "finetune"

    model: Model
    duration: Duration = field(default_factory=lambda: Duration(epochs=1))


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
