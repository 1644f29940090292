"""Runs filters in order. A pair is dropped by the first filter that objects to it.

`judge` looks at each pair alone, so it can run in workers and shards. `decide` then takes the
records of all pairs, and lets the filters that need the whole corpus decide on those that are left.
"""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from paratune.cleaning.filters.filter import (
    KEEP,
    CorpusFilter,
    Filter,
    FilterContext,
    Note,
    Verdict,
)
from paratune.cleaning.workers import in_parallel
from paratune.corpus.lines import chunks, one_line
from paratune.corpus.pairs import Pair
from paratune.engines.devices.hardware import threads_for
from paratune.engines.protocols import Runtime, window
from paratune.errors import ParatuneError
from paratune.storage.locate import locate
from paratune.storage.workspace import Workspace
from paratune.text.languages import Languages

# A dropped pair's record is its reason and score. Any other record is None, followed by a note or
# None for each CorpusFilter. Shards store these records, so a change needs new task revisions.
PairOutcome = Sequence[Any]
_BATCH = 5000


class Chain:
    def __init__(self, filters: Sequence[Filter], languages: Languages) -> None:
        self._filters, self._languages = filters, languages
        self._cores, self.batch_size = 1, _BATCH

    def run(self, pairs: Iterable[Pair], runtime: Runtime) -> "Decisions":
        """Does all the steps at once, for work that is not split into shards."""
        with TemporaryDirectory() as folder:
            self.open(runtime, Workspace(Path(folder), Path(folder), locate(folder)))
            return self.decide(self.judge_all(pairs))

    def open(self, runtime: Runtime, workspace: Workspace, translated_side: int = 1) -> None:
        context = FilterContext(self._languages, runtime, workspace, translated_side)
        for item in self._filters:
            item.open(context)
            if item.use:
                workspace.engines.add(item.use)
                self.batch_size = max(self.batch_size, window(item.use, _BATCH))
        if not any(item.runs_in_main_process for item in self._filters):
            self._cores = threads_for(runtime)

    def judge_all(self, pairs: Iterable[Pair]) -> Iterator[PairOutcome]:
        """Judges in several processes where that pays."""
        batches = in_parallel(self.judge, chunks(pairs, self.batch_size), self._cores)
        return chain.from_iterable(batches)

    def judge(self, batch: Sequence[Pair]) -> list[PairOutcome]:
        pairs = [(one_line(source), one_line(target)) for source, target in batch]
        records: list[Any] = [[None] for _ in pairs]
        left = list(range(len(pairs)))
        for item in self._filters:
            found = _checked(item, pairs)
            if isinstance(item, CorpusFilter):
                for index, result in zip(left, found, strict=True):
                    records[index].append(None if isinstance(result, Verdict) else result)
            passed = [r is KEEP or not isinstance(r, Verdict) or not r.reason for r in found]
            if not all(passed):
                failed = [not each for each in passed]
                for index, (reason, score) in compress(zip(left, found, strict=True), failed):
                    # JSON cannot hold NumPy's numbers.
                    records[index] = reason, None if score is None else float(score)
                left, pairs = list(compress(left, passed)), list(compress(pairs, passed))
        return records

    def decide(self, records: Iterable[PairOutcome]) -> "Decisions":
        stores = [_Notes(item) for item in self._filters if isinstance(item, CorpusFilter)]
        decisions = Decisions()
        for batch in chunks(records, _BATCH):
            decisions.extend(batch)
            passed = [record for record in batch if record[0] is None]
            for column, store in enumerate(stores, 1):
                store.extend([record[column] for record in passed])
        judged = decisions.kept()
        while stores:
            stores.pop(0).apply(judged, decisions, self._languages)
        return decisions


def _checked(item: Filter, pairs: Sequence[Pair]) -> Sequence[Verdict | Note]:
    """Refuses the answers that would otherwise shift the verdicts or keep every pair in silence."""
    found = list(item.judge(pairs)) if pairs else []
    allowed = {Verdict, list} if isinstance(item, CorpusFilter) else {Verdict}
    if len(found) != len(pairs) or not set(map(type, found)) <= allowed:
        raise ParatuneError(f"{type(item).__name__}.judge must return one Verdict for each pair.")
    return found


class Decisions:
    """The final verdict on each pair of a corpus, in six bytes."""

    def __init__(self) -> None:
        self._codes_by_reason: dict[str | None, int] = {None: 0}
        self._codes, self._scores = array("H"), array("f")

    def __len__(self) -> int:
        return len(self._codes)

    def __iter__(self) -> Iterator[Verdict]:
        reasons = list(self._codes_by_reason)
        for code, score in zip(self._codes, self._scores, strict=True):
            yield Verdict(reasons[code], None if math.isnan(score) else score) if code else KEEP

    def save(self, path: Path) -> None:
        reasons = [reason for reason in self._codes_by_reason if reason is not None]
        with path.open("wb") as file:
            np.savez_compressed(file, reasons=reasons, codes=self._codes, scores=self._scores)

    @classmethod
    def load(cls, path: Path) -> "Decisions":
        decisions = cls()
        with np.load(path) as saved:
            for reason in saved["reasons"]:
                decisions._code(str(reason))
            decisions._codes.frombytes(saved["codes"].tobytes())
            decisions._scores.frombytes(saved["scores"].tobytes())
        return decisions

    def extend(self, records: Sequence[PairOutcome]) -> None:
        self._codes.extend([0 if r[0] is None else self._code(r[0]) for r in records])
        self._scores.extend([math.nan if r[0] is None or r[1] is None else r[1] for r in records])

    def kept(self) -> Any:
        """Returns a mask of the pairs that have not been dropped."""
        return np.asarray(self._codes) == 0

    def drop(self, numbers: Any, reason: str, scores: Any = None) -> None:
        np.asarray(self._codes)[numbers] = self._code(reason)
        if scores is not None:
            np.asarray(self._scores)[numbers] = scores

    def _code(self, reason: str) -> int:
        return self._codes_by_reason.setdefault(reason, len(self._codes_by_reason))


class _Notes:
    """One filter's notes on the pairs that passed `judge`, packed into arrays."""

    def __init__(self, owner: CorpusFilter) -> None:
        self._owner, self._has_note = owner, array("B")
        self._values: array[Any] = array(owner.typecode)

    def extend(self, notes: Sequence[Note | None]) -> None:
        self._has_note.extend([note is not None for note in notes])
        self._values.extend(chain.from_iterable(filter(None, notes)))

    def apply(self, judged: Any, decisions: Decisions, languages: Languages) -> None:
        """Lets the filter decide. `judged` is the mask of the pairs that passed `judge`."""
        noted, kept = np.zeros_like(judged), decisions.kept()
        noted[judged] = np.asarray(self._has_note).view(bool)
        if not (is_left := kept[noted]).any():
            return
        notes = np.asarray(self._values).reshape(len(is_left), -1)[is_left]
        del self._values  # A large corpus should not have its notes in memory twice.
        rows, scores = self._owner.decide(notes, int(kept.sum()), languages)
        decisions.drop(np.flatnonzero(noted & kept)[rows], self._owner.reason, scores)
