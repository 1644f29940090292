"""What every kind of model offers. It works on text, so a kind needs no subwords and no weights.

Planning a pipeline and showing help import a kind's module, so it should import large libraries
only inside the methods that open the model.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from paratune.corpus.folders import recorded_languages, require_kind
from paratune.engines.guidance import Assets
from paratune.engines.learning import Learner, Learning
from paratune.engines.model_path import ModelPath
from paratune.engines.protocols import Runtime, Scorer, Search, Translator, TranslatorSetup
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.storage.workspace import Details
from paratune.text.languages import Languages


class ModelKind:
    """A subclass overrides `translator`, `scorer` or `learner`, for whichever work it can do."""

    spelling: ClassVar[str | None] = None  # How help shows it. The default is PREFIX:NAME.
    reads_paragraphs: ClassVar[bool] = False  # If not, its translator gets one sentence at a time.
    protects_itself: ClassVar[bool] = False  # If not, `Search.protect` is dealt with around it.
    takes_instructions: ClassVar[bool] = False  # Like an LLM, it follows `setup.guidance` itself.
    wraps_models: ClassVar[bool] = False  # It opens other models, and passes that on to them.

    def __init__(self, model: ModelPath) -> None:
        self.model = model

    @classmethod
    def recognises(cls, names: Sequence[str]) -> bool:
        """Tells whether a folder with these files is of this kind, so that it needs no prefix."""
        return False

    @classmethod
    def check_options(cls, search: Search, runtime: Runtime) -> None:
        """Refuses the options that this kind cannot translate with. It must open nothing."""
        search.require_one_sample_or_beam()
        if runtime.endpoint:
            raise InputError("--endpoint applies only to a model that is written openai:NAME.")

    def fingerprint(self) -> str:
        """Returns a string that changes whenever the model's results may. By default, its name."""
        return self.model.path

    def paths(self) -> list[str]:
        """Returns the files and folders that the model is read from."""
        return []

    def details(self) -> Details:
        """Returns what was recorded when the model was made."""
        return {}

    def output_details(self, sources: Iterable[str]) -> Details:
        """Returns what `score` must know of these lines' translations, to warn of flattery."""
        return {}

    def languages(self) -> Languages | None:
        """Returns the model's direction, if it has only one and knows it."""
        return recorded_languages(self.details())

    def assets(self) -> Assets:
        """Returns the glossary and memory that the model carries. They come back in `setup`."""
        return Assets()

    def translator(self, setup: TranslatorSetup) -> Translator:
        raise InputError(f"{self.model} cannot translate. Choose another model.")

    def ensemble(self, others: Sequence["ModelKind"], setup: TranslatorSetup) -> Translator:
        """Returns a translator that averages this model's log-probabilities with the others'."""
        raise InputError(
            f"{self.model} cannot be part of an ensemble. Decode with each model alone, and "
            "combine the outputs with `rerank pool`."
        )

    def scorer(self, runtime: Runtime, languages: Languages | None, rescoring: bool) -> Scorer:
        """`rescoring` says that each source will come with many targets."""
        raise InputError(
            f"{self.model} gives no log-probabilities, so it cannot score translations. "
            "Choose another model."
        )

    def codec(self, languages: Languages | None) -> Codec:
        """Returns what turns training text into the ids that the learner reads."""
        raise self._untrainable()

    def learner(self, codec: Codec, learning: Learning, runtime: Runtime, scratch: Path) -> Learner:
        raise self._untrainable()

    def _untrainable(self) -> InputError:
        return InputError(f"{self.model} cannot be trained. Choose another model.")


class FolderKind(ModelKind, ABC):
    """A kind whose models are folders, on disk or in a bucket, and identified by their content."""

    @abstractmethod
    def files(self) -> list[File]:
        """Returns the files that the model's results depend on."""

    def fingerprint(self) -> str:
        if result := self.model.result():
            require_kind(result, ("model",), "a model")
            return result.fingerprint()
        return " ".join(file.fingerprint() for file in self.files())

    def paths(self) -> list[str]:
        return [self.model.folder]

    def details(self) -> Details:
        result = self.model.result()
        return result.manifest.details if result else {}
