"""The settings of the intervals and the significance tests."""

from dataclasses import dataclass

from paratune.errors import InputError
from paratune.evaluation.scores import Unit


@dataclass(frozen=True)
class Resampling:
    trials: int = 10_000  # The trials of approximate randomisation.
    bootstrap: int = 1000  # The samples for the intervals. With 0 there are no intervals.
    seed: int = 12345
    by: Unit | None = None  # By default it is the document, if five or more are known.

    def __post_init__(self) -> None:
        if self.trials < 1 or self.bootstrap < 0:
            raise InputError("There must be at least 1 trial, and at least 0 bootstrap samples.")
