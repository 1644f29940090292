"""`rerank tune`: the feature weights that score best against the chosen references."""

import json
import logging
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from paratune.corpus.nbest import NBest
from paratune.corpus.references import Reference
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.evaluation.metric import MetricOptions
from paratune.reranking.weights import WEIGHTS
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

logger = logging.getLogger(__name__)
TuningMetric = Literal["bleu", "chrf"]


@dataclass(frozen=True)
class TuneTask(Task):
    command: ClassVar[str] = "rerank tune"
    kind: ClassVar[str] = "weights"

    nbest: NBest
    references: tuple[Reference, ...]  # with several names, the mean of their scores is tuned
    source: Text | None = None
    metric: TuningMetric = "bleu"
    metric_options: MetricOptions = field(default_factory=MetricOptions)
    restarts: int = 20
    seed: int = 1


def tune(task: TuneTask, out: Out) -> Result:
    def work(workspace: Workspace) -> None:
        found = _tune(task)
        content = json.dumps(found, indent=2, ensure_ascii=False)
        (workspace.files / WEIGHTS).write_text(content + "\n", encoding="utf-8")
        workspace.counts.update(segments=found["segments"], features=len(found["weights"]))
        logger.info("Dev %s: %.2f -> %.2f", task.metric, *found["dev_score"].values())

    return produce(task, out, work)


def _tune(task: TuneTask) -> dict[str, Any]:
    from paratune.reranking.matrix import FeatureMatrix
    from paratune.reranking.mert import Mert
    from paratune.reranking.objective import Objective

    entries, details = list(task.nbest.entries(task.source)), task.nbest.details()
    if not entries:
        raise InputError(f"{task.nbest} is empty, so there is nothing to tune on.")
    language = task.metric_options.language or details.get("tgt_lang")
    metric = replace(task.metric_options, language=language).build(task.metric)
    origins = [entry.origin for entry in entries]
    references = [reference.align(origins, task.nbest) for reference in task.references]
    objective = Objective(entries, references, metric)
    matrix = FeatureMatrix.of(objective.entries)
    if not matrix.names:
        raise InputError(f"{task.nbest} has no features. Add some with `rerank features`.")
    mert = Mert(matrix, objective.statistics, objective.score)
    weights = mert.tune(task.restarts, task.seed)
    return {
        "weights": weights,
        "metric": task.metric,
        "references": [
            {"name": r.name, "subset": r.subset, "signature": metric.signature(len(r.streams))}
            for r in references
        ],
        "segments": len(objective.entries),
        "dev_score": {"before": mert.evaluate({}), "after": mert.evaluate(weights)},
        "models": details.get("features", {}),
    }
