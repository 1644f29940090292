"""The kind of model that `rerank export` writes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from paratune.corpus.folders import WEIGHTS, open_kind
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.engines.guidance import Assets
from paratune.engines.kinds.kind import FolderKind, ModelKind
from paratune.engines.learning import Learner, Learning
from paratune.engines.protocols import Runtime, Search, TranslatorSetup
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.storage.result import Result
from paratune.storage.task import digest
from paratune.storage.workspace import Details
from paratune.text.languages import Languages

if TYPE_CHECKING:
    from paratune.reranking.reranker import Reranker
    from paratune.shipping.description import Description
    from paratune.shipping.translator import SystemTranslator

SYSTEM, CARD, REFUSAL = "system.json", "README.md", "not-exported.txt"


class SystemKind(FolderKind):
    """Training a system trains its decoder or best engine, which is how a student starts."""

    spelling = "a tuned system from `rerank export`"
    reads_paragraphs = True  # Its decoder and features split them, if they did in tuning.
    protects_itself = True  # Its decoder does, so that the features see the real placeholders.
    wraps_models = True

    @classmethod
    def recognises(cls, names: Sequence[str]) -> bool:
        return SYSTEM in names or REFUSAL in names

    @classmethod
    def check_options(cls, search: Search, runtime: Runtime) -> None:
        """Only the folder knows which options fit, so its translator checks them."""

    def files(self) -> list[File]:
        result = self._result()
        return [result.file(name) for name in result.manifest.files if name != CARD]

    def fingerprint(self) -> str:
        """The card is left out, since the times on it differ with each export."""
        return f"folder:{digest([file.fingerprint() for file in self.files()])}"

    def languages(self) -> Languages | None:
        return self.description().languages

    def description(self) -> "Description":
        from paratune.shipping.description import Description

        return Description.read(self._result().file(SYSTEM))

    def translator(self, setup: TranslatorSetup) -> "SystemTranslator":
        from paratune.shipping.translator import SystemTranslator

        result = self._result()
        lacking = [name for name in result.manifest.files if not (result.location / name).is_file()]
        if faulty := [name for name in (*lacking, *result.edited_files()) if name != CARD]:
            raise InputError(
                f"{result.location / faulty[0]} is missing, or has changed since the system was "
                "exported. Copy the whole folder again."
            )
        return SystemTranslator(self.description(), str(result), self._reranker(), setup)

    def assets(self) -> Assets:
        return self.description().assets_in(str(self._result()))

    def output_details(self, sources: Iterable[str]) -> Details:
        """These are the details that `rerank apply` records of the same picks."""
        reranker = self._reranker()
        seen = reranker.count_seen(Entry(line, [Candidate("")]) for line in sources)
        return reranker.details(reranker.provenance, seen)

    def details(self) -> Details:
        return self._decoder().details()

    def codec(self, languages: Languages | None) -> Codec:
        return self._decoder().codec(languages or self.languages())

    def learner(self, codec: Codec, learning: Learning, runtime: Runtime, scratch: Path) -> Learner:
        return self._decoder().learner(codec, learning, runtime, scratch)

    def _reranker(self) -> "Reranker":
        from paratune.reranking.reranker import Reranker

        return Reranker.load(self._result().file(WEIGHTS))

    def _decoder(self) -> ModelKind:
        models = self.description().untuned().models_in(self.model.folder)
        if len(models) > 1:
            raise InputError(
                f"{self.model} decodes with an ensemble. Name the one of its models to train: "
                f"{', '.join(map(str, models))}."
            )
        return models[0].kind()

    def _result(self) -> Result:
        result = open_kind(self.model.folder, ("system",), "a tuned system")
        if REFUSAL in result.manifest.files:
            raise InputError(f"{result} holds no system. {result.read(REFUSAL).decode().strip()}")
        return result
