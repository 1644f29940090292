"""Trains with Marian, under the same loop as torch.

The loop shuffles and batches the corpus, validates and saves. Starting Marian is slow, so the pairs
of many updates are collected in a file, called a chunk. Marian continues from its
own checkpoint and makes one pass over the chunk. It cuts the chunk into batches of the same
mean size, so it makes about as many updates as the loop asked for.
"""

import json
import math
import re
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from paratune.engines.learning import (
    ADAM_BETAS,
    ADAM_EPSILON,
    MAX_GRADIENT_NORM,
    Interrupted,
    Learning,
    Loss,
    Update,
)
from paratune.engines.marian.process import Marian, MarianModels, as_words
from paratune.engines.marian_format.architecture import Architecture
from paratune.engines.marian_format.checkpoint import count_parameters
from paratune.engines.marian_format.folder import WEIGHTS
from paratune.engines.protocols import Runtime, Scorer, Translator
from paratune.engines.translating import LineScorer, LineTranslator
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import ParatuneError
from paratune.stopping import stop_requested
from paratune.storage.local import LocalPath
from paratune.storage.location import File
from paratune.storage.task import digest

_CHUNK = 1000  # The most updates in a chunk. Periodic saves happen only between chunks.
_PROGRESS, _BEST, _STATE = f"{WEIGHTS}.progress.yml", "best.npz", "state.json"
_PAIRS = ["chunk.source", "chunk.target"]
_UPDATE = re.compile(r"Up\. (\d+) : Sen\. \S+ : Cost (\S+)")


@dataclass
class _Chunk:
    first: int = 0  # The number of updates before this chunk.
    updates: int = 0
    batches: int = 0
    source_tokens: int = 0
    begun: bool = False


class MarianLearner:
    def __init__(
        self,
        start: Architecture | File,
        codec: Codec,
        learning: Learning,
        runtime: Runtime,
        scratch: Path,
    ) -> None:
        """`start` is the architecture of a new model, or the weights to go on from."""
        # The folder gets a new name, since a killed run's Marian may still write to the old one.
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._marian, self._codec = Marian(self._folder, codec, runtime), codec
        self._learning, self._chunk, self._losses = learning, _Chunk(), list[float]()
        self.use = self._marian.use
        self.on_step: Callable[[int], None] = lambda _: None
        self._shape: dict[str, Any] = {}
        if isinstance(start, Architecture):
            options = start.marian_options(*self._marian.sizes)
            self._shape = {name: value for name, value in options.items() if value != ""}
            self._shape["transformer-depth-scaling"] = True
        else:
            self._marian.check(start)
            shutil.copyfile(start.local(), self._folder / WEIGHTS)

    def prepare(self, update: Update) -> Update:
        return update

    def update(self, update: Update, step: int) -> None:
        batches = update.batches
        for side, name in enumerate(_PAIRS):
            with (self._folder / name).open("a") as file:
                file.writelines(f"{words}\n" for b in batches for words in as_words(b[side]))
        self._chunk.updates += 1
        self._chunk.batches += len(batches)
        self._chunk.source_tokens += sum(len(row) for sources, _ in batches for row in sources)
        if self._chunk.updates == _CHUNK:
            self._train()

    def take_losses(self) -> list[Loss]:
        self._train()
        losses, self._losses = self._losses, []
        return [Loss(mean, 1) for mean in losses]

    def finish_interrupted(self) -> None:
        if self._chunk.begun:
            self._train()

    def averaged(self) -> tuple[Scorer, Translator]:
        models = MarianModels(self._marian, [WEIGHTS], self._codec)
        return LineScorer(self._codec, models), LineTranslator(self._codec, models)

    def mark_best(self) -> None:
        shutil.copyfile(self._folder / WEIGHTS, self._folder / _BEST)

    def save_best(self, folder: Path) -> int:
        shutil.copyfile(self._folder / _BEST, folder / WEIGHTS)
        return count_parameters(LocalPath(folder / WEIGHTS))

    def save_state(self, path: Path, position: dict[str, Any]) -> None:
        state = {"position": position, "chunk": asdict(self._chunk), "losses": self._losses}
        (self._folder / _STATE).write_text(json.dumps(state))
        with tarfile.open(path, "w") as archive:
            archive.add(self._folder, ".")

    def restore_state(self, path: Path) -> dict[str, Any]:
        with tarfile.open(path) as archive:
            for member in archive:
                if content := member.isfile() and archive.extractfile(member):
                    with (self._folder / Path(member.name).name).open("wb") as file:
                        shutil.copyfileobj(content, file)
        state = json.loads((self._folder / _STATE).read_text())
        self._chunk, self._losses = _Chunk(**state["chunk"]), state["losses"]
        return dict(state["position"])

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _train(self) -> None:
        chunk, progress = self._chunk, self._folder / _PROGRESS
        if not chunk.updates:
            return
        if not chunk.begun and progress.exists():
            # Marian would otherwise think that it has already finished its one epoch.
            rewound = {"epochs": 1, "batches-epoch": 0, "samples": 0, "batches": chunk.first}
            progress.write_text(yaml.safe_dump(yaml.safe_load(progress.read_text()) | rewound))
        chunk.begun = True
        self._marian.run("train", self._options(), self._follow)
        with np.load(self._folder / WEIGHTS) as weights:
            if not all(np.isfinite(array).all() for array in weights.values()):
                raise ParatuneError("Marian's training diverged. Lower --learning-rate.")
        if yaml.safe_load(progress.read_text())["epochs"] == 1:
            raise Interrupted
        for name in _PAIRS:
            (self._folder / name).unlink()
        self._chunk = _Chunk(chunk.first + chunk.updates)

    def _follow(self, line: str) -> bool:
        if not (update := _UPDATE.search(line)):
            return False  # Before its first update, SIGTERM would end Marian without saving.
        self._losses.append(float(update[2]))
        self.on_step(min(int(update[1]), self._chunk.first + self._chunk.updates))
        return stop_requested()

    def _options(self) -> dict[str, Any]:
        learning, chunk = self._learning, self._chunk
        return (
            self._shape
            | {
                "model": WEIGHTS,
                "train-sets": _PAIRS,
                "after": "1e",
                "shuffle": "batches",
                "mini-batch-words": math.ceil(chunk.source_tokens / chunk.updates),
                "mini-batch": 1000,  # This times maxi-batch pairs are sorted by length together.
                "maxi-batch": 1000,
                "optimizer-delay": math.ceil(chunk.batches / chunk.updates / self._marian.workers),
                "sync-sgd": True,
                "data-threads": 1,
                "cost-type": "ce-mean-words",
                "optimizer-params": [*ADAM_BETAS, ADAM_EPSILON],
                "clip-norm": MAX_GRADIENT_NORM,
                "check-gradient-nan": "cuda" in self.use.device,  # It is not built for CPUs.
                "learn-rate": learning.learning_rate,
                "lr-warmup": learning.warmup,
                "lr-decay-inv-sqrt": [
                    learning.decay_scale,
                    learning.decay_scale - learning.earlier_steps,
                ],
                "label-smoothing": learning.label_smoothing,
                "transformer-dropout": learning.dropout,
                "exponential-smoothing": 1 - learning.ema_decay if learning.ema_decay else 0,
                "seed": int(digest([learning.seed, chunk.first])[:7], 16) + 1,
                "disp-freq": 1,
                "save-freq": "1Gu",
                "overwrite": True,
            }
        )
