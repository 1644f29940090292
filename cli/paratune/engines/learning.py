"""What the training loop asks of an engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from paratune.engines.marian_format.architecture import Architecture
from paratune.engines.protocols import Scorer, Translator
from paratune.storage.workspace import EngineUse

if TYPE_CHECKING:
    import numpy as np

    from paratune.engines.vocabulary.subwords import MarianCodec

Rows = Sequence["Sequence[int] | np.ndarray"]
Batch = tuple[Rows, Rows]  # The ids of the sources and of the targets.
FastPath = Literal["auto", "on", "off"]  # auto takes it on a GPU.
ADAM_BETAS, ADAM_EPSILON, MAX_GRADIENT_NORM = (0.9, 0.98), 1e-9, 1.0


class NewModel(NamedTuple):
    architecture: Architecture
    codec: "MarianCodec"


class Loss(NamedTuple):
    total: float
    tokens: int  # An engine that reports only the mean gives 1.


class Update(NamedTuple):
    batches: Sequence[Batch]  # This process's share of them.
    tokens: int  # The target tokens in the batches of all processes.
    prepared: Any = None  # What the learner has worked out in advance.


class Team:
    """The processes that train one model together. This base class is a process on its own."""

    rank, size = 0, 1
    local_rank = 0  # Its number among the processes of its own machine.

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def begin(self, step: int) -> None:
        """Makes sure that all processes start after the same step."""

    def any(self, condition: bool) -> bool:
        """Waits until all processes have called it, and tells whether it holds for one of them."""
        return condition

    def wait(self) -> None:
        self.any(False)


@dataclass(frozen=True)
class Learning:
    learning_rate: float  # The rate at the end of the warm-up.
    warmup: int
    earlier_steps: int  # The updates that the model had before this run.
    dropout: float
    label_smoothing: float
    ema_decay: float
    seed: int
    max_length: int
    fast_path: FastPath = "auto"
    team: Team = field(default_factory=Team)

    @property
    def decay_scale(self) -> int:
        return max(self.warmup, self.earlier_steps, 1)

    def rate_at(self, step: int) -> float:
        """The rate rises linearly, and then falls with the square root of the total steps."""
        decay = (self.decay_scale / (self.earlier_steps + step)) ** 0.5
        return float(self.learning_rate * min(step / max(self.warmup, 1), decay, 1))

    def decay_at(self, step: int) -> float:
        """The moving average decays faster at first, so that it forgets the initial weights."""
        return min(self.ema_decay, (1 + step) / (10 + step))


class Interrupted(Exception):
    """The learner stopped for a signal, in a state that can be saved."""


class Learner(Protocol):
    on_step: Callable[[int], None]  # It is called with the number of finished updates.

    @property
    def use(self) -> EngineUse: ...

    def prepare(self, update: Update) -> Update:
        """Does the work that needs no device. Another thread calls it during the update before."""

    def update(self, update: Update, step: int) -> None:
        """Takes one optimiser step on the batches' mean loss per token, now or later.

        A gradient that is not finite must change no weight. Its update's loss is NaN.
        """

    def take_losses(self) -> list[Loss]:
        """Returns each update's loss since the last call. It waits for all updates to finish."""

    def averaged(self) -> tuple[Scorer, Translator]:
        """Returns the model with the averaged weights, which are those validated and saved."""

    def mark_best(self) -> None:
        """Remembers the averaged weights as the best so far."""

    def save_best(self, folder: Path) -> int:
        """Writes the best weights, and returns their number of parameters."""

    def save_state(self, path: Path, position: dict[str, Any]) -> None: ...

    def restore_state(self, path: Path) -> dict[str, Any]:
        """Loads what `save_state` wrote, and returns the loop's position."""

    def finish_interrupted(self) -> None:
        """Completes the updates that were under way when the restored state was saved."""

    def close(self) -> None: ...
