"""Runs Hugging Face models in the torch engine: translation models, and causal ones as an --lm."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from paratune.corpus.lines import one_line
from paratune.engines.batching import by_length
from paratune.engines.huggingface.pretrained import Pretrained
from paratune.engines.model_path import HUGGING_FACE_CONFIG, ModelPath
from paratune.engines.protocols import Runtime
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.network import Network
from paratune.engines.torch.products import adopt_linears
from paratune.engines.torch.replicas import Replicas
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import InputError


@dataclass
class HuggingFaceState:
    encoded: Tensor  # (hypotheses, S, D)
    real: Tensor
    cache: Any = None

    def keep(self, hypotheses: Tensor, sentences: Tensor | None = None) -> None:
        self.encoded, self.real = self.encoded[hypotheses], self.real[hypotheses]
        self.cache.reorder_cache(hypotheses)


class HuggingFaceNetwork(Network[HuggingFaceState]):
    def __init__(self, model: ModelPath, codec: Codec, dropout: float) -> None:
        super().__init__()
        pretrained = Pretrained(model)
        config = pretrained.config
        rate = "dropout_rate" if hasattr(config, "dropout_rate") else "dropout"
        self.inner = pretrained.translation_network(**{rate: dropout})
        adopt_linears(self.inner)
        encoder, decoder = self.inner.get_encoder(), self.inner.get_decoder()
        # M2M100 would skip layers at random, but data-parallel training needs all their gradients.
        encoder.layerdrop = decoder.layerdrop = 0.0
        self._outputs = codec.outputs
        if codec.start[0] >= codec.outputs:
            # OPUS-MT starts from the embedding of <pad>. Converters take it for zero, so it must
            # get no gradient, either here or through the output layer.
            decoder.embed_tokens.padding_idx = codec.start[0]
        self._scale = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", 0) else 1
        self.start = nn.Buffer(torch.tensor(codec.start), persistent=False)

    def encode(self, source: Tensor, real: Tensor) -> HuggingFaceState:
        encoded = self.inner.get_encoder()(input_ids=source, attention_mask=real.long())
        return HuggingFaceState(encoded.last_hidden_state, real.long())

    def decode(
        self,
        previous: Tensor,
        positions: Tensor,
        state: HuggingFaceState,
        mask: Tensor | None = None,
    ) -> Tensor:
        length, decoder = previous.shape[1], self.inner.get_decoder()
        if state.cache is None:
            previous = torch.cat([self.start.expand(len(previous), -1), previous[:, 1:]], 1)
        with ExitStack() as stack:
            if mask is not None:
                positions, mask = _with_longer_root(positions, mask, len(self.start) - 1)
                stack.enter_context(_using_depths(decoder, positions))
            output = decoder(
                input_ids=previous,
                attention_mask=mask,
                encoder_hidden_states=state.encoded,
                encoder_attention_mask=state.real,
                cache=state.cache,
                use_cache=length == 1 and not self.training,
            )
        state.cache = output.cache
        states: Tensor = output.last_hidden_state[:, -length:] * self._scale
        return states

    def output_layer(self) -> tuple[Tensor, Tensor]:
        weight, bias = self.inner.lm_head.weight, getattr(self.inner, "final_logits_bias", None)
        bias = weight.new_zeros(len(weight)) if bias is None else bias[0]
        return weight[: self._outputs], bias[: self._outputs]

    def save(self, folder: Path) -> None:
        self.inner.save_pretrained(folder)
        for file in folder.glob("*.safetensors"):  # safetensors ignores the umask.
            shutil.copymode(folder / HUGGING_FACE_CONFIG, file)


def _with_longer_root(depths: Tensor, visible: Tensor, extra: int) -> tuple[Tensor, Tensor]:
    """Puts `extra` start tokens before the tree, for a model that starts with more than one.

    The mask comes back in the form that is added to the attention scores.
    """
    nodes = torch.arange(depths.shape[1] + extra, device=depths.device)
    visible = F.pad(visible, (extra, 0, extra, 0), value=True) & (nodes <= nodes[:, None])
    depths = torch.cat([nodes[:extra].expand(len(depths), -1), depths + extra], 1)
    return depths, torch.where(visible, 0.0, -torch.inf)


def _using_depths(decoder: Any, depths: Tensor) -> Any:
    """Makes the decoder use each token's depth in the prefix tree as its position.

    transformers would use the token's index in its row. Leaving the result's context undoes this.
    """

    def absolute(_module: Any, _arguments: Any, by_place: Tensor) -> Tensor:
        return by_place.view(-1, *by_place.shape[-2:])[0][depths]

    def relative(attention: Any, arguments: Any, options: dict[str, Any]) -> Any:
        height = int(depths.max()) + 1
        by_place = attention.compute_bias(height, height)[0]  # (heads, height, height)
        bias = by_place[:, depths[:, :, None], depths[:, None, :]].transpose(0, 1)
        return arguments, options | {"position_bias": bias}

    if hasattr(decoder, "embed_positions"):
        return decoder.embed_positions.register_forward_hook(absolute)
    # T5's first layer hands its bias on to the others.
    first = decoder.block[0].layer[0].SelfAttention
    return first.register_forward_pre_hook(relative, with_kwargs=True)


class CausalScorer:
    def __init__(self, model: ModelPath, runtime: Runtime) -> None:
        pretrained = Pretrained(model)
        config = pretrained.config
        if config.is_encoder_decoder or any("MaskedLM" in a for a in config.architectures or ()):
            raise InputError(f"{model} is no causal language model, so it cannot be an --lm.")
        self._tokenizer = pretrained.tokenizer()
        self._positions = getattr(config, "max_position_embeddings", None) or 2**20
        adopt_linears(network := pretrained.network("AutoModelForCausalLM"))
        self._replicas = Replicas.place([network], runtime)
        self.use = self._replicas.use

    def logprobs(self, texts: Sequence[str]) -> list[float]:
        """Scores each text as a whole document, so its end-of-text token counts too.

        A text that is longer than the model's context is scored in consecutive windows.
        """
        tokenizer, distinct = self._tokenizer, list(dict.fromkeys(texts))
        end = tokenizer.eos_token_id
        start = end if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        options = {"add_special_tokens": False, "split_special_tokens": True}
        words = tokenizer(list(map(one_line, distinct)), **options)["input_ids"]
        rows, owners = [], []
        for text, ids in zip(distinct, words, strict=True):
            whole = [start, *ids, end]
            for first in range(0, len(whole) - 1, self._positions - 1):
                rows.append(whole[first : first + self._positions])
                owners.append(text)
        batches = by_length(list(map(len, rows)), self._replicas.batch_tokens // 8)
        found = dict.fromkeys(distinct, 0.0)
        for text, logprob in zip(owners, self._replicas.map(_score, rows, batches), strict=True):
            found[text] += logprob
        return [found[text] for text in texts]


def _score(
    networks: Sequence[Any], placement: TorchDevice, rows: Sequence[list[int]]
) -> list[float]:
    ids, real = placement.padded(rows)
    logits = networks[0](input_ids=ids[:, :-1], attention_mask=real[:, :-1], use_cache=False).logits
    picked = logits.log_softmax(2, dtype=torch.float32).gather(2, ids[:, 1:, None])[..., 0]
    return list(picked.masked_fill(~real[:, 1:], 0).sum(1, dtype=torch.float64).tolist())
