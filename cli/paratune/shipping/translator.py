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
from paratune.engines.protocols import Hypothesis, Search, Translator, TranslatorSetup
from paratune.errors import InputError
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.reranker import Reranker
from paratune.shipping.decoders import Numbered, open_decoder, tuned_search, with_endpoint
from paratune.shipping.description import Description, endpoint_names
from paratune.shipping.engines import Engines

# `nbest` asks for the best few picks, `seed` also draws the lines of `--sample`, and protection
# changes only the lines that have placeholders.
_FREE_OPTIONS = ("nbest", "seed", "protect", "protect_patterns")


class SystemTranslator:
    def __init__(
        self, description: Description, folder: str, reranker: Reranker, setup: TranslatorSetup
    ) -> None:
        self._folder, self._decoders = folder, description.decoders()
        self._kept: dict[Hashable, Any] = {}  # The models that are loaded.
        _require_known_endpoints(description, reranker, setup)
        if description.languages:  # Each decoder then gets just the languages that it was given.
            setup = replace(setup, languages=None)
        features = []
        for part in description.features:
            part.require_same_version(folder)
            runtime = with_endpoint(setup.runtime, part.llm, endpoint_names(part.argument), folder)
            context = FeatureContext(
                runtime=part.runtime(runtime),
                languages=part.languages,
                target_language=part.target_language,
                split=part.split,
                kept=self._kept,
                glossary=setup.guidance.glossary,
            )
            features.append((part.feature_in(folder), context))
        # A list without the best system is no mistake here: that engine has failed.
        self._reranker = replace(reranker, features=tuple(features), best_system=None)
        self._source: Engines | _Lists
        with sharing_networks(self._kept):
            if description.pool:
                self._source = Engines(description.pool, folder, setup, reranker.checks)
            else:
                self._source = _Lists(description, folder, setup)
        self.use = self._source.use

    def translate(self, numbered: Numbered, search: Search) -> list[list[Hypothesis]]:
        """Returns each line's pick, and for an n-best list the runners-up after it."""
        self._require_own_search(search)
        is_pool = isinstance(self._source, Engines)  # Its engines make their own batches.
        size = lines_at_once(self, search if is_pool else self._decoders[0].search)
        with sharing_networks(self._kept):  # A feature loads its model when it is first used.
            return [
                found for batch in chunks(numbered, size) for found in self._ranked(batch, search)
            ]

    def _ranked(self, numbered: Numbered, search: Search) -> list[list[Hypothesis]]:
        entries, lists = self._source.candidates(numbered, search)
        reranker, lines = self._reranker, [number + 1 for number, _ in numbered]
        ranked: list[dict[str, Hypothesis]] = [{} for _ in entries]  # Engines may agree.
        while left := [n for n, rest in enumerate(lists) if rest and len(ranked[n]) < search.nbest]:
            picks = reranker.choose([entries[place] for place in left], lines).candidates
            reranker = replace(reranker, features=())  # The runners-up have theirs by now.
            for place, chosen in zip(left, picks, strict=True):
                rank = entries[place].candidates.index(chosen)
                del entries[place].candidates[rank]
                ranked[place].setdefault(chosen.text, lists[place].pop(rank))
        return [list(each.values()) for each in ranked]

    def _require_own_search(self, search: Search) -> None:
        for name in (field.name for field in fields(Search) if field.name not in _FREE_OPTIONS):
            for own in (getattr(decoder.search, name) for decoder in self._decoders):
                if getattr(search, name) not in (getattr(Search(), name), own):
                    raise InputError(
                        f"{self._folder} is a tuned system, and its weights fit only the search "
                        f"that they were tuned with, whose {name.replace('_', '-')} is {own}. "
                        "Leave out that option, or tune again with it."
                    )


class _Lists:
    """Makes the n-best lists of a system that has one decoder."""

    def __init__(self, description: Description, folder: str, setup: TranslatorSetup) -> None:
        self._decoder = description.untuned()
        self._translator = _open(description, folder, setup, self._decoder.search)
        self.use = self._translator.use

    def candidates(
        self, numbered: Numbered, search: Search
    ) -> tuple[list[Entry], list[list[Hypothesis]]]:
        lists = self._translator.translate(numbered, tuned_search(self._decoder, search))
        pairs = zip(numbered, lists, strict=True)
        return [Entry(line, list(map(as_candidate, own))) for (_, line), own in pairs], lists


def _require_known_endpoints(
    description: Description, reranker: Reranker, setup: TranslatorSetup
) -> None:
    """An engine that tuning left out may keep its endpoint, so that a script need not change."""
    known = [name for llm, names in description.llms() for name in (*names, *llm.inner_names)]
    known += sorted(reranker.left_out)
    if given := setup.runtime.endpoint:
        if given.url and not known:
            raise InputError(
                "--endpoint applies only to an LLM, and this tuned system has none. For a metric's "
                "judge, write --endpoint judge=URL."
            )
        given.require_names(known)


def open_untuned(
    description: Description, folder: str, setup: TranslatorSetup
) -> tuple[Translator, Search]:
    """Returns the decoder or best engine as it runs for one translation, with nothing to rerank."""
    search = replace(description.untuned().search, nbest=1)
    return _open(description, folder, setup, search), search


def _open(
    description: Description, folder: str, setup: TranslatorSetup, search: Search
) -> Translator:
    decoder, pool = description.untuned(), description.pool
    names = [pool.best] if pool else endpoint_names(decoder.models[0])
    runtime = with_endpoint(setup.runtime, decoder.llm, names, folder)
    return open_decoder(decoder, folder, replace(setup, runtime=runtime), search)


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
