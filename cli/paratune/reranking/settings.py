"""How weights are searched for and checked."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Self, get_args

from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError, unknown_name
from paratune.reranking.prices import Costs
from paratune.reranking.voting import Voting

if TYPE_CHECKING:
    from paratune.reranking.search.matrix import Problem

Method = Literal["smooth", "mert", "averaged"]


@dataclass(frozen=True)
class TuningSettings:
    method: Method = "smooth"
    restarts: int = 20  # MERT's random starting points, or the samples that are averaged.
    seed: int = 1
    folds: int | None = None  # By default, the verdict comes from five folds of a shorter search.
    ablate: bool = False  # Also find what each feature is worth.
    verdict: bool = True  # Cross-validate, and store a baseline unless the weights beat it.
    # A candidate that fails these is not picked where there is another. None allows any.
    checks: OutputChecks | None = field(default_factory=OutputChecks)
    keep_weights: bool = False  # Store the weights, whatever the verdict is.
    voting: Voting = field(default_factory=Voting)  # It is redone if a system is left out.
    costs: Costs | None = None  # With them, sets of a pool's engines are compared.

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(unknown_name("method", self.method, get_args(Method)))
        if self.folds is not None and self.folds < 2:
            raise InputError("Cross-validation needs at least 2 folds.")

    @property
    def keeps_weights(self) -> bool:
        """Without a verdict, nothing speaks for a baseline."""
        return self.keep_weights or not self.verdict

    def for_folds(self) -> Self:
        """Unless the user asks for folds, all five together cost about as much as the tuning."""
        return self if self.folds else replace(self, restarts=math.ceil(self.restarts / 4))

    def search(self, problem: "Problem") -> dict[str, float]:
        """Returns weights whose picks score at least as well as the first that are not avoided."""
        problem = problem.eligible()
        first_best = dict.fromkeys(problem.matrix.names, 0.0)
        if not first_best:
            return {}
        # Each method loads only its own library, since SciPy and numba are both slow to import.
        if self.method == "smooth":
            from paratune.reranking.search.smooth import smooth_weights

            return max(smooth_weights(problem), first_best, key=problem.evaluate)
        from paratune.reranking.search.mert import Mert, averaged_weights

        if self.method == "averaged":
            found = averaged_weights(problem, max(self.restarts, 1), self.seed)
            return max(found, first_best, key=problem.evaluate)
        return Mert(problem).tune(self.restarts, self.seed)
