"""`rerank export` writes all that a reranker's picks depend on into one folder."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from paratune.corpus.folders import WEIGHTS, open_kind, record_languages
from paratune.corpus.lines import write_lines
from paratune.engines.protocols import Runtime, Search, TranslatorSetup
from paratune.errors import InputError
from paratune.reranking.lineage import Lineage, list_read_by, sample_of
from paratune.reranking.picking import pick_by
from paratune.reranking.weights import Weights
from paratune.reranking.whereabouts import Whereabouts
from paratune.shipping.kind import CARD, REFUSAL, SYSTEM
from paratune.storage.locate import locate
from paratune.storage.output import Destination, Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Input, Task, digest
from paratune.storage.workspace import Workspace

if TYPE_CHECKING:
    from paratune.shipping.card import Trial
    from paratune.shipping.description import Description

logger = logging.getLogger(__name__)


class _Traced(NamedTuple):
    lineage: Lineage
    dev_list: Result | None  # It is None if the lists are gone.


@dataclass(frozen=True)
class TunedWeights(Input):
    """The output of `rerank tune`, together with the commands that made its n-best list."""

    path: str
    look_in: tuple[str, ...] = ()  # Lists and models that have moved may be in these folders.

    def fingerprint(self) -> str:
        """Other options of `decode` can give the same weights, so the lists' keys count too."""
        own, keys = Weights(self.path).fingerprint(), []
        with suppress(InputError):  # The export itself gives the reason.
            keys = [step.key for step in self.trace().lineage.steps]
        return f"{own} lists:{digest(keys)}"

    def result(self) -> Result:
        if locate(self.path).is_file():
            raise InputError(
                f"{self.path} is a file, which does not say how the candidates and features were "
                "made. Give the folder that `rerank tune` wrote."
            )
        result = open_kind(self.path, ("weights",), "weights")
        if WEIGHTS in result.edited_files():
            raise InputError(
                f"{result.location / WEIGHTS} has been edited, so its scores and verdict no longer "
                "hold. Tune again, with the features that you want."
            )
        return result

    def whereabouts(self) -> Whereabouts:
        return Whereabouts(locate(self.path), self.look_in)

    def trace(self) -> _Traced:
        """The lists come before the weights' own record, since a pipeline keeps them current."""
        result = self.result()
        try:
            if dev_list := list_read_by(result, self.whereabouts()):
                return _Traced(Lineage.trace(dev_list, self.whereabouts()), dev_list)
            return _Traced(Lineage([], []), None)
        except InputError:
            if not result.manifest.lineage:
                raise
            return _Traced(Lineage.from_record(result.manifest.lineage), None)


@dataclass(frozen=True)
class ExportTask(Task):
    command: ClassVar[str] = "rerank export"
    kind: ClassVar[str] = "system"

    weights: TunedWeights
    trial: bool = True  # Translate a sample, to check the picks and to measure the cost.
    if_possible: bool = False  # Weights without a decoder give a folder that says so.
    runtime: Runtime = field(default_factory=Runtime)  # For the trial.

    def main_files(self) -> list[str]:
        return [SYSTEM, WEIGHTS, CARD]


def export(task: ExportTask, out: Out) -> Result:
    from paratune.shipping.bundle import Packer
    from paratune.shipping.card import model_card
    from paratune.shipping.replay import Unshippable, describe

    def work(workspace: Workspace) -> None:
        destination = locate(out.path if isinstance(out, Destination) else out)
        packer, files = Packer(task.weights.whereabouts(), destination), workspace.files
        try:
            traced = task.weights.trace()
            description = describe(traced.lineage, packer)
        except InputError as error:
            reason = f"{task.weights.path} cannot be exported. {error}"
            if not (task.if_possible and isinstance(error, Unshippable)):
                raise InputError(reason) from error
            logger.warning("%s", reason)
            write_lines(files / REFUSAL, [reason])
            return
        weights = task.weights.result().read(WEIGHTS)
        (files / WEIGHTS).write_bytes(weights)
        (files / SYSTEM).write_text(description.model_dump_json(indent=2) + "\n", encoding="utf-8")
        workspace.counts.update(models=packer.copy(files), features=len(description.features))
        if description.languages:
            record_languages(workspace, description.languages)
        # An LLM's requests may cost money, and go only to a server that the user has named.
        is_tried = task.trial and not description.decoder.llm
        trial = _try_out(description, traced, task.runtime, workspace) if is_tried else None
        tuning: dict[str, Any] = json.loads(weights)
        card = model_card(description, tuning, traced.lineage.steps[0].options["input"], trial)
        (files / CARD).write_text(card, encoding="utf-8")

    return produce(task, out, work)


def _try_out(
    description: "Description", traced: _Traced, runtime: Runtime, workspace: Workspace
) -> "Trial":
    """Runs the copies in the new folder, which also shows that none of their files is lacking."""
    from paratune.shipping.card import Trial
    from paratune.shipping.timing import timed
    from paratune.shipping.translator import SystemTranslator, open_untuned

    weights, sources = Weights(str(workspace.files / WEIGHTS)).load(), traced.lineage.sources
    folder, setup = str(workspace.files), TranslatorSetup(runtime)
    system = SystemTranslator(description, folder, weights, setup)
    workspace.engines.add(system.use)
    reranked = timed(system, Search(), sources)
    plain = timed(*open_untuned(description, folder, setup), sources)
    if traced.dev_list is None:
        return Trial(reranked, plain, system.use, None)
    expected = pick_by(sample_of(traced.dev_list), weights)
    same = sum(c.text == text for c, text in zip(expected, reranked.translations, strict=True))
    if same < len(sources):
        logger.warning(
            "The system picks other translations than tuning did for %d of %d dev segments. The "
            "lists may come from another device, precision or version of paratune. If many "
            "differ, make them again, and tune again.",
            *(len(sources) - same, len(sources)),
        )
    return Trial(reranked, plain, system.use, same)
