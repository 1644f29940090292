"""Loads a model once, and translates lists of strings with it."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from paratune.corpus.arguments import Lines, as_languages, as_lines
from paratune.corpus.context import Line
from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.memory.units import MemoryCorpus
from paratune.corpus.nbest.candidates import Entry
from paratune.corpus.texts import Text
from paratune.decoding.decode import (
    GuidedTranslator,
    MissingTranslations,
    as_candidate,
    checked_flaws,
    with_matches,
)
from paratune.decoding.documents import Filling
from paratune.engines.endpoint import ByName, Endpoint
from paratune.engines.flaws import MISSING, FlawTally
from paratune.engines.guidance import Assets
from paratune.engines.kinds.network import sharing_networks
from paratune.engines.loading import open_guidance
from paratune.engines.models import Model
from paratune.engines.protocols import Engine, Hypothesis, Precision, Runtime, Search
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.text.languages import Languages

T = TypeVar("T")
FilePath = str | os.PathLike[str]


class TranslationModel:
    """`search` takes the options of `decode` by their Python names, such as `beam` or `seed`."""

    def __init__(
        self, models: Sequence[Model], runtime: Runtime, languages: Languages | None, assets: Assets
    ) -> None:
        self._models, self._runtime, self._assets = models, runtime, assets
        self._languages = languages or models[0].known_languages()
        self._translators: dict[Languages | None, GuidedTranslator] = {}
        self._networks: dict[Hashable, Any] = {}
        self._translated([], Search(), self._languages)  # So a bad model is reported at once.

    def translate(self, lines: Lines, **search: Any) -> list[str]:
        """Returns a translation of each line."""
        entries, tally = self._entries(lines, Search(**search))
        return self._complete([entry.candidates[0].text for entry in entries], tally)

    def candidates(self, lines: Lines, nbest: int = 10, **search: Any) -> list[Entry]:
        """Returns an n-best list for each line, which `combine` and `tune` accept."""
        return self._complete(*self._entries(lines, Search(nbest=nbest, **search)))

    def translate_file(self, path: FilePath, **search: Any) -> bytes:
        """Returns an XLIFF or PO file with its empty targets filled. The file is not changed."""
        filling, tally = Filling(Text(os.fspath(path)), self._languages), FlawTally(self._models[0])
        protected = replace(Search(**search), protect=True, nbest=1)
        usual = self._translator(self._languages).guidance
        locales = filling.locales() if usual.glossary or usual.memory else self._languages
        filling.reuse(self._translator(locales).guidance.memory)
        filling.fill(self._translated(filling.lines(), protected, locales), tally)
        return self._complete(filling.document.written(), tally)

    def _entries(self, lines: Lines, search: Search) -> tuple[list[Entry], FlawTally]:
        sources, entries = as_lines(lines, "the lines"), []
        tally, checks = FlawTally(self._models[0]), OutputChecks.of(self._languages)
        memory = self._translator(self._languages).guidance.memory
        translated = self._translated(
            with_matches(map(Line, sources), memory), search, self._languages
        )
        for source, found in zip(sources, translated, strict=True):
            entries.append(Entry(source, list(map(as_candidate, found))))
            tally.add(len(entries), checked_flaws(checks, source, found[0]))
        return entries, tally

    def _translated(
        self, lines: Iterable[Line], search: Search, locales: Languages | None
    ) -> list[list[Hypothesis]]:
        for model in self._models:
            model.check_options(search, self._runtime)
        translator = self._translator(locales)
        with sharing_networks(self._networks):
            translator.model(search)
            return list(translator.translate(enumerate(lines), search))

    def _translator(self, locales: Languages | None) -> GuidedTranslator:
        """A file for a regional variety gets that variety's terms and matches."""
        if locales not in self._translators:
            guidance = open_guidance(self._assets, self._models[0], locales)
            self._translators[locales] = GuidedTranslator(
                self._models, self._runtime, self._languages, guidance
            )
        return self._translators[locales]

    def _complete(self, result: T, tally: FlawTally) -> T:
        """Warns of the flaws, and raises if a line is missing."""
        missing = tally.report().get(MISSING)
        if not missing or self._runtime.allow_gaps:
            return result
        error = MissingTranslations(
            f"{missing:,} line(s) got no usable translation. This error's `result` has the others, "
            "and load_model(..., allow_gaps=True) would return that."
        )
        error.result = result
        raise error


def load_model(
    model: FilePath,
    *ensemble: FilePath,
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    glossary: FilePath | None = None,
    memory: FilePath | Iterable[FilePath] = (),
    engine: Engine = "auto",
    precision: Precision = "auto",
    device: str = "auto",
    threads: int | None = None,
    endpoint: ByName = None,
    key_variable: ByName = None,
    prompt: str | None = None,
    request_fields: ByName = None,
    allow_gaps: bool = False,
) -> TranslationModel:
    """Opens a model once, for translating many times.

    Args:
        model: Anything that `decode --model` takes.
        ensemble: Further models, whose log-probabilities are averaged with the first one's.
        src_lang: The source language, if the model does not record it.
        tgt_lang: The target language, likewise.
        glossary: A table of terms with a column for each language, or TBX.
        memory: One corpus of approved translations, or several with the newest last.
        engine: torch, marian or ctranslate2. The default is the fastest that can do the work.
        precision: The type of the numbers that the engine computes with.
        device: cpu, or a list such as cuda:0,cuda:1. The default is every GPU, or else the CPU.
        threads: How many CPU threads to use. The default is one for each core.
        endpoint: The URL of the server of an `openai:` model, or a pool's URLs by engine.
        key_variable: The environment variable that holds that server's key, or each engine's.
        prompt: That model's prompt, with {text}, {source_language} and {target_language}.
        request_fields: A JSON object with more fields for each request to that model.
        allow_gaps: Returns "" for a line without a usable translation, rather than raising.
    """
    if bool(src_lang) != bool(tgt_lang):
        raise InputError("Give both src_lang and tgt_lang, or neither.")
    server = Endpoint.of(endpoint, prompt, request_fields, key_variable)
    runtime = Runtime(engine, precision, device, threads, endpoint=server, allow_gaps=allow_gaps)
    models = [Model(os.fspath(each)) for each in (model, *ensemble)]
    corpora = [memory] if isinstance(memory, str | os.PathLike) else memory or ()
    assets = Assets(
        None if glossary is None else GlossaryFile(os.fspath(glossary)),
        tuple(MemoryCorpus(os.fspath(corpus)) for corpus in corpora),
    )
    return TranslationModel(models, runtime, as_languages(src_lang, tgt_lang), assets)
