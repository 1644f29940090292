"""Trains a network with torch: it runs Adam, averages the weights, and saves their state."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from paratune.engines.learning import (
    ADAM_BETAS,
    ADAM_EPSILON,
    MAX_GRADIENT_NORM,
    Learning,
    Loss,
    Update,
)
from paratune.engines.protocols import Runtime, Scorer, Translator
from paratune.engines.torch.device import TorchDevice, describe
from paratune.engines.torch.gradients import Gradients, explaining_lack_of_memory
from paratune.engines.torch.network import Network
from paratune.engines.torch.ranks import GradientSum
from paratune.engines.torch.replicas import Replicas
from paratune.engines.torch.scorer import TorchScorer
from paratune.engines.torch.search import TorchSearcher
from paratune.engines.translating import LineScorer, LineTranslator
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.task import digest


class TorchLearner:
    @explaining_lack_of_memory()
    def __init__(
        self,
        first_network: Callable[[float], Network[Any]],
        codec: Codec,
        learning: Learning,
        runtime: Runtime,
    ) -> None:
        """`first_network` is given the dropout rate, and is called once the seed is set."""
        team, self._codec, self._learning = learning.team, codec, learning
        self._placement = TorchDevice.choose(runtime)[team.local_rank]
        self.use = describe([self._placement] * team.size)
        self.on_step: Callable[[int], None] = lambda _: None
        torch.manual_seed(learning.seed)
        self._network = first_network(learning.dropout).train()
        self._best = copy.deepcopy(self._network).eval().requires_grad_(False)
        self._network.to(self._placement.device)
        self.gradients = Gradients(self._network, self._placement, learning)
        self._sum = GradientSum(self._network) if team.size > 1 else None
        self._average = copy.deepcopy(self._best).to(self._placement.device)
        self._optimiser = torch.optim.Adam(
            self._network.parameters(), betas=ADAM_BETAS, eps=ADAM_EPSILON, fused=True
        )
        self._losses: list[tuple[Tensor, int]] = []  # Reading them at once would wait for a GPU.

    def prepare(self, update: Update) -> Update:
        return self.gradients.prepare(update)

    @explaining_lack_of_memory()
    def update(self, update: Update, step: int) -> None:
        learning = self._learning
        if self._sum:  # Each process needs its own dropout, and only the leader's state is saved.
            torch.manual_seed(int(digest([learning.seed, step, learning.team.rank])[:15], 16))
        loss = self.gradients.add(update)
        if self._sum:
            self._sum.add_up(loss)
        parameters: list[Tensor] = list(self._network.parameters())
        norm = nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
        # Fused Adam skips its step if `found_inf` is 1, and that needs no wait for the GPU.
        is_finite = norm.isfinite()
        vars(self._optimiser).update(found_inf=(~is_finite).float())
        self._losses.append((loss.where(is_finite, torch.nan), update.tokens))
        self._optimiser.param_groups[0]["lr"] = learning.rate_at(step)
        self._optimiser.step()
        self._optimiser.zero_grad(set_to_none=not self._sum)  # DDP owns their memory.
        with torch.no_grad():
            averages = list[Tensor](self._average.parameters())
            torch._foreach_lerp_(averages, parameters, 1 - learning.decay_at(step))
        self.on_step(step)

    def averaged(self) -> tuple[Scorer, Translator]:
        replicas, codec = Replicas.snapshot(self._average, self._placement), self._codec
        scorer = LineScorer(codec, TorchScorer(replicas, codec))
        return scorer, LineTranslator(codec, TorchSearcher(replicas, codec))

    def take_losses(self) -> list[Loss]:
        losses, self._losses = self._losses, []
        return [Loss(total.item(), tokens) for total, tokens in losses if tokens]

    def mark_best(self) -> None:
        self._best.load_state_dict(self._average.state_dict())

    def save_best(self, folder: Path) -> int:
        self._best.save(folder)
        return sum(parameter.numel() for parameter in self._best.parameters())

    def save_state(self, path: Path, position: dict[str, Any]) -> None:
        device = self._placement.device
        state = {
            "position": position,
            "parts": [part.state_dict() for part in self._parts()],
            "losses": self._losses,
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        }
        with path.open("wb") as file:  # With a file object, a full disk raises an OSError.
            torch.save(state, file)

    @explaining_lack_of_memory()
    def restore_state(self, path: Path) -> dict[str, Any]:
        device = self._placement.device
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)
        self._losses = state["losses"]
        torch.set_rng_state(state["random"])
        if device.type == "cuda" and state["cuda_random"] is not None:
            torch.cuda.set_rng_state(state["cuda_random"], device)
        return dict(state["position"])

    def finish_interrupted(self) -> None:
        """There is nothing to finish, since torch never stops within an update."""

    def close(self) -> None:
        """There is nothing to close, since the team outlives the learner."""

    def _parts(self) -> tuple[nn.Module | torch.optim.Optimizer, ...]:
        return self._network, self._average, self._best, self._optimiser
