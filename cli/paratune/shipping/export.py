"""`rerank export` writes all that a reranker's picks depend on into one folder.

The weights' manifest has the steps that made the dev list, and the system repeats them.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import ClassVar

from paratune.corpus.folders import WEIGHTS, open_kind, record_languages
from paratune.corpus.lines import write_lines
from paratune.corpus.memory.units import STORED_MEMORY
from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.reranking.provenance import all_steps, kept_engines
from paratune.reranking.reranker import Reranker, Weights
from paratune.shipping.assets import Carried, are_as_tuned, pack
from paratune.shipping.kind import CARD, REFUSAL, SYSTEM
from paratune.shipping.privacy import without_paths
from paratune.storage.destination import Destination
from paratune.storage.locate import locate
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Input, Task
from paratune.storage.workspace import Step, Workspace

logger = logging.getLogger(__name__)
_REMEDY = "A system needs the folder of `decode --nbest`, or a pool of `decode`'s folders."


class _NoDecoder(InputError):
    """No model wrote the candidates, so nothing that the user could fetch or move would help."""


@dataclass(frozen=True)
class TunedWeights(Input):
    """The output folder of `rerank tune`."""

    path: str
    look_in: tuple[str, ...] = ()  # Models that have moved may be in these folders.

    def fingerprint(self) -> str:
        """Other options of `decode` can give the same weights, but not the same key."""
        return f"{Weights(self.path).fingerprint()} key:{self.result().manifest.key}"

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


@dataclass(frozen=True)
class ExportTask(Task):
    command: ClassVar[str] = "rerank export"
    kind: ClassVar[str] = "system"
    revision: ClassVar[int] = 3

    weights: TunedWeights
    trial: bool = True  # Translate a sample, to check the picks and to measure the cost.
    if_possible: bool = False  # Weights without a decoder give a folder that says so.
    runtime: Runtime = field(default_factory=Runtime)  # For the trial.
    carried: Carried = field(default_factory=Carried)

    def main_files(self) -> list[str]:
        return [SYSTEM, WEIGHTS, CARD]


def export(task: ExportTask, out: Out) -> Result:
    """Writes the tuned system to `out`, without any of its maker's paths."""
    # These need pydantic, which is too slow to import for every `rerank` command.
    from paratune.shipping.bundle import Packer, describe
    from paratune.shipping.card import model_card, try_out

    def work(workspace: Workspace) -> None:
        workspace.shareable, files = True, workspace.files
        result = task.weights.result()
        destination = locate(out.path if isinstance(out, Destination) else out)
        packer = Packer(result, task.weights.look_in, destination)
        reranker = Reranker.load(result.file(WEIGHTS))
        try:
            steps = all_steps(result, task.weights.look_in)[:-1]
            decoded = _decodings(steps, reranker)
            description = describe(steps, reranker, packer)
            assets = task.carried.assets(decoded, steps)
        except InputError as error:
            reason = f"{task.weights.path} cannot be exported. {error}"
            if not (task.if_possible and isinstance(error, _NoDecoder)):
                raise InputError(reason) from error
            logger.warning("%s", reason)
            write_lines(files / REFUSAL, [f"The weights could not be exported. {error}"])
            return
        paths = _paths([*decoded, *steps, result.manifest.as_step()], steps[0].get("engines", {}))
        reranker = Reranker.from_report(without_paths(reranker.report, paths))
        reranker.save(files)
        description = description.model_copy(update=pack(assets, description.languages, files))
        (files / SYSTEM).write_text(description.model_dump_json(indent=2) + "\n", encoding="utf-8")
        workspace.counts.update(models=packer.copy(files), features=len(description.features))
        if description.languages:
            record_languages(workspace, description.languages)
        trial, lineage = None, result.manifest.lineage
        # An LLM's requests may cost money, and go only to a server that the user has named.
        if task.trial and "sources" in lineage and not description.llms():
            picks = lineage.get("picks") if are_as_tuned(assets, decoded) else None
            sample = lineage["sources"], picks
            trial = try_out(description, str(files), reranker, *sample, task.runtime)
        workspace.engines.update([trial.use] if trial else ())
        memories = sorted(str(path.relative_to(files)) for path in files.rglob(STORED_MEMORY))
        if memories:
            logger.warning(
                "The system holds the text of a translation memory, which anyone with the folder "
                "can read.%s",
                " --no-memory leaves it out." * description.has_memory,
            )
        card = model_card(description, reranker, decoded[0]["options"]["input"], trial, memories)
        (files / CARD).write_text(card, encoding="utf-8")

    return produce(task, out, work)


def _paths(steps: list[Step], engines: Collection[str]) -> list[str]:
    """Returns what the commands read, but for the names of engines, which may look like paths.

    A model on the hub has its name as its fingerprint.
    """
    inputs = (item for step in steps for item in step["inputs"].items())
    paths = (path for path, content in inputs if not content.startswith(path.partition("@")[0]))
    return [path for path in paths if not any(path in name for name in engines)]


def _decodings(steps: list[Step], reranker: Reranker) -> list[Step]:
    """Returns the `decode` commands that the system will repeat."""
    first = steps[0] if steps else None
    if first is None or "nbest" in first["options"]:
        raise _NoDecoder(
            "Their n-best list was read from a file, which does not say what model wrote it. "
            + _REMEDY
        )
    if first["command"] != "decode" and not first.get("engines"):
        raise _NoDecoder(
            f"Their candidates come from a `{first['command']}` that did not record its engines. "
            "Make the list again, and tune again."
        )
    found = kept_engines(first, reranker.left_out) or {"": first}
    if finished := [name for name, step in found.items() if step is None]:
        raise _NoDecoder(
            f"Their pool has finished translations, with no model to translate new text: "
            f"{', '.join(finished)}. {_REMEDY} Use `rerank apply` instead."
        )
    for name in reranker.used():
        if "table" in reranker.provenance.recipes.get(name, {}):
            raise _NoDecoder(
                f"The feature '{name}' was read from a table, so it cannot be computed for new "
                "text. Add such a score with `rerank features --quality` instead."
            )
    return list(filter(None, found.values()))
