"""Times the updates of Transformer-big, and checks the fast path against a CPU's plain one."""

import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import torch

from paratune.engines.learning import Batch, Learning, Update
from paratune.engines.marian_format.architecture import Architecture
from paratune.engines.protocols import Runtime
from paratune.engines.torch.gradients import TOLERANCES, difference
from paratune.engines.torch.learner import TorchLearner
from paratune.engines.torch.transformer import Transformer
from paratune.engines.vocabulary.codec import Codec
from paratune.training.dataset import ahead
from paratune.training.settings import PRESETS

_LEARNING = Learning(5e-4, 4000, 0, 0.1, 0.1, 0.999, seed=1, max_length=256, fast_path="on")


class Rate(NamedTuple):
    tokens_per_second: float  # These are the real target tokens, without padding.
    flops_per_second: float


def check(device: str, tiny: bool) -> dict[str, tuple[float, float]]:
    """Returns how far each path's loss and gradients are from the CPU's, and how far they may."""
    update = _update(32, tiny, seed=0)
    plain = replace(_LEARNING, fast_path="off")
    expected = _learner("cpu", tiny, plain).gradients.measure(update)
    learner = _learner(device, tiny, _LEARNING)
    allowed = TOLERANCES[getattr(torch, learner.use.precision)]
    return {
        f"training, {name} path": (difference(learner.gradients.measure(each), expected), allowed)
        for name, each in (("plain", update), ("fast", learner.prepare(update)))
    }


def measure(device: str, tiny: bool, seconds: float) -> Rate:
    """An update has 4,000 pairs, which is one of eight GPUs' share of the paper's batch."""
    learner = _learner(device, tiny, _LEARNING)
    updates = [_update(16 if tiny else 4000, tiny, seed) for seed in range(1 if tiny else 8)]

    def train() -> int:
        for step, (_, update) in enumerate(ahead(learner.prepare, updates), 1):
            learner.update(update, step)
        return sum(loss.tokens for loss in learner.take_losses())  # This waits for the device.

    train()  # This compiles every shape.
    started, tokens = time.perf_counter(), train()
    while time.perf_counter() - started < seconds:
        tokens += train()
    rate = tokens / (time.perf_counter() - started)
    if not learner.gradients.fast:
        raise SystemExit("Training gave up its fast path. The warning above says why.")
    # Each weight multiplies one source or target token, once forwards and twice backwards.
    return Rate(rate, 6 * sum(p.numel() for p in _network(tiny, 0).parameters()) * rate)


def _network(tiny: bool, dropout: float) -> Transformer:
    shape = Architecture(16, 32, 2, 1, 1) if tiny else PRESETS["big"].architecture
    return Transformer.initialised(shape, (_vocabulary_size(tiny),) * 2, dropout)


def _vocabulary_size(tiny: bool) -> int:
    return 100 if tiny else PRESETS["big"].vocabulary_size


def _learner(device: str, tiny: bool, learning: Learning) -> TorchLearner:
    unused = cast(Codec, None)  # Only validation needs a vocabulary.
    return TorchLearner(partial(_network, tiny), unused, learning, Runtime(device=device))


def _update(pairs: int, tiny: bool, seed: int) -> Update:
    """Makes pairs of random ids, whose lengths average 30 and vary as those of sentences do."""
    generator = np.random.default_rng(seed)
    lengths = np.sort(generator.gamma(3, 10, pairs))[:, None] * generator.normal(1, 0.1, (pairs, 2))
    sources, targets = (
        [generator.integers(_vocabulary_size(tiny), size=length) for length in side]
        for side in lengths.round().clip(2, 256).astype(int).T
    )
    batches: list[Batch] = [
        (sources[start : start + 256], targets[start : start + 256])
        for start in range(0, pairs, 256)
    ]
    return Update(batches, sum(map(len, targets)))
