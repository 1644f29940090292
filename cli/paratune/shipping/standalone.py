"""`distil export` writes one model as a folder for plain CTranslate2."""

from dataclasses import dataclass
from typing import ClassVar

from paratune.corpus.folders import record_languages
from paratune.engines.kinds.network import NetworkKind
from paratune.engines.models import Model
from paratune.errors import InputError
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace
from paratune.text.languages import Languages


@dataclass(frozen=True)
class StandaloneTask(Task):
    command: ClassVar[str] = "distil export"
    kind: ClassVar[str] = "ctranslate2"

    model: Model
    languages: Languages | None = None  # For a model that does not record its own.

    def main_files(self) -> list[str]:
        return ["model.bin", "config.json"]


def export_standalone(task: StandaloneTask, out: Out) -> Result:
    from paratune.engines.ct2.standalone import write_standalone

    def work(workspace: Workspace) -> None:
        kind = task.model.kind()
        if not isinstance(kind, NetworkKind):
            raise InputError(
                f"{task.model} is not a single neural network, so CTranslate2 cannot run it. The "
                "pipeline `distil` makes one from a tuned system."
            )
        task.model.require_direction(task.languages, "the model to export")
        kind.require_engine("ctranslate2")
        languages = task.languages or kind.languages()
        codec = kind.codec(languages)
        write_standalone(kind.ctranslate2_folder(codec), codec, workspace.files)
        if languages:
            record_languages(workspace, languages)

    return produce(task, out, work)
