"""`rerank pool`: a candidate list from the outputs of any systems."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from paratune.corpus.candidates import Candidate, Entry
from paratune.corpus.folders import record_languages
from paratune.corpus.languages import Languages
from paratune.corpus.nbest import write_nbest
from paratune.corpus.references import System, unbundled
from paratune.corpus.segments import WHOLE_SET, select_subset
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.reranking.consensus import CONSENSUS, consensus_values
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace


@dataclass(frozen=True)
class PoolTask(Task):
    command: ClassVar[str] = "rerank pool"
    kind: ClassVar[str] = "nbest"

    systems: tuple[System, ...]
    source: Text
    subset: str = WHOLE_SET
    consensus: bool = False  # add it as a feature, and order the candidates by it
    also_moses: bool = False
    languages: Languages | None = None


def pool(task: PoolTask, out: Out) -> Result:
    def work(workspace: Workspace) -> None:
        entries = list(_entries(task))
        if task.consensus:
            values = iter(consensus_values(entries))
            for entry in entries:
                for candidate in entry.candidates:
                    candidate.features[CONSENSUS] = next(values)
                entry.candidates.sort(key=lambda c: (-c.features[CONSENSUS], c.text))
        write_nbest(workspace, entries, task.also_moses)
        workspace.counts["systems"] = len(unbundled(task.systems))
        if task.languages:
            record_languages(workspace, task.languages)

    return produce(task, out, work)


def _entries(task: PoolTask) -> Iterator[Entry]:
    """Equal outputs are all kept, since each is a vote in the consensus."""
    sources = list(task.source.segments("source"))
    if not sources:
        raise InputError(f"{task.source} is empty, so there is nothing to pool.")
    origins = [segment.origin for segment in sources]
    outputs = {
        system.name: system.align(origins, task.source) for system in unbundled(task.systems)
    }
    for number in select_subset(origins, task.subset):
        offered = [Candidate(lines[number], system=name) for name, lines in outputs.items()]
        # An empty line is a failure to translate, which a language model would score highest.
        written = [candidate for candidate in offered if candidate.text.strip()]
        yield Entry(sources[number].text, written or offered[:1], origins[number])
