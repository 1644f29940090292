"""Contrastive data selection: keeps the pairs that tuning on trusted text made more likely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from paratune.cleaning.filters.filter import FilterContext
from paratune.cleaning.filters.scoring import Cut, ScoringFilter
from paratune.corpus.pairs import Pair
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.storage.task import Input
from paratune.storage.workspace import EngineUse
from paratune.text.languages import Languages


@dataclass(frozen=True)
class Selection:
    base_model: Model
    tuned_model: Model
    keep: float = 0.7  # This is a share of the pairs that pass all other filters.

    def __post_init__(self) -> None:
        if not 0 < self.keep <= 1:
            raise InputError("--keep is a share above 0 and at most 1, such as 0.7.")

    def scorer(
        self, languages: Languages, runtime: Runtime
    ) -> tuple[Callable[[Sequence[Pair]], list[float]], EngineUse]:
        from paratune.engines.loading import open_scorer

        models = self.base_model, self.tuned_model
        for model in models:
            model.require_direction(languages, "a model that selects from this corpus")
        base, tuned = (open_scorer(model, runtime, languages) for model in models)

        def score(pairs: Sequence[Pair]) -> list[float]:
            both = list(zip(base.score(pairs), tuned.score(pairs), strict=True))
            if any(before.tokens != after.tokens for before, after in both):
                raise InputError(
                    f"{self.base_model} and {self.tuned_model} have different vocabularies. "
                    "Make the tuned model from the base model, with `paratune finetune`."
                )
            return [(after.logprob - before.logprob) / after.tokens for before, after in both]

        return score, tuned.use


class CdsFilter(ScoringFilter):
    usage = "=BASE,TUNED,PERCENT%"
    reason = "cds"
    runs_in_main_process = True

    def __init__(self, selection: Selection) -> None:
        self._selection, self.cut = selection, Cut(selection.keep, is_share=True)

    @classmethod
    def from_argument(cls, argument: str) -> Self:
        base, tuned, share = argument.split(",")
        if not (cut := Cut.parse(share)).is_share:
            raise ValueError(share)
        return cls(Selection(Model(base), Model(tuned), cut.value))

    def inputs(self) -> list[Input]:
        return [self._selection.base_model, self._selection.tuned_model]

    def open(self, context: FilterContext) -> None:
        self._score, self.use = self._selection.scorer(context.languages, context.runtime)

    def scores(self, pairs: Sequence[Pair]) -> list[float]:
        return self._score(pairs)
