"""`rerank features`: adds models' scores and the length to each candidate."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeVar

from paratune import progress
from paratune.corpus.candidates import Entry
from paratune.corpus.folders import record_languages
from paratune.corpus.languages import Languages
from paratune.corpus.lines import chunks
from paratune.corpus.nbest import NBest, write_nbest
from paratune.corpus.shards import WHOLE, ShardedWork, Sharding, produce_sharded
from paratune.corpus.texts import Text
from paratune.corpus.words import count_words
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, window
from paratune.errors import InputError
from paratune.reranking.consensus import CONSENSUS, consensus_values
from paratune.reranking.language_model import LanguageModel
from paratune.storage.output import Out
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

T = TypeVar("T")
LENGTH = "words"


@dataclass(frozen=True)
class Feature:
    name: str
    role: Literal["forward", "backward", "lm"]
    model: Model | LanguageModel

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.+-]*", self.name):
            raise InputError(
                f"The feature name '{self.name}' may hold only letters, digits and ._+-"
            )

    def identity(self) -> str:
        return f"{self.role} {self.model.fingerprint()}"


@dataclass(frozen=True)
class FeaturesTask(Task):
    command: ClassVar[str] = "rerank features"
    kind: ClassVar[str] = "nbest"

    nbest: NBest
    source: Text | None = None
    features: tuple[Feature, ...] = ()
    also_moses: bool = False
    runtime: Runtime = field(default_factory=Runtime)
    languages: Languages | None = None  # for a list that does not record its own
    consensus: bool = False

    def __post_init__(self) -> None:
        names = [
            LENGTH,
            *[CONSENSUS] * self.consensus,
            *(feature.name for feature in self.features),
        ]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two features are called '{repeated[0]}'. Give each its own name.")


def add_features(task: FeaturesTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    return produce_sharded(task, out, _Featuring(task), sharding)


class _Featuring(ShardedWork[Entry]):
    def __init__(self, task: FeaturesTask) -> None:
        self._task = task

    def items(self) -> Iterator[Entry]:
        return self._task.nbest.entries(self._task.source)

    def compute(self, numbered: Iterator[tuple[int, Entry]], workspace: Workspace) -> Iterator[Any]:
        entries = [entry for _, entry in numbered]
        missing = self._missing_features(entries)
        # Feature by feature, so that one model at a time is in memory.
        columns = {
            feature.name: iter(self._values(feature, entries, workspace)) for feature in missing
        }
        if self._task.consensus:
            columns[CONSENSUS] = iter(consensus_values(entries))
        for entry in entries:
            yield [
                {LENGTH: count_words(c.text), **{name: next(v) for name, v in columns.items()}}
                for c in entry.candidates
            ]

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        def extended() -> Iterator[Entry]:
            for entry, additions in zip(self.items(), records, strict=True):
                for candidate, values in zip(entry.candidates, additions, strict=True):
                    candidate.features.update(values)
                yield entry

        write_nbest(workspace, extended(), self._task.also_moses)
        workspace.details.update(self._task.nbest.details())
        if self._task.languages:
            record_languages(workspace, self._task.languages)
        identities = {feature.name: feature.identity() for feature in self._task.features}
        workspace.details["features"] = workspace.details.get("features", {}) | identities

    def _missing_features(self, entries: Sequence[Entry]) -> list[Feature]:
        """A feature that the list already has from the same model is not computed again."""
        known = self._task.nbest.details().get("features", {})
        taken = {name for entry in entries for c in entry.candidates for name in c.features}
        missing = [f for f in self._task.features if known.get(f.name) != f.identity()]
        for feature in missing:
            if feature.name in taken:
                raise InputError(
                    f"{self._task.nbest} already has a feature '{feature.name}'. Rename this one."
                )
            if isinstance(feature.model, Model) and feature.role != "lm":
                role = f"a --{feature.role} model for this list"
                feature.model.require_direction(self._direction(feature), role)
        return missing

    def _direction(self, feature: Feature) -> Languages | None:
        details, languages = self._task.nbest.details(), self._task.languages
        if not languages and "src_lang" in details:
            languages = Languages(details["src_lang"], details["tgt_lang"])
        return languages.reversed() if languages and feature.role == "backward" else languages

    def _values(
        self, feature: Feature, entries: Sequence[Entry], workspace: Workspace
    ) -> list[float]:
        from paratune.engines.loading import open_scorer

        candidates = [candidate for entry in entries for candidate in entry.candidates]
        for name, identity in self._task.nbest.details().get("features", {}).items():
            if identity == feature.identity():  # the list has it under another name
                return [candidate.features[name] for candidate in candidates]
        texts, runtime = [candidate.text for candidate in candidates], self._task.runtime
        if isinstance(feature.model, LanguageModel):
            return feature.model.logprobs(texts)
        if feature.role == "lm":
            from paratune.engines.huggingface.causal import CausalScorer

            causal = CausalScorer(feature.model, runtime)
            workspace.engines.add(causal.use)
            return _in_chunks(feature, causal.logprobs, texts, 5000)
        sources = [entry.require_source() for entry in entries for _ in entry.candidates]
        forward = feature.role == "forward"
        pairs = list(zip(*((sources, texts) if forward else (texts, sources)), strict=True))
        scorer = open_scorer(feature.model, runtime, self._direction(feature), rescoring=forward)
        workspace.engines.add(scorer.use)
        return [
            f.logprob for f in _in_chunks(feature, scorer.score, pairs, window(scorer.use, 5000))
        ]


def _in_chunks(
    feature: Feature, compute: Callable[[list[Any]], list[T]], items: list[Any], size: int
) -> list[T]:
    distinct, values = list(dict.fromkeys(items)), dict[Any, T]()
    for chunk in chunks(distinct, size):
        values.update(zip(chunk, compute(chunk), strict=True))
        progress.report(f"scoring with {feature.name}", len(values), len(distinct))
    return [values[item] for item in items]
