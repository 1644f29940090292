"""A Hugging Face translation model, with the methods that the torch engine calls."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from paratune.engines.codec import Codec
from paratune.engines.huggingface.pretrained import Pretrained
from paratune.engines.models import Model
from paratune.engines.torch.network import Network


@dataclass
class _State:
    encoded: Tensor  # (hypotheses, S, D)
    real: Tensor
    cache: Any = None

    def keep(self, hypotheses: Tensor, sentences: Tensor | None = None) -> None:
        self.encoded, self.real = self.encoded[hypotheses], self.real[hypotheses]
        self.cache.reorder_cache(hypotheses)


class HuggingFaceNetwork(Network[_State]):
    """Its states are already logits."""

    def __init__(self, model: Model, codec: Codec, dropout: float) -> None:
        super().__init__()
        pretrained = Pretrained(model)
        rate = "dropout_rate" if hasattr(pretrained.config, "dropout_rate") else "dropout"
        self.inner = pretrained.network("AutoModelForSeq2SeqLM", **{rate: dropout})
        self._start = codec.start

    def encode(self, source: Tensor, real: Tensor) -> _State:
        encoded = self.inner.get_encoder()(input_ids=source, attention_mask=real.long())
        return _State(encoded.last_hidden_state, real.long())

    def decode(
        self, previous: Tensor, positions: Tensor, state: _State, mask: Tensor | None = None
    ) -> Tensor:
        length = previous.shape[1]
        if state.cache is None:
            start = previous.new_tensor(self._start).expand(len(previous), -1)
            previous = torch.cat([start, previous[:, 1:]], 1)
        output = self.inner(
            encoder_outputs=(state.encoded,),
            attention_mask=state.real,
            decoder_input_ids=previous,
            cache=state.cache,
            use_cache=length == 1 and not self.training,
        )
        state.cache = output.cache
        logits: Tensor = output.logits[:, -length:]
        return logits

    def log_probabilities(self, states: Tensor) -> Tensor:
        return F.log_softmax(states, -1, dtype=torch.float32)

    def loss(self, states: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        return F.cross_entropy(states.float(), targets, label_smoothing=smoothing, reduction="sum")

    def save(self, folder: Path) -> None:
        self.inner.save_pretrained(folder)
