"""The size of a Transformer, and its description in Marian's terms."""

from dataclasses import dataclass
from typing import Any, Self

from paratune.errors import InputError

# The kind of Transformer that the torch engine runs. Marian's own default follows each value.
_FIXED: dict[str, tuple[Any, Any]] = {
    "type": ("transformer", None),
    "tied-embeddings-all": (True, False),
    "transformer-ffn-activation": ("relu", "swish"),
    "transformer-ffn-depth": (2, 2),
    "transformer-preprocess": ("", ""),
    "transformer-postprocess": ("dan", "dan"),
    "transformer-postprocess-emb": ("d", "d"),
    "transformer-postprocess-top": ("", ""),
    "transformer-decoder-autoreg": ("self-attention", "self-attention"),
    "transformer-no-projection": (False, False),
    "transformer-train-position-embeddings": (False, False),
    "transformer-tied-layers": ([], []),
    "right-left": (False, False),
}


@dataclass(frozen=True)
class Architecture:
    width: int
    feed_forward: int
    heads: int
    encoder_layers: int
    decoder_layers: int

    def marian_options(self, vocabulary_size: int) -> dict[str, Any]:
        return {
            **{name: value for name, (value, _) in _FIXED.items()},
            "dim-vocabs": [vocabulary_size, vocabulary_size],
            "dim-emb": self.width,
            "transformer-dim-ffn": self.feed_forward,
            "transformer-heads": self.heads,
            "enc-depth": self.encoder_layers,
            "dec-depth": self.decoder_layers,
        }

    @classmethod
    def from_marian_options(cls, options: dict[str, Any], where: object) -> Self:
        for name, (supported, default) in _FIXED.items():
            if (value := options.get(name, default)) != supported:
                raise InputError(
                    f"{where} has {name}: {value!r}, and the torch engine runs only {supported!r}."
                )
        names = ("dim-emb", "transformer-dim-ffn", "transformer-heads", "enc-depth", "dec-depth")
        return cls(*(int(options[name]) for name in names))
