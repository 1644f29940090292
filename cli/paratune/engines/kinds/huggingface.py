"""A translation model of the transformers library, on the Hugging Face hub or in a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from paratune.engines.huggingface.pretrained import Pretrained
from paratune.engines.kinds.network import NetworkKind
from paratune.engines.model_path import HUGGING_FACE_CONFIG
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.location import File
from paratune.text.languages import Languages

if TYPE_CHECKING:
    from paratune.engines.huggingface.network import HuggingFaceNetwork


class HuggingFaceKind(NetworkKind):
    @classmethod
    def recognises(cls, names: Sequence[str]) -> bool:
        return HUGGING_FACE_CONFIG in names

    def files(self) -> list[File]:
        return self.model.huggingface_files()

    def fingerprint(self) -> str:
        return self.model.pinned() if self.model.hub_name() else super().fingerprint()

    def paths(self) -> list[str]:
        # A name such as runs/model may also be a folder that an earlier step has yet to write.
        return [self.model.path] if self.model.hub_name() else super().paths()

    def codec(self, languages: Languages | None) -> Codec:
        from paratune.engines.huggingface.codec import open_codec

        return open_codec(self.model, languages or self.languages())

    def fits_float16(self) -> bool:
        return Pretrained(self.model).config.model_type not in ("t5", "mt5")

    def torch_network(self, codec: Codec, dropout: float = 0.0) -> "HuggingFaceNetwork":
        from paratune.engines.huggingface.network import HuggingFaceNetwork

        return HuggingFaceNetwork(self.model, codec, dropout)

    def ctranslate2_folder(self, codec: Codec) -> Path:
        from paratune.engines.ct2.conversion import converted, spec_from_huggingface

        return converted(self.model, codec, lambda: spec_from_huggingface(self.model, codec))
