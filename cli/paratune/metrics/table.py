"""The table of metrics, and how a name such as `bleu` or `comet:NAME` finds its row."""

from collections.abc import Iterable
from dataclasses import dataclass

from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.metrics.metric import Metric, MetricSettings, Tokeniser
from paratune.registry import Registry
from paratune.storage.task import Input

METRICS = Registry[type[Metric]](
    "metric",
    "paratune.metrics",
    {
        "bleu": "paratune.metrics.bleu:Bleu",
        "chrf": "paratune.metrics.chrf:Chrf",
        "ter": "paratune.metrics.ter:Ter",
        "terms": "paratune.metrics.terms:Terms",
        "comet": "paratune.metrics.learned.comet:Comet",
        "metricx": "paratune.metrics.learned.metricx:MetricX",
        "similarity": "paratune.metrics.learned.similarity:Similarity",
    },
)


@dataclass(frozen=True)
class MetricOptions:
    tokenise: Tokeniser | None = None  # BLEU's tokeniser. By default it follows the language.
    lowercase: bool = False
    language: str | None = None

    def build(self, name: str, runtime: Runtime | None = None) -> Metric:
        settings = MetricSettings(
            name, self.tokenise, self.lowercase, self.language, runtime or Runtime()
        )
        return metric_class(name)(settings)


def metric_class(name: str) -> type[Metric]:
    """Checks how the name is spelt, and opens no model."""
    row, _, model = name.partition(":")
    found = METRICS.load(row)
    if found.takes_model and not model:
        raise InputError(f"The metric {row} needs a model. Write {row}:NAME or {row}:FOLDER.")
    if name != row and not found.takes_model:
        raise InputError(f"The metric {row} takes no model. Write just {row}.")
    return found


def metric_inputs(names: Iterable[str]) -> list[Input]:
    """Returns the models behind these metrics, for a task's `implied_inputs`."""
    return [item for name in names for item in metric_class(name).inputs(name.partition(":")[2])]


def metric_spellings() -> str:
    return ", ".join(f"{row}:NAME" if METRICS.load(row).takes_model else row for row in METRICS)


def require_texts(metric: Metric, has_source: bool, has_reference: bool) -> None:
    """A metric that can do without a reference compares with the source instead."""
    if not has_source and (metric.needs_source or not (has_reference or metric.needs_reference)):
        raise InputError(f"The metric {metric.name} needs the source text. Add --src.")
    if metric.needs_reference and not has_reference:
        raise InputError(f"The metric {metric.name} needs a reference, and there is none here.")
