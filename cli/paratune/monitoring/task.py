"""What `reevaluate` is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from paratune.corpus.lines import Reading
from paratune.corpus.references import Reference, split_name, with_names
from paratune.corpus.texts import Text
from paratune.engines.guidance import Assets
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Search
from paratune.errors import InputError, unknown_name
from paratune.metrics.metric import Metric
from paratune.metrics.table import MetricOptions, metric_class, metric_inputs
from paratune.storage.task import Input, Task
from paratune.text.languages import Languages


@dataclass(frozen=True)
class WatchedSet:
    name: str
    source: Text
    references: tuple[Reference, ...]

    def for_target(self, language: str | None) -> "WatchedSet":
        references = tuple(reference.for_target(language) for reference in self.references)
        return WatchedSet(self.name, self.source.for_target(language), references)


@dataclass(frozen=True)
class Gate:
    """A drop counts if its p-value is below `alpha`, and it is larger than the tolerance."""

    alpha: float = 0.05
    tolerance: float = 0.0  # It is in the metric's own points.
    tolerances: tuple[tuple[str, float], ...] = ()  # These metrics have a tolerance of their own.

    def tolerance_of(self, metric: str) -> float:
        own = dict(self.tolerances)
        return own.get(metric, own.get(metric.partition(":")[0], self.tolerance))


@dataclass(frozen=True)
class ReevaluateTask(Task):
    command: ClassVar[str] = "reevaluate"
    kind: ClassVar[str] = "history"
    revision: ClassVar[int] = 2

    models: tuple[Model, ...]
    sets: tuple[WatchedSet, ...]
    metrics: tuple[str, ...] = ("bleu",)
    metric_options: MetricOptions = field(default_factory=MetricOptions)
    gate: Gate = field(default_factory=Gate)
    search: Search = field(default_factory=Search)
    runtime: Runtime = field(default_factory=Runtime)
    languages: Languages | None = None
    assets: Assets = field(default_factory=Assets)

    def __post_init__(self) -> None:
        rows = {name: metric_class(name) for name in self.metrics}
        bare = [watched.name for watched in self.sets if not watched.references]
        # What a learned metric needs is known only once its model is open.
        if bare and any(row.needs_reference and not row.takes_model for row in rows.values()):
            raise InputError(
                f"The test set '{bare[0]}' has no reference. Add --ref {bare[0]}:NAME=PATH."
            )
        self._require_fitting_tolerances(rows)

    def _require_fitting_tolerances(self, rows: dict[str, type[Metric]]) -> None:
        spellings = {name: {name, name.partition(":")[0]} for name in rows}
        own = {name for name, _ in self.gate.tolerances}
        if unknown := own.difference(*spellings.values()):
            raise InputError(f"--tolerance: {unknown_name('metric', min(unknown), rows)}")
        sharing = [name for name in rows if own.isdisjoint(spellings[name])]
        if self.gate.tolerance and len({rows[name].decimals for name in sharing}) > 1:
            raise InputError(
                f"One --tolerance cannot fit {' and '.join(sharing)}, whose scales differ. "
                f"Give each its own, as in --tolerance {sharing[0]}={self.gate.tolerance:g}."
            )

    def has_judge(self) -> bool:
        return any(metric_class(name).reads_glossary for name in self.metrics)

    def model_runtime(self) -> Runtime:
        return self.models[0].beside_judge(self.runtime) if self.has_judge() else self.runtime

    def implied_inputs(self) -> list[Input]:
        return metric_inputs(self.metrics)


def parse_sets(
    sources: Sequence[str], references: Sequence[str], reading: Reading
) -> tuple[WatchedSet, ...]:
    """Sources are `[SET=]TEXT`. With more than one, each reference's name begins with `SET:`."""
    named = dict(with_names(sources))
    if len(named) < len(sources):
        raise InputError("Two --src have one name. Name each, as in news=PATH.")
    specs: dict[str, list[str]] = {name: [] for name in named}
    for spec in references:
        if ":" in (split_name(spec)[0] or ""):
            name, _, spec = spec.partition(":")
        elif len(named) == 1:
            (name,) = named
        else:
            raise InputError(f"--ref {spec}: name its test set, as in {min(named)}:standard=PATH.")
        if name not in specs:
            raise InputError(f"--ref: {unknown_name('test set', name, named)}")
        specs[name].append(spec)
    return tuple(
        WatchedSet(name, Text(path, reading), Reference.parse_all(specs[name], reading))
        for name, path in named.items()
    )
