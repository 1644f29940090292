"""Scores whole sentences with a causal language model."""

from collections.abc import Sequence
from typing import Any

import torch

from paratune.corpus.lines import one_line
from paratune.engines.batching import by_length
from paratune.engines.huggingface.pretrained import Pretrained
from paratune.engines.model_path import ModelPath
from paratune.engines.protocols import Runtime
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.products import adopt_linears
from paratune.engines.torch.replicas import Replicas
from paratune.errors import InputError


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
