"""Opens models for translating, scoring or training, whatever their kind."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from paratune.engines.choice import choose_engine
from paratune.engines.learning import Learner, Learning, NewModel
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Scorer, Translator, TranslatorSetup
from paratune.engines.vocabulary.codec import Codec
from paratune.engines.wrappers.protection.translator import ProtectedTranslator
from paratune.storage.location import Location
from paratune.text.languages import Languages


def open_codec(model: Model, languages: Languages | None = None) -> Codec:
    """A multilingual model needs `languages`, unless it has recorded its own."""
    return model.kind().codec(languages)


def open_translator(
    models: Sequence[Model],
    runtime: Runtime,
    languages: Languages | None = None,
    sampling: bool = False,
    state: Location | None = None,
) -> Translator:
    """Several models form an ensemble. An LLM keeps its replies in `state`, for resuming."""
    for model in models:
        model.require_direction(languages or models[0].known_languages(), "each model here")
    first, *others = (model.kind() for model in models)
    setup = TranslatorSetup(runtime, languages, sampling, state)
    translator = first.ensemble(others, setup) if others else first.translator(setup)
    if not first.reads_paragraphs:
        from paratune.engines.wrappers.paragraphs import SentenceTranslator

        translator = SentenceTranslator(translator, languages or first.languages())
    return translator if first.protects_itself else ProtectedTranslator(translator)


def open_scorer(
    model: Model, runtime: Runtime, languages: Languages | None = None, rescoring: bool = False
) -> Scorer:
    """`rescoring` says that each source will come with many targets."""
    return model.kind().scorer(runtime, languages, rescoring)


def open_learner(
    start: Model | NewModel, codec: Codec, learning: Learning, runtime: Runtime, scratch: Path
) -> Learner:
    if isinstance(start, Model):
        return start.kind().learner(codec, learning, runtime, scratch)
    if choose_engine([], runtime, "train") == "marian":
        from paratune.engines.marian.learner import MarianLearner

        return MarianLearner(start.architecture, codec, learning, runtime, scratch)
    from paratune.engines.torch.learner import TorchLearner
    from paratune.engines.torch.transformer import Transformer

    new_network = partial(Transformer.initialised, start.architecture, codec.sizes)
    return TorchLearner(new_network, codec, learning, runtime)
