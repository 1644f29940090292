"""Translates with a tuned system: it decodes, adds the features and picks, batch after batch."""

import os
import time
from collections.abc import Hashable, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

from paratune.corpus.lines import chunks
from paratune.corpus.nbest.candidates import Entry
from paratune.decoding.decode import as_candidate, lines_at_once, translate_lines
from paratune.engines.kinds.network import sharing_networks
from paratune.engines.loading import open_translator
from paratune.engines.protocols import Hypothesis, Runtime, Search, Translator, TranslatorSetup
from paratune.errors import InputError
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.reranker import Reranker
from paratune.shipping.description import Decoder, Description

# `nbest` asks for the best few picks, `seed` also draws the lines of `--sample`, and protection
# changes only the lines that have placeholders.
_FREE_OPTIONS = ("nbest", "seed", "protect", "protect_patterns")


class SystemTranslator:
    def __init__(
        self, description: Description, folder: str, reranker: Reranker, setup: TranslatorSetup
    ) -> None:
        self._folder, self._search = folder, description.decoder.search
        self._kept: dict[Hashable, Any] = {}  # The models that are loaded.
        features = []
        for part in description.features:
            part.require_same_version(folder)
            context = FeatureContext(
                runtime=part.runtime(replace(setup.runtime, endpoint=None)),
                languages=part.languages,
                target_language=part.target_language,
                split=part.split,
                kept=self._kept,
            )
            features.append((part.feature_in(folder), context))
        self._reranker = replace(reranker, features=tuple(features))
        with sharing_networks(self._kept):
            self._decoder = _open_decoder(description, folder, setup, self._search)
        self.use = self._decoder.use

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        """Returns each line's pick, and for an n-best list the runners-up after it."""
        self._require_own_search(search)
        batches = chunks(numbered, lines_at_once(self._decoder, self._search))
        with sharing_networks(self._kept):  # A feature loads its model when it is first used.
            return [found for batch in batches for found in self._reranked(batch, search)]

    def _reranked(self, numbered: list[tuple[int, str]], search: Search) -> list[list[Hypothesis]]:
        # As with any model, the caller decides about protection. The tuned patterns join in.
        patterns = (
            self._search.protect_patterns if search.protect else ()
        ) + search.protect_patterns
        own = replace(self._search, protect=search.protect, protect_patterns=patterns)
        lists = self._decoder.translate(numbered, own)
        entries = [
            Entry(line, list(map(as_candidate, hypotheses)))
            for (_, line), hypotheses in zip(numbered, lists, strict=True)
        ]
        reranker, lines = self._reranker, [number + 1 for number, _ in numbered]
        ranked: list[list[Hypothesis]] = [[] for _ in entries]
        for _ in range(min(search.nbest, max(map(len, lists)))):
            left = [place for place, hypotheses in enumerate(lists) if hypotheses]
            picks = reranker.choose([entries[place] for place in left], lines).candidates
            reranker = replace(reranker, features=())  # The runners-up have theirs by now.
            for place, chosen in zip(left, picks, strict=True):
                rank = entries[place].candidates.index(chosen)
                del entries[place].candidates[rank]
                ranked[place].append(lists[place].pop(rank))
        return ranked

    def _require_own_search(self, search: Search) -> None:
        for name in (field.name for field in fields(Search) if field.name not in _FREE_OPTIONS):
            own = getattr(self._search, name)
            if getattr(search, name) not in (getattr(Search(), name), own):
                raise InputError(
                    f"{self._folder} is a tuned system, and its weights fit only the search that "
                    f"they were tuned with, whose {name.replace('_', '-')} is {own}. Leave out "
                    "that option, or tune again with it."
                )


def open_untuned(
    description: Description, folder: str, setup: TranslatorSetup
) -> tuple[Translator, Search]:
    """Returns the system's decoder as it runs for one translation, without a list to rerank."""
    search = replace(description.decoder.search, nbest=1)
    return _open_decoder(description, folder, setup, search), search


def _open_decoder(
    description: Description, folder: str, setup: TranslatorSetup, search: Search
) -> Translator:
    decoder = description.decoder
    runtime = _with_prompt(decoder, folder, decoder.runtime(setup.runtime))
    languages = decoder.languages if description.languages else setup.languages
    models = decoder.models_in(folder)
    for model in models:
        model.check_options(search, runtime)
    return open_translator(models, runtime, languages, search.sampling, setup.state)


def _with_prompt(decoder: Decoder, folder: str, runtime: Runtime) -> Runtime:
    llm, given = decoder.llm, runtime.endpoint
    if llm is None:
        return runtime
    if given is None:
        raise InputError(
            f"{folder} translates with an LLM, so it needs --endpoint. Your text goes only to a "
            "server that you have named."
        )
    return replace(runtime, endpoint=given.tuned_as(llm.prompt, llm.request_fields))


class Timed(NamedTuple):
    translations: list[str]
    seconds: float
    cpu_seconds: float

    def speeds(self) -> dict[str, float]:
        lines = len(self.translations)
        return {
            "lines_per_second": lines / self.seconds,
            "lines_per_cpu_second": lines / self.cpu_seconds,
        }


def timed(translator: Translator, search: Search, lines: Sequence[str]) -> Timed:
    # A feature loads its model when it is first used, which must not count.
    translator.translate([(0, next((line for line in lines if line.strip()), ""))], search)
    start, cpu_start = time.perf_counter(), _cpu_time()
    texts = [found[0].text for found in translate_lines(translator, enumerate(lines), search)]
    return Timed(texts, time.perf_counter() - start, _cpu_time() - cpu_start)


def _cpu_time() -> float:
    """Marian runs as a child process."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system
