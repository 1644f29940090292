"""How weights are searched for and checked."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError, unknown_name

Method = Literal["mert", "averaged", "smooth"]


@dataclass(frozen=True)
class TuningSettings:
    method: Method = "mert"
    restarts: int = 20
    seed: int = 1
    folds: int | None = None  # By default, the verdict comes from five folds of a shorter search.
    ablate: bool = False  # Also find what each feature is worth.
    verdict: bool = True  # Cross-validate, and say whether the reranker beats the baselines.
    # A candidate that fails these is not picked where there is another. None allows any.
    checks: OutputChecks | None = field(default_factory=OutputChecks)

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(unknown_name("method", self.method, get_args(Method)))
        if self.folds is not None and self.folds < 2:
            raise InputError("Cross-validation needs at least 2 folds.")

    def for_folds(self) -> Self:
        """Unless the user asks for folds, all five together cost about as much as the tuning."""
        return self if self.folds else replace(self, restarts=math.ceil(self.restarts / 4))
