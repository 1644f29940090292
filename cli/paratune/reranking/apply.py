"""`rerank apply`: each segment's best candidate under tuned weights."""

import logging
from dataclasses import dataclass
from typing import ClassVar

from paratune.corpus.folders import TRANSLATIONS, write_origins
from paratune.corpus.lines import write_lines
from paratune.corpus.nbest import NBest
from paratune.corpus.segments import Segment
from paratune.errors import InputError
from paratune.reranking.weights import Weights
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ApplyTask(Task):
    command: ClassVar[str] = "rerank apply"
    kind: ClassVar[str] = "translations"

    nbest: NBest
    weights: Weights


def apply_weights(task: ApplyTask, out: Out) -> Result:
    def work(workspace: Workspace) -> None:
        chosen, seen = _rerank(task)
        if seen:
            workspace.details["tuned_on"] = seen
        write_lines(workspace.files / TRANSLATIONS, (segment.text for segment in chosen))
        write_origins(workspace.files, (segment.origin for segment in chosen))
        workspace.counts["segments"] = len(chosen)
        details = task.nbest.details()
        workspace.details.update({k: details[k] for k in ("src_lang", "tgt_lang") if k in details})

    return produce(task, out, work)


def rerank(task: ApplyTask) -> list[Segment]:
    return _rerank(task)[0]


def _rerank(task: ApplyTask) -> tuple[list[Segment], int]:
    """Also the number of segments that the weights were tuned on, unless chance explains it."""
    from paratune.reranking.matrix import FeatureMatrix

    (weights, models, marks), entries = task.weights.load(), list(task.nbest.entries())
    if not entries:
        return [], 0
    matrix = FeatureMatrix.of(entries)
    if missing := sorted(weights.keys() - set(matrix.names)):
        raise InputError(
            f"{task.weights.path} has weights for {', '.join(missing)}, which {task.nbest} lacks "
            f"(it has: {', '.join(matrix.names)}). Add them with `rerank features`."
        )
    for name, identity in task.nbest.details().get("features", {}).items():
        if models.get(name, identity) != identity:
            raise InputError(
                f"The feature '{name}' of {task.nbest} comes from another model than the one "
                f"that {task.weights.path} was tuned with. Use the same model, or tune again."
            )
    if unused := sorted(set(matrix.names) - weights.keys()):
        logger.warning("These features have no weight and are ignored: %s", ", ".join(unused))
    seen = sum(entry.mark() in marks for entry in entries)
    if seen := seen * (seen > len(entries) / 20):
        logger.warning("The weights were tuned on %d of these segments. Test on others.", seen)
    ranks = matrix.choose(weights) - matrix.offsets[:-1]
    chosen = zip(entries, ranks, strict=True)
    return [Segment(entry.candidates[rank].text, entry.origin) for entry, rank in chosen], seen
