"""Loads a model once, and translates lists of strings with it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from paratune.corpus.arguments import Lines, as_languages, as_lines
from paratune.corpus.nbest.candidates import Entry
from paratune.corpus.texts import Text
from paratune.decoding.decode import (
    MissingTranslations,
    as_candidate,
    checked_flaws,
    translate_lines,
)
from paratune.decoding.documents import Filling
from paratune.engines.endpoint import Endpoint
from paratune.engines.flaws import MISSING, FlawTally
from paratune.engines.loading import open_translator
from paratune.engines.models import Model
from paratune.engines.protocols import Engine, Hypothesis, Precision, Runtime, Search, Translator
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.text.languages import Languages

T = TypeVar("T")


class TranslationModel:
    """`search` takes the options of `decode` by their Python names, such as `beam` or `seed`."""

    def __init__(
        self, models: Sequence[Model], runtime: Runtime, languages: Languages | None
    ) -> None:
        self._models, self._runtime = models, runtime
        self._languages = languages or models[0].known_languages()
        self._translators: dict[bool, Translator] = {}
        self._translator(Search())  # A model that cannot be opened is reported at once.

    def translate(self, lines: Lines, **search: Any) -> list[str]:
        """Returns a translation of each line."""
        entries, tally = self._entries(lines, Search(**search))
        return self._complete([entry.candidates[0].text for entry in entries], tally)

    def candidates(self, lines: Lines, nbest: int = 10, **search: Any) -> list[Entry]:
        """Returns an n-best list for each line, which `combine` and `tune` accept."""
        return self._complete(*self._entries(lines, Search(nbest=nbest, **search)))

    def translate_file(self, path: str | os.PathLike[str], **search: Any) -> bytes:
        """Returns an XLIFF or PO file with its empty targets filled. The file is not changed."""
        filling, tally = Filling(Text(os.fspath(path)), self._languages), FlawTally(self._models[0])
        protected = replace(Search(**search), protect=True, nbest=1)
        filling.fill(self._hypotheses([gap.text for gap in filling.gaps], protected), tally)
        return self._complete(filling.document.written(), tally)

    def _entries(self, lines: Lines, search: Search) -> tuple[list[Entry], FlawTally]:
        sources, entries = as_lines(lines, "the lines"), []
        tally, checks = FlawTally(self._models[0]), OutputChecks.of(self._languages)
        for source, found in zip(sources, self._hypotheses(sources, search), strict=True):
            entries.append(Entry(source, list(map(as_candidate, found))))
            tally.add(len(entries), checked_flaws(checks, source, found[0]))
        return entries, tally

    def _hypotheses(self, sources: list[str], search: Search) -> list[list[Hypothesis]]:
        return list(translate_lines(self._translator(search), enumerate(sources), search))

    def _translator(self, search: Search) -> Translator:
        """Sampling may run on another engine than beam search, so each has its own translator."""
        for model in self._models:
            model.check_options(search, self._runtime)
        if search.sampling not in self._translators:
            self._translators[search.sampling] = open_translator(
                self._models, self._runtime, self._languages, search.sampling
            )
        return self._translators[search.sampling]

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
    model: str | os.PathLike[str],
    *ensemble: str | os.PathLike[str],
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    engine: Engine = "auto",
    precision: Precision = "auto",
    device: str = "auto",
    threads: int | None = None,
    endpoint: str | None = None,
    prompt: str | None = None,
    request_fields: str | None = None,
    allow_gaps: bool = False,
) -> TranslationModel:
    """Opens a model once, for translating many times.

    Args:
        model: Anything that `decode --model` takes.
        ensemble: Further models, whose log-probabilities are averaged with the first one's.
        src_lang: The source language, if the model does not record it.
        tgt_lang: The target language, likewise.
        engine: torch, marian or ctranslate2. The default is the fastest that can do the work.
        precision: The type of the numbers that the engine computes with.
        device: cpu, or a list such as cuda:0,cuda:1. The default is every GPU, or else the CPU.
        threads: How many CPU threads to use. The default is one for each core.
        endpoint: The URL of the server of an `openai:` model.
        prompt: That model's prompt, with {text}, {source_language} and {target_language}.
        request_fields: A JSON object with more fields for each request to that model.
        allow_gaps: Returns "" for a line without a usable translation, rather than raising.
    """
    if bool(src_lang) != bool(tgt_lang):
        raise InputError("Give both src_lang and tgt_lang, or neither.")
    server = Endpoint.of(endpoint, prompt, request_fields)
    runtime = Runtime(engine, precision, device, threads, endpoint=server, allow_gaps=allow_gaps)
    models = [Model(os.fspath(each)) for each in (model, *ensemble)]
    return TranslationModel(models, runtime, as_languages(src_lang, tgt_lang))
