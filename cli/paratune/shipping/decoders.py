"""Opens a tuned system's decoders, and gives each LLM the server that the user named for it."""

from collections.abc import Sequence
from dataclasses import replace

from paratune.corpus.memory.memory import Memory
from paratune.engines.loading import open_translator
from paratune.engines.protocols import Hypothesis, Runtime, Search, Translator, TranslatorSetup
from paratune.errors import InputError
from paratune.shipping.description import Decoder, Llm

Numbered = Sequence[tuple[int, str]]


class NoEndpoint(InputError):
    """The user has named no server for an LLM."""


def open_decoder(
    decoder: Decoder, folder: str, setup: TranslatorSetup, search: Search
) -> Translator:
    """`setup` must have only this decoder's endpoint, as from `with_endpoint`."""
    runtime, models = decoder.runtime(setup.runtime), decoder.models_in(folder)
    for model in models:
        model.check_options(search, runtime)
    languages, guidance = decoder.languages or setup.languages, setup.guidance
    # A decoder may itself be a tuned system, which carries a glossary or memory of its own.
    own = models[0].kind().assets().open(languages or models[0].known_languages())
    guidance = replace(
        guidance, glossary=guidance.glossary or own.glossary, memory=own.memory or guidance.memory
    )
    translator = open_translator(models, runtime, languages, search.sampling, setup.state, guidance)
    return _Remembering(translator, own.memory) if own.memory else translator


class _Remembering:
    """`decode` looks up only the outer system's memory, and this looks up an inner one's."""

    def __init__(self, translator: Translator, memory: Memory) -> None:
        self.use, self._translator, self._memory = translator.use, translator, memory

    def translate(self, numbered: Numbered, search: Search) -> list[list[Hypothesis]]:
        known = [self._memory.translation(line) for _, line in numbered]
        new = [line for line, text in zip(numbered, known, strict=True) if text is None]
        found = iter(self._translator.translate(new, search))
        return [next(found) if t is None else [Hypothesis(t, from_memory=True)] for t in known]


def with_endpoint(runtime: Runtime, llm: Llm | None, names: Sequence[str], folder: str) -> Runtime:
    """Keeps only the endpoint and key of one part, and adds the prompt that it was tuned with.

    Args:
        runtime: It has all the endpoints that the user gave.
        llm: The part's prompt and request fields. A part without any gets no endpoint.
        names: What --endpoint may call the part, with the plainest last.
        folder: The tuned system, to be named in messages.
    """
    if llm is None:
        return replace(runtime, endpoint=None)
    if given := runtime.endpoint:
        inner = tuple(each for each in given.named if each.name in llm.inner_names)
        if (own := given.serving(*names)) or inner:
            tuned = (own or given).tuned_as(llm.prompt, llm.request_fields)
            return replace(runtime, endpoint=replace(tuned, named=inner))
    raise NoEndpoint(
        f"{folder} asks an LLM, so it needs --endpoint {names[-1]}=URL. Your text goes only to a "
        "server that you have named."
    )


def tuned_search(decoder: Decoder, asked: Search) -> Search:
    """As with any model, the caller decides about protection. The tuned patterns join in."""
    tuned = decoder.search.protect_patterns if asked.protect else ()
    patterns = tuned + asked.protect_patterns
    return replace(decoder.search, protect=asked.protect, protect_patterns=patterns)
