"""`rerank features` adds models' scores and other features to each candidate."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from paratune.corpus.folders import record_languages, recorded_languages
from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.nbest.candidates import Entry
from paratune.corpus.nbest.files import NBest, write_nbest
from paratune.corpus.shards import WHOLE, ShardedWork, Sharding, produce_sharded
from paratune.corpus.texts import Text
from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.evaluation.alignment import require_aligned
from paratune.evaluation.compared import target_language
from paratune.metrics.table import metric_class
from paratune.reranking.feature_kinds.kind import FeatureContext, FeatureKind
from paratune.reranking.feature_kinds.table import build_feature_kind
from paratune.reranking.provenance import (
    ListSteps,
    Provenance,
    identities_agree,
    latest_glossary,
    list_lineage,
    with_languages,
)
from paratune.storage.output import Out
from paratune.storage.result import Result
from paratune.storage.task import Input, Task
from paratune.storage.workspace import Details, Workspace
from paratune.text.languages import Languages

_INDICATOR = "system:"  # No other feature's name may hold a colon.


@dataclass(frozen=True)
class Feature:
    """A named feature, such as channel=backward:de-en."""

    name: str
    role: str  # The name of its kind, such as backward or lm.
    argument: str = ""  # Its model or metric.

    def __post_init__(self) -> None:
        require_feature_name(self.name)

    @classmethod
    def parse(cls, spec: str) -> Self:
        """Reads [NAME=]KIND[:ARGUMENT]. By default, a feature is named after its kind."""
        named = re.fullmatch(r"([^=:]+)=(.*)", spec, re.DOTALL)
        role, _, argument = (named[2] if named else spec).partition(":")
        return cls(named[1] if named else role, role, argument)

    def kind(self) -> FeatureKind:
        return build_feature_kind(self.role, self.argument)

    def reads_glossary(self) -> bool:
        metric = self.kind().metric()
        return bool(metric and metric_class(metric).reads_glossary)

    def identity(self, context: FeatureContext) -> str:
        """Identifies all that the feature's values depend on, apart from the candidates."""
        kind = self.kind()
        identity = f"{self.role} {kind.fingerprint()}".rstrip()
        if context.glossary and self.reads_glossary():
            identity += " with a glossary"  # Any will do, since a team's keeps growing.
        return with_languages(identity, kind.language_fingerprint(context))

    def record(self, provenance: Provenance, context: FeatureContext) -> None:
        metric = self.kind().metric()
        provenance.identities[self.name] = self.identity(context)
        provenance.recipes[self.name] = {"kind": self.role} | ({"metric": metric} if metric else {})

    def values(self, entries: Sequence[Entry], context: FeatureContext) -> list[float]:
        found = self.kind().values(entries, context)
        # Whole numbers stay whole, and numpy's numbers become ones that JSON can hold.
        values = [value if type(value) is int else float(value) for value in found]
        expected = sum(len(entry.candidates) for entry in entries)
        if len(values) != expected or not all(map(math.isfinite, values)):
            raise InputError(
                f"The feature '{self.name}' must give a finite number for each of {expected:,} "
                f"candidates, and gave {sum(map(math.isfinite, values)):,}."
            )
        return values


def indicator_of(system: str) -> str:
    """Names the feature that is 1 for this system's candidates and 0 for all others."""
    return _INDICATOR + system


def is_indicator(feature: str) -> bool:
    return feature.startswith(_INDICATOR)


def system_of(indicator: str) -> str:
    return indicator.removeprefix(_INDICATOR)


def require_feature_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(f"The feature name '{name}' may hold only letters, digits and ._+-")


def require_distinct_features(names: Sequence[str]) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two features are called '{repeated[0]}'. Give each its own name.")


LENGTH = Feature("words", "length")
CONSENSUS = Feature("consensus", "consensus", "chrf")


@dataclass(frozen=True)
class FeaturesTask(Task):
    command: ClassVar[str] = "rerank features"
    kind: ClassVar[str] = "nbest"
    revision: ClassVar[int] = 3

    nbest: NBest
    source: Text | None = None
    features: tuple[Feature, ...] = ()
    also_moses: bool = False
    runtime: Runtime = field(default_factory=Runtime)
    languages: Languages | None = None  # For a list that does not record its own.
    glossary: GlossaryFile | None = None  # A judge is told its terms.

    def __post_init__(self) -> None:
        require_distinct_features([feature.name for feature in self.features])
        for feature in self.features:
            feature.kind()  # This refuses a misspelt kind at once.
        if self.glossary and not any(feature.reads_glossary() for feature in self.features):
            raise InputError("Only a judge reads --glossary here. Add --quality judge:NAME.")

    def implied_inputs(self) -> list[Input]:
        kinds = {f"feature {f.name}": f.kind() for f in self.features}
        own = [_KindFingerprint(label, kind) for label, kind in kinds.items()]
        models = [item for kind in kinds.values() for item in kind.inputs()]
        return [*own, *models, ListSteps(self.nbest)]


@dataclass(frozen=True)
class _KindFingerprint(Input):
    """Puts a kind's own fingerprint, which may hold its version, into the task's key."""

    path: str  # The manifest lists the fingerprint under this label.
    kind: FeatureKind

    def fingerprint(self) -> str:
        return self.kind.fingerprint()

    def paths(self) -> list[str]:
        return [path for item in self.kind.inputs() for path in item.paths()]


def add_features(task: FeaturesTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    """Writes the list with its new features to `out`. Returns None after a single shard."""
    return produce_sharded(task, out, _Featuring(task), sharding)


def with_features(
    entries: Sequence[Entry], features: Sequence[Feature], context: FeatureContext
) -> None:
    """Adds features to candidates that are held in memory."""
    for feature in features:
        feature.kind().check(context)
    for feature in features:
        _store(feature.name, entries, iter(feature.values(entries, context)))


def _store(name: str, entries: Sequence[Entry], values: Iterator[float]) -> None:
    for entry in entries:
        for candidate in entry.candidates:
            value = next(values)
            if not math.isclose(candidate.features.setdefault(name, value), value):
                raise _name_taken(name)


def _name_taken(name: str) -> InputError:
    return InputError(
        f"The list already has another feature called '{name}'. Give the new one its own name, "
        "by writing NAME= before it, as in --consensus-by agreement=chrf."
    )


class _Featuring(ShardedWork[Entry]):
    def __init__(self, task: FeaturesTask) -> None:
        self._task = task

    def items(self) -> Iterator[Entry]:
        source, language = self._task.source, self._context.target()
        return self._task.nbest.entries(source.for_target(language) if source else None)

    def compute(self, numbered: Iterator[tuple[int, Entry]], workspace: Workspace) -> Iterator[Any]:
        by_line = {number + 1: entry for number, entry in numbered}
        entries = list(by_line.values())
        context = replace(self._context, engines=workspace.engines, lines=list(by_line))
        for feature in self._missing:
            feature.kind().check(context)
        if self._task.source:  # The list came without this source, which may be another text's.
            firsts = [(entry.require_source(), entry.candidates[0].text) for entry in self.items()]
            sources, texts = zip(*firsts, strict=True)
            require_aligned({str(self._task.nbest): texts}, sources=sources)
        if not entries:  # There are more shards than segments.
            return
        # Features are computed one after another, so that only one model is in memory.
        columns = {f.name: iter(self._values(f, entries, context)) for f in self._missing}
        for entry in entries:
            yield {name: [next(v) for _ in entry.candidates] for name, v in columns.items()}

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        def extended() -> Iterator[Entry]:
            for entry, columns in zip(self.items(), records, strict=True):
                for name, values in columns.items():
                    _store(name, [entry], iter(values))
                yield entry

        write_nbest(workspace, extended(), self._task.also_moses)
        provenance = Provenance.from_details(self._details)
        for feature in self._features:
            feature.record(provenance, self._context)
        workspace.details.update(self._details | provenance.details())
        workspace.lineage = list_lineage(self._task.nbest)
        if self._task.languages:
            record_languages(workspace, self._task.languages)
        elif language := self._context.target():
            workspace.details["tgt_lang"] = language

    @cached_property
    def _details(self) -> Details:
        return self._task.nbest.details()

    @cached_property
    def _context(self) -> FeatureContext:
        task = self._task
        languages = task.languages or recorded_languages(self._details)
        given = languages.target if languages else self._details.get("tgt_lang")
        target = given or target_language(None, [], task.source)
        split = self._details.get("split", True)
        file = task.glossary
        if not file and any(feature.reads_glossary() for feature in task.features):
            file = latest_glossary(list_lineage(task.nbest)["steps"])  # As in a tuned system.
        glossary = file.open(languages, target) if file else None
        return FeatureContext(
            task.runtime, languages, target_language=target, split=split, glossary=glossary
        )

    @cached_property
    def _taken(self) -> set[str]:
        """The first entry is enough to look at, since `_store` guards all the others."""
        return {name for c in next(self.items()).candidates for name in c.features}

    @cached_property
    def _features(self) -> list[Feature]:
        """Every list gets its length too, unless that name is already in use."""
        requested = list(self._task.features)
        in_use = LENGTH.name in {*self._taken, *(feature.name for feature in requested)}
        return requested if in_use else [LENGTH, *requested]

    @cached_property
    def _missing(self) -> list[Feature]:
        """A feature that the list already has from the same model is not computed again."""
        missing = [f for f in self._features if f.name not in self._names_of(f)]
        for feature in missing:
            # A feature without a model is cheap, so `_store` can see whether its values differ.
            if feature.name in self._taken and feature.kind().inputs():
                raise _name_taken(feature.name)
        return missing

    def _names_of(self, feature: Feature) -> list[str]:
        """Returns the names under which the list already has this feature's values."""
        if self._task.glossary and feature.reads_glossary():
            return []  # The list may have it with another glossary.
        identity = feature.identity(self._context)
        stored = Provenance.from_details(self._details).identities
        # A stored identity may name no languages, which is enough unless others are given now.
        keeps_languages = self._task.languages in (None, recorded_languages(self._details))
        agrees = identities_agree if keeps_languages else str.__eq__
        return [name for name, own in stored.items() if agrees(own, identity)]

    def _values(
        self, feature: Feature, entries: Sequence[Entry], context: FeatureContext
    ) -> list[float]:
        if names := self._names_of(feature):
            return [c.features[names[0]] for entry in entries for c in entry.candidates]
        return feature.values(entries, context)
