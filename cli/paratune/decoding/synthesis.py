"""Screens monolingual text, translates what is left, and filters the pairs."""

from array import array
from collections.abc import Iterator
from functools import cached_property
from itertools import tee
from typing import Any

import numpy as np

from paratune.cleaning.duplicates import repeats, text_hash
from paratune.cleaning.rules import KEEP, Verdict
from paratune.corpus.folders import CorpusWriter
from paratune.corpus.lines import chunks, one_line
from paratune.corpus.parallel import Pair
from paratune.corpus.shards import ShardedWork
from paratune.corpus.words import count_words
from paratune.decoding.backtranslate import BacktranslateTask
from paratune.decoding.decode import translate_lines
from paratune.engines.loading import open_translator
from paratune.storage.workspace import Workspace

_SCREENINGS = ("translate", "empty", "too_long", "held_out", "duplicate", "not_sampled")
_TRANSLATE, _EMPTY, _TOO_LONG, _HELD_OUT, _DUPLICATE, _NOT_SAMPLED = range(len(_SCREENINGS))


class Synthesis(ShardedWork[str]):
    def __init__(self, task: BacktranslateTask) -> None:
        self._task = task

    def items(self) -> Iterator[str]:
        screened = zip(self._lines(), self._screenings, strict=True)
        return (line for (_, line), screening in screened if screening == _TRANSLATE)

    def compute(self, numbered: Iterator[tuple[int, str]], workspace: Workspace) -> Iterator[Any]:
        task, languages = self._task, self._task.direction.languages()
        task.model.require_direction(languages, "the model for these languages")
        identifier = task.language_check and task.language_check.open(workspace)
        translator = open_translator([task.model], task.runtime, languages, task.search.sampling)
        workspace.engines.add(translator.use)
        originals, to_translate = tee(numbered)
        best = (found[0].text for found in translate_lines(translator, to_translate, task.search))
        for chunk in chunks(zip(originals, best, strict=True), 1000):
            texts = [translation for _, translation in chunk]
            verdicts = (
                identifier.judge(texts, languages.target) if identifier else [KEEP] * len(texts)
            )
            for ((_, original), translation), language in zip(chunk, verdicts, strict=True):
                ratio = self._judge_ratio(self._pair(original, translation))
                yield translation, *(ratio if ratio.reason else language)

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        task, languages = self._task, self._task.direction.languages()
        with CorpusWriter(workspace, languages if task.forward else languages.reversed()) as writer:
            for (place, line), screening in zip(self._lines(), self._screenings, strict=True):
                if screening == _NOT_SAMPLED:
                    continue
                untranslated = "", _SCREENINGS[screening], None
                translation, reason, score = untranslated if screening else next(records)
                source, target = self._pair(line, translation)
                if reason:
                    writer.drop((source, target), reason, score, place)
                else:
                    writer.keep(f"{task.tag} {source}" if task.tag else source, target)
        writer.require_some()
        workspace.counts["not_sampled"] = self._screenings.count(_NOT_SAMPLED)
        workspace.details["synthetic"] = True
        if task.language_check:
            task.language_check.save_if_trained(workspace)

    def _lines(self) -> Iterator[tuple[tuple[int, int], str]]:
        language = self._task.direction.languages().source
        for number, text in enumerate(self._task.mono, 1):
            for line_number, line in enumerate(text.lines(language=language), 1):
                yield (number, line_number), one_line(line)

    @cached_property
    def _screenings(self) -> "array[int]":
        task, screenings, hashes = self._task, array("B"), array("Q")
        is_held_out = task.held_out.matcher()
        for _, line in self._lines():
            if not 0 < (words := count_words(line)) <= task.max_words:
                screenings.append(_TOO_LONG if words else _EMPTY)
            else:
                screenings.append(_HELD_OUT if is_held_out(line) else _TRANSLATE)
            hashes.append(text_hash(line))
        view = np.asarray(screenings)
        view[repeats(hashes) & (view == _TRANSLATE)] = _DUPLICATE
        if task.sample:
            left = np.random.default_rng(task.search.seed).permutation(np.flatnonzero(view == 0))
            view[left[task.sample :]] = _NOT_SAMPLED
        return screenings

    def _pair(self, original: str, translation: str) -> Pair:
        return (original, translation) if self._task.forward else (translation, original)

    def _judge_ratio(self, pair: Pair) -> Verdict:
        source, target = map(count_words, pair)
        if not (source and target):
            return Verdict("empty")
        fits = self._task.min_ratio <= source / target <= self._task.max_ratio
        return KEEP if fits else Verdict("ratio", source / target)
