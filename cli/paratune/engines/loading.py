"""Opens models with the engine that the user chose."""

from collections.abc import Sequence

from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Scorer, Translator


def open_translator(models: Sequence[Model], runtime: Runtime) -> Translator:
    """Several models make an ensemble."""
    from paratune.engines.torch.translator import TorchTranslator

    for model in models[1:]:
        model.require_direction(models[0].known_languages(), "every model of this ensemble")
    return TorchTranslator.load(models, runtime)


def open_scorer(model: Model, runtime: Runtime) -> Scorer:
    from paratune.engines.torch.scorer import TorchScorer

    return TorchScorer.load(model, runtime)
