"""A folder in Marian's format, which `train`, Marian itself or the OPUS-MT project wrote."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from paratune.engines.kinds.network import NetworkKind
from paratune.engines.protocols import Engine
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.location import File
from paratune.text.languages import Languages

if TYPE_CHECKING:
    from paratune.engines.torch.transformer import Transformer


class MarianKind(NetworkKind):
    spelling = "a folder from `train` or Marian"

    @classmethod
    def recognises(cls, names: Sequence[str]) -> bool:
        return any(name.endswith(".npz") for name in names)

    def files(self) -> list[File]:
        return self.model.marian_files().all()

    def codec(self, languages: Languages | None) -> Codec:
        from paratune.engines.vocabulary.subwords import MarianCodec

        files = self.model.marian_files()
        return MarianCodec.open(
            files.source, files.target, languages or self.languages(), self.model
        )

    def marian_weights(self) -> File:
        return self.model.marian_files().weights

    def require_engine(self, engine: Engine) -> None:
        from paratune.engines.marian_format.checkpoint import read_architecture

        if engine != "marian":  # The other engines know only the common architectures.
            read_architecture(self.marian_weights())

    def torch_network(self, codec: Codec, dropout: float = 0.0) -> "Transformer":
        from paratune.engines.torch.transformer import Transformer

        return Transformer.load(self.marian_weights(), codec.sizes, dropout)

    def ctranslate2_folder(self, codec: Codec) -> Path:
        from paratune.engines.ct2.conversion import converted, spec_from_marian

        return converted(self.model, codec, lambda: spec_from_marian(self.marian_weights(), codec))
