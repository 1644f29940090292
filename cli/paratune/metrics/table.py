"""The table of metrics, and how a name such as `bleu` or `comet:NAME` finds its row."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.lines import Reading
from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.metrics.metric import Metric, MetricSettings, Tokeniser
from paratune.registry import Registry
from paratune.storage.task import INCIDENTAL, Input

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
        "judge": "paratune.metrics.judge.judge:Judge",
    },
)


@dataclass(frozen=True)
class MetricOptions:
    tokenise: Tokeniser | None = None  # BLEU's tokeniser. By default it follows the language.
    lowercase: bool = False
    language: str | None = None
    glossary: GlossaryFile | None = None  # A judge is told its terms.
    source_language: str | None = None  # A judge is told it.
    encoding: str = field(default="utf-8", metadata=INCIDENTAL)  # The texts' keys have it.

    def build(self, name: str, runtime: Runtime | None = None) -> Metric:
        row, language = metric_class(name), self.language
        file = self.glossary if row.reads_glossary else None
        glossary = file.open(target=language, source=self.source_language) if file else None
        words, texts = (
            (self.tokenise, self.lowercase, language),
            (self.source_language, self.encoding),
        )
        return row(MetricSettings(name, *words, runtime or Runtime(), glossary, *texts))

    def build_all(self, names: Iterable[str], runtime: Runtime) -> list[Metric]:
        """Builds each metric once. Without a glossary of its own, a judge gets that of terms:."""
        distinct = list(dict.fromkeys(names))
        if self.glossary and not any(metric_class(name).reads_glossary for name in distinct):
            raise InputError(
                "Only judge:NAME reads --glossary here. To score the terms, write "
                f"--metric terms:{self.glossary.path} instead."
            )
        files = (each for each in metric_inputs(distinct) if isinstance(each, GlossaryFile))
        beside = (replace(file, reading=Reading(self.encoding)) for file in files)
        options = replace(self, glossary=self.glossary or next(beside, None))
        return [options.build(name, runtime) for name in distinct]


def metric_class(name: str) -> type[Metric]:
    """Checks how the name is spelt, and opens no model."""
    row, _, model = name.partition(":")
    found = METRICS.load(row)
    if found.takes_model and not model:
        raise InputError(f"The metric {row} is incomplete. Write {_spelling(row)}.")
    if name != row and not found.takes_model:
        raise InputError(f"The metric {row} takes no model. Write just {row}.")
    return found


def metric_inputs(names: Iterable[str]) -> list[Input]:
    """Returns the models behind these metrics, for a task's `implied_inputs`."""
    return [item for name in names for item in metric_class(name).inputs(name.partition(":")[2])]


def metric_spellings() -> str:
    return ", ".join(map(_spelling, METRICS))


def _spelling(row: str) -> str:
    found = METRICS.load(row)
    return f"{row}:{found.argument_name}" if found.takes_model else row


def require_texts(metric: Metric, has_source: bool, has_reference: bool) -> None:
    """A metric that can do without a reference compares with the source instead."""
    if not has_source and (metric.needs_source or not (has_reference or metric.needs_reference)):
        raise InputError(f"The metric {metric.name} needs the source text. Add --src.")
    if metric.needs_reference and not has_reference:
        raise InputError(f"The metric {metric.name} needs a reference, and there is none here.")
