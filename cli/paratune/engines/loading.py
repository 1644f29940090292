"""Opens models for translating, scoring or training, whatever their kind."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from paratune.engines.guidance import Assets, Guidance
from paratune.engines.kinds.network import choose_engine
from paratune.engines.learning import Learner, Learning, NewModel
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Scorer, Translator, TranslatorSetup
from paratune.engines.translating import LineTranslator
from paratune.engines.vocabulary.codec import Codec
from paratune.engines.wrappers.glossary import GlossaryTranslator
from paratune.engines.wrappers.metering import MeteredTranslator
from paratune.engines.wrappers.paragraphs import SentenceTranslator
from paratune.engines.wrappers.protection.span import WordFinder
from paratune.engines.wrappers.protection.translator import ProtectedTranslator
from paratune.engines.wrappers.script import LatinSerbianTranslator
from paratune.storage.location import Location
from paratune.text.languages import Languages, is_latin_serbian, language_name

logger = logging.getLogger(__name__)


def open_codec(model: Model, languages: Languages | None = None) -> Codec:
    """A multilingual model needs `languages`, unless it has recorded its own."""
    return model.kind().codec(languages)


def open_guidance(assets: Assets, model: Model, languages: Languages | None) -> Guidance:
    """Reads the glossary and memory that the user gave, and those that the model carries."""
    return assets.over(model.kind().assets()).open(languages or model.known_languages())


def open_translator(
    models: Sequence[Model],
    runtime: Runtime,
    languages: Languages | None = None,
    sampling: bool = False,
    state: Location | None = None,
    guidance: Guidance | None = None,
) -> Translator:
    """Returns a translator with the wrappers that its kind needs.

    Args:
        models: One model, or several that form an ensemble.
        runtime: The engine, precision and device, or an LLM's endpoint.
        languages: The direction, for a model that does not record its own.
        sampling: Whether it will sample, which may choose another engine.
        state: A folder in which an LLM keeps its replies, for resuming.
        guidance: The glossary, memory and contexts. The default is what the model carries.
            Reusing the memory's exact matches is left to the caller, which may then need no model.
    """
    for model in models:
        model.require_direction(languages or models[0].known_languages(), "each model here")
    first, *others = (model.kind() for model in models)
    guidance = guidance or open_guidance(Assets(), models[0], languages)
    setup = TranslatorSetup(runtime, languages, sampling, state, guidance)
    translator = first.ensemble(others, setup) if others else first.translator(setup)
    languages = languages or first.languages()
    copied_words = _copied_words(translator, languages, models[0])

    def flags(number: int) -> tuple[str, ...]:
        return guidance.context(number).flags

    if not first.wraps_models:
        translator = MeteredTranslator(translator, str(models[0]))
    if not first.reads_paragraphs:
        translator = SentenceTranslator(translator, languages)
    if not first.protects_itself:
        translator = ProtectedTranslator(translator, copied_words, flags, first.takes_instructions)
    if languages and is_latin_serbian(languages.target):
        translator = LatinSerbianTranslator(translator)
    if guidance.glossary and not first.wraps_models:
        translator = GlossaryTranslator(
            translator, guidance.glossary, first.takes_instructions, flags
        )
    return translator


def _copied_words(translator: Translator, languages: Languages | None, model: Model) -> WordFinder:
    """Returns the finder of words that the model's vocabulary would garble, if it has one.

    A letter that only the translation needs cannot be copied from the source, so that is a warning.
    """
    if not isinstance(translator, LineTranslator):
        return lambda _: ()
    if languages and (letters := translator.characters.unwritable_letters(languages.target)):
        logger.warning(
            "%s cannot write %s, so words of %s that need them will be misspelt.",
            *(model, " ".join(letters[:20]), language_name(languages.target)),
        )
    return partial(
        translator.characters.copied_words, language=languages.source if languages else None
    )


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
