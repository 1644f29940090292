"""A network in training: its optimiser, the moving average of its weights, and their state."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paratune.engines.checkpoint import Checkpoint
from paratune.engines.subwords import Subwords
from paratune.engines.torch.conversion import to_checkpoint
from paratune.engines.torch.device import Placement, Rows
from paratune.engines.torch.loss import output_loss
from paratune.engines.torch.scorer import TorchScorer
from paratune.engines.torch.transformer import Transformer
from paratune.engines.torch.translator import TorchTranslator

Batch = tuple[Rows, Rows]  # sources and targets, as ids
_MAX_GRADIENT_NORM = 1.0


class Learner:
    def __init__(self, network: Transformer, subwords: Subwords, placement: Placement) -> None:
        self._placement = placement
        self._network = network.to(placement.device).train()
        self._average = copy.deepcopy(self._network).eval().requires_grad_(False)
        self._best = copy.deepcopy(self._average).cpu()
        self._optimiser = torch.optim.Adam(
            self._network.parameters(), betas=(0.9, 0.98), eps=1e-9, fused=True
        )
        self._loss = torch.zeros((), device=placement.device)
        self._tokens = 0
        # Validation looks at the average, since that is what gets saved.
        self.translator = TorchTranslator([self._average], subwords, placement)
        self.scorer = TorchScorer(self._average, subwords, placement)

    def update(
        self, batches: Sequence[Batch], learning_rate: float, smoothing: float, decay: float
    ) -> None:
        """One optimiser step on the mean loss per token of all the batches."""
        tokens = sum(len(target) for _, targets in batches for target in targets)
        for batch in batches:
            loss = self._batch_loss(batch, smoothing)
            (loss / tokens).backward()  # type: ignore[no-untyped-call]
            self._loss += loss.detach()
        self._tokens += tokens
        parameters: list[Tensor] = list(self._network.parameters())
        torch.nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM, foreach=True)
        self._optimiser.param_groups[0]["lr"] = learning_rate
        self._optimiser.step()
        self._optimiser.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(list[Tensor](self._average.parameters()), parameters, 1 - decay)

    def take_mean_loss(self) -> float:
        """Per token since the last call. Reading it waits for the device, so call it seldom."""
        mean = self._loss.item() / max(1, self._tokens)
        self._loss.zero_()
        self._tokens = 0
        return mean

    def mark_best(self) -> None:
        self._best.load_state_dict(self._average.state_dict())

    def best_checkpoint(self) -> Checkpoint:
        return to_checkpoint(self._best)

    def save_state(self, path: Path, position: dict[str, Any]) -> None:
        device = self._placement.device
        state = {
            "position": position,
            "parts": [part.state_dict() for part in self._parts()],
            "loss": (self._loss, self._tokens),
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        }
        with path.open("wb") as file:  # so that a full disk is an OSError
            torch.save(state, file)

    def restore_state(self, path: Path) -> dict[str, Any]:
        """Returns the position that was saved."""
        device = self._placement.device
        state = torch.load(path, map_location="cpu", weights_only=True)
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)
        self._loss, self._tokens = state["loss"][0].to(device), state["loss"][1]
        torch.set_rng_state(state["random"])
        if device.type == "cuda" and state["cuda_random"] is not None:
            torch.cuda.set_rng_state(state["cuda_random"], device)
        return dict(state["position"])

    def _parts(self) -> tuple[Transformer | torch.optim.Optimizer, ...]:
        return self._network, self._average, self._best, self._optimiser

    def _batch_loss(self, batch: Batch, smoothing: float) -> Tensor:
        place, network = self._placement, self._network
        sources, targets = batch
        target, _ = place.padded(targets)  # (B, T)
        length = target.shape[1]
        # Found on the host, since indexing with a mask would wait for the device.
        real = place.tensor(np.flatnonzero(np.arange(length) < np.c_[[len(t) for t in targets]]))
        with place.autocast():
            state = network.encode(*place.padded(sources))
            positions = torch.arange(length, device=place.device)
            states = network.decode(target.roll(1, 1), positions, state)
        states = states.flatten(0, 1).index_select(0, real).to(place.dtype)
        return output_loss(
            states, network.embedding, network.output_bias, target.flatten()[real], smoothing
        )
