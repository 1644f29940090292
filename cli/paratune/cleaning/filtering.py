"""Judges each pair alone, then decides duplicates and the CDS cut over the whole corpus."""

import logging
import math
from array import array
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from paratune import progress
from paratune.cleaning.duplicates import repeats
from paratune.cleaning.held_out import HeldOut
from paratune.cleaning.judge import Judge
from paratune.cleaning.task import CleanTask
from paratune.cleaning.workers import in_parallel
from paratune.corpus.folders import CorpusWriter
from paratune.corpus.lines import chunks
from paratune.corpus.parallel import Pair
from paratune.corpus.shards import ShardedWork
from paratune.engines.hardware import threads_for
from paratune.engines.protocols import window
from paratune.storage.workspace import Workspace

logger = logging.getLogger(__name__)
_REASONS = (
    None, "empty", "too_short", "too_long", "ratio", "copied", "held_out", "language", "duplicate",
    "cds", "encoding",
)  # fmt: skip
_CODES = {reason: code for code, reason in enumerate(_REASONS)}


class Filtering(ShardedWork[Pair]):
    def __init__(self, task: CleanTask) -> None:
        self._task = task

    def items(self) -> Iterator[Pair]:
        return (pair for corpus in self._task.data for pair in corpus.pairs())

    def compute(self, numbered: Iterator[tuple[int, Pair]], workspace: Workspace) -> Iterator[Any]:
        task = self._task
        judge = Judge(
            task.languages,
            task.rules,
            None if task.held_out == HeldOut() else task.held_out.matcher(),
            task.language_check.open(workspace) if task.language_check else None,
        )
        cds, size, cores = None, 5000, threads_for(task.runtime)
        if task.selection:  # whose models use the cores
            cds, use = task.selection.scorer(task.languages, task.runtime)
            workspace.engines.add(use)
            size, cores = window(use, size), 1
        tracked = progress.track((pair for _, pair in numbered), "judging pairs", every=1000)
        for pairs, records in in_parallel(judge, chunks(tracked, size), cores):
            if cds and (left := [i for i, record in enumerate(records) if record[0] is None]):
                for index, score in zip(left, cds([pairs[i] for i in left]), strict=True):
                    records[index] = None, score, records[index][2]
            yield from records

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        task = self._task
        codes, scores = self._decide(records)
        decisions = progress.track(zip(codes, scores, strict=True), "writing", len(codes), 10_000)
        by_input = []
        with CorpusWriter(workspace, task.languages) as writer:
            for number, corpus in enumerate(task.data, 1):
                tally = Counter[int]()
                for line, pair in enumerate(corpus.pairs(), 1):
                    code, score = next(decisions)
                    tally[code] += 1
                    if reason := _REASONS[code]:
                        writer.drop(
                            pair, reason, None if math.isnan(score) else score, (number, line)
                        )
                    else:
                        writer.keep(*pair)
                dropped = {_REASONS[code]: tally[code] for code in sorted(tally) if code}
                by_input.append({"read": tally.total(), "kept": tally[0], "dropped": dropped})
                if tally[_CODES["language"]] > tally.total() / 2:
                    logger.warning(
                        "Most of %s is not %s. Are its source and target swapped?",
                        *(corpus.path, task.languages),
                    )
        writer.require_some()
        workspace.counts["inputs"] = by_input
        if all(corpus.is_synthetic() for corpus in task.data):
            workspace.details["synthetic"] = True
        if task.language_check:
            task.language_check.save_if_trained(workspace)

    def _decide(self, records: Iterator[Any]) -> tuple["array[int]", "array[float]"]:
        codes, scores, hashes = array("B"), array("f"), array("Q")
        for reason, score, pair_hash in records:
            codes.append(_CODES[reason])
            scores.append(math.nan if score is None else score)
            hashes.append(pair_hash)
        reasons = np.asarray(codes)  # a view, so that `codes` changes with it
        if self._task.rules.drop_duplicates:
            reasons[repeats(hashes) & (reasons == 0)] = _CODES["duplicate"]
        if selection := self._task.selection:
            left = np.flatnonzero(reasons == 0)
            ranking = np.argsort(-np.asarray(scores)[left], kind="stable")
            reasons[left[ranking[round(selection.keep * len(left)) :]]] = _CODES["cds"]
        return codes, scores
