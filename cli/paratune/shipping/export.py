"""`rerank export` writes all that a reranker's picks depend on into one folder.

It reads only the weights' own folder, whose manifest has the steps that made the dev list.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from paratune.corpus.folders import WEIGHTS, open_kind, record_languages, recorded_languages
from paratune.corpus.lines import write_lines
from paratune.engines.endpoint import Endpoint
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Search, TranslatorSetup
from paratune.errors import InputError
from paratune.reranking.features import CONSENSUS, LENGTH, Feature
from paratune.reranking.reranker import Reranker, Weights
from paratune.shipping.kind import CARD, REFUSAL, SYSTEM
from paratune.shipping.privacy import without_paths
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.output import Destination, Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Input, Task, digest
from paratune.storage.workspace import Lineage, Step, Workspace

if TYPE_CHECKING:  # These need pydantic, which is too slow to import for every `rerank` command.
    from paratune.shipping.bundle import Packer
    from paratune.shipping.card import Trial
    from paratune.shipping.description import Decoder, Description, SystemFeature

logger = logging.getLogger(__name__)
_REMEDY = "Only weights that were tuned on the folder of `decode --nbest` can be shipped."


class _NoDecoder(InputError):
    """No model wrote the candidates, so nothing that the user could fetch or move would help."""


@dataclass(frozen=True)
class TunedWeights(Input):
    """The output folder of `rerank tune`."""

    path: str
    look_in: tuple[str, ...] = ()  # Models that have moved may be in these folders.

    def fingerprint(self) -> str:
        """Other options of `decode` can give the same weights, so the steps' keys count too."""
        keys = [step["key"] for step in self.result().manifest.lineage.get("steps", ())]
        return f"{Weights(self.path).fingerprint()} lists:{digest(keys)}"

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
    revision: ClassVar[int] = 2

    weights: TunedWeights
    trial: bool = True  # Translate a sample, to check the picks and to measure the cost.
    if_possible: bool = False  # Weights without a decoder give a folder that says so.
    runtime: Runtime = field(default_factory=Runtime)  # For the trial.

    def main_files(self) -> list[str]:
        return [SYSTEM, WEIGHTS, CARD]


def export(task: ExportTask, out: Out) -> Result:
    """Writes the tuned system to `out`, without any of its maker's paths."""
    from paratune.shipping.bundle import Packer
    from paratune.shipping.card import model_card

    def work(workspace: Workspace) -> None:
        workspace.shareable, files = True, workspace.files
        result = task.weights.result()
        place = result.location
        run = (
            LocalPath(place.path.resolve().parent) if isinstance(place, LocalPath) else place.parent
        )
        destination = locate(out.path if isinstance(out, Destination) else out)
        packer = Packer([str(run), *task.weights.look_in], destination)
        report = without_paths(Reranker.load(result.file(WEIGHTS)).report, _paths(result))
        reranker = Reranker.from_report(report)
        try:
            steps = _steps(result)
            description = _describe(steps, reranker, packer)
        except InputError as error:
            reason = f"{task.weights.path} cannot be exported. {error}"
            if not (task.if_possible and isinstance(error, _NoDecoder)):
                raise InputError(reason) from error
            logger.warning("%s", reason)
            write_lines(files / REFUSAL, [f"The weights could not be exported. {error}"])
            return
        reranker.save(files)
        (files / SYSTEM).write_text(description.model_dump_json(indent=2) + "\n", encoding="utf-8")
        workspace.counts.update(models=packer.copy(files), features=len(description.features))
        if description.languages:
            record_languages(workspace, description.languages)
        trial = None
        # An LLM's requests may cost money, and go only to a server that the user has named.
        if task.trial and not description.decoder.llm:
            lineage = result.manifest.lineage
            trial = _try_out(description, reranker, lineage, task.runtime, workspace)
        card = model_card(description, reranker, steps[0]["options"]["input"], trial)
        (files / CARD).write_text(card, encoding="utf-8")

    return produce(task, out, work)


def _paths(weights: Result) -> list[str]:
    """Returns what the commands read. A model on the hub has its name as its fingerprint."""
    steps = [*weights.manifest.lineage.get("steps", ()), weights.manifest.as_step()]
    inputs = (item for step in steps for item in step["inputs"].items())
    return [path for path, content in inputs if not content.startswith(path.partition("@")[0])]


def _steps(weights: Result) -> list[Step]:
    """Returns the `decode` and each `rerank features` that made the dev list, in that order."""
    steps = weights.manifest.lineage.get("steps")
    first = steps[0] if steps else weights.manifest.as_step()
    if steps and first["command"] == "decode":
        return steps
    if (nbest := first["options"].get("nbest")) is None:
        raise _NoDecoder(
            f"Their candidates come from `{first['command']}`, which reads finished translations, "
            f"so there is no model to translate new text with. {_REMEDY} "
            "Use `rerank apply` instead."
        )
    if steps == [] or not first["inputs"][nbest].startswith("folder:"):
        raise _NoDecoder(
            "Their n-best list was read from a file, which does not say what model wrote it. "
            + _REMEDY
        )
    raise InputError(
        f"An earlier paratune ran `{first['command']}`, and did not record how {nbest} was made. "
        "Run that command and those after it again, with --force."
    )


def _describe(steps: list[Step], reranker: Reranker, packer: "Packer") -> "Description":
    """Returns a system that treats new text as the steps treated the dev set."""
    from paratune.shipping.description import Description

    decoder, features = _decoder(steps[0], packer), dict[str, "SystemFeature"]()
    for step in steps[1:]:
        for feature in _features_asked(step):
            # A later step leaves a list's feature as it is.
            if feature.name in reranker.used() and feature.name not in features:
                features[feature.name] = _feature(feature, step, packer)
    languages = recorded_languages(steps[-1]["details"])
    return Description(decoder=decoder, features=list(features.values()), languages=languages)


def _decoder(step: Step, packer: "Packer") -> "Decoder":
    from paratune.shipping.description import Decoder, Llm

    options, llm = step["options"], None
    if server := options["runtime"].get("endpoint"):
        # An endpoint hides the secrets in its request fields, which older lists recorded in full.
        hidden = Endpoint(server["url"], server["prompt"], server["request_fields"])
        llm = Llm(prompt=hidden.prompt, request_fields=str(hidden.request_fields))
    return Decoder(
        models=[
            packer.add(path, lambda path: [Model(path)], step, "a model to decode with")
            for path in options["models"]
        ],
        search=options["search"],
        llm=llm,
        languages=options.get("languages"),
        **_compute(step),
    )


def _features_asked(step: Step) -> Iterator[Feature]:
    for each in step["options"]["features"]:
        argument = each["model"] or each.get("argument", "")
        yield Feature(each["name"], each["role"], argument=argument)
    if step["options"].get("consensus"):
        yield CONSENSUS
    yield LENGTH


def _feature(feature: Feature, step: Step, packer: "Packer") -> "SystemFeature":
    from paratune.shipping.description import SystemFeature, kind_version

    def inputs_of(argument: str) -> list[Input]:
        return Feature(feature.name, feature.role, argument=argument).kind().inputs()

    role, recorded = f"a model for the feature '{feature.name}'", step["inputs"]
    of_models = [recorded[item.path] for item in inputs_of(feature.argument)]
    return SystemFeature(
        name=feature.name,
        kind=feature.role,
        argument=packer.add(feature.argument, inputs_of, step, role),
        languages=recorded_languages(step["details"]),
        target_language=step["details"].get("tgt_lang"),
        split=step["details"].get("split", True),
        version=kind_version(recorded.get(f"feature {feature.name}", ""), of_models),
        **_compute(step),
    )


def _compute(step: Step) -> dict[str, Any]:
    return {name: step["options"]["runtime"][name] for name in ("engine", "precision")}


def _try_out(
    description: "Description",
    reranker: Reranker,
    lineage: Lineage,
    runtime: Runtime,
    workspace: Workspace,
) -> "Trial":
    """Runs the copies in the new folder, which also shows that none of their files is lacking."""
    from paratune.shipping.card import Trial
    from paratune.shipping.translator import SystemTranslator, open_untuned, timed

    folder, setup, sources = str(workspace.files), TranslatorSetup(runtime), lineage["sources"]
    system, tuned = (
        SystemTranslator(description, folder, reranker, setup),
        description.decoder.search,
    )
    workspace.engines.add(system.use)
    reranked = timed(system, Search(protect=tuned.protect or bool(tuned.protect_patterns)), sources)
    plain = timed(*open_untuned(description, folder, setup), sources)
    if "picks" not in lineage:
        return Trial(reranked, plain, system.use, None)
    same = sum(map(str.__eq__, lineage["picks"], reranked.translations))
    problem = (
        f"The system picks other translations than tuning did for {len(sources) - same} of "
        f"{len(sources)} dev segments. The lists may come from another device, precision or "
        "version of paratune."
    )
    if same < len(sources) / 2:  # Rounding explains a few, but not most.
        raise InputError(f"{problem} Make them again, and tune again.")
    if same < len(sources):
        logger.warning("%s", problem)
    return Trial(reranked, plain, system.use, same)
