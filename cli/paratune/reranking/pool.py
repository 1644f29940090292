"""`rerank pool` makes a list of candidates from the outputs of any systems."""

import copy
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import ClassVar

from paratune.corpus.arguments import Lines, SystemNumbers, as_lines, as_outputs, as_tables
from paratune.corpus.folders import record_languages, recorded_languages
from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.glossary.terms import Glossary
from paratune.corpus.lines import Reading
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.nbest.files import write_nbest
from paratune.corpus.references import System, unbundled, without_skipped
from paratune.corpus.segments import WHOLE_SET, Segment, select_subset
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.evaluation.alignment import require_aligned
from paratune.evaluation.compared import Compared
from paratune.evaluation.ratings.segment_scores import SegmentScores
from paratune.limits import CANDIDATES
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.features import (
    CONSENSUS,
    indicator_of,
    require_distinct_features,
    require_feature_name,
    with_features,
)
from paratune.reranking.provenance import Provenance, glossary_paths, recorded_glossary
from paratune.reranking.voting import by_consensus
from paratune.storage.locate import locate
from paratune.storage.output import Out, produce
from paratune.storage.result import Result, open_result
from paratune.storage.task import Input, Task, digest
from paratune.storage.workspace import Step, Workspace
from paratune.text.languages import Languages

logger = logging.getLogger(__name__)
SystemScores = Mapping[str, Sequence[float | None]]  # Each system's score for each segment.
# A program gives systems' outputs by name, or the n-best lists of `load_model(...).candidates`.
Candidates = Mapping[str, Lines] | Sequence[Entry]


@dataclass(frozen=True)
class SystemFolder(Input):
    """A folder with one file for each system, as WMT publishes its submissions."""

    path: str
    reading: Reading = field(default_factory=Reading)

    def fingerprint(self) -> str:
        return digest([(system.name, system.text.fingerprint()) for system in self.systems()])

    def systems(self) -> list[System]:
        """Names each system after its file, without the suffix if all the files share it."""
        folder = locate(self.path)
        names = [n for n in folder.names() if not n.startswith(".") and (folder / n).is_file()]
        if not names:
            raise InputError(f"{folder} is no folder with files in it. Check the path.")
        same_suffix = len({PurePosixPath(name).suffix for name in names}) == 1
        return [
            System(
                PurePosixPath(name).stem if same_suffix else name,
                Text(str(folder / name), self.reading, is_output=True),
            )
            for name in names
        ]


@dataclass(frozen=True)
class PoolTask(Task):
    command: ClassVar[str] = "rerank pool"
    kind: ClassVar[str] = "nbest"
    revision: ClassVar[int] = 4

    systems: tuple[System, ...]
    source: Text
    subset: str = WHOLE_SET
    consensus: bool = False  # Add it as a feature, and order the candidates by it.
    also_moses: bool = False
    languages: Languages | None = None
    scores: tuple[tuple[str, SegmentScores], ...] = ()  # Each table becomes a named feature.
    by_system: bool = False  # Add a feature for each system that marks its candidates.
    documents: Text | None = None  # It names the document of each segment.
    folder: SystemFolder | None = None  # Each of its files is one more system.
    skip: tuple[str, ...] = ()  # Systems whose names match one of these patterns are left out.
    rated_in: SegmentScores | None = None  # Systems that it does not rate are left out.
    glossary: GlossaryFile | None = None  # The default is the one that `decode` was given.

    def __post_init__(self) -> None:
        if not (self.systems or self.folder):
            raise InputError("Name the systems to pool, or give their --folder.")
        for name, _ in self.scores:
            require_feature_name(name)
        require_distinct_features(
            [*(n for n, _ in self.scores), *[CONSENSUS.name] * self.consensus]
        )

    def implied_inputs(self) -> list[Input]:
        return [_Engines(self.systems)]


@dataclass(frozen=True)
class _Engines(Input):
    """Another prompt can give the same dev text, and still translate new text otherwise."""

    systems: tuple[System, ...]
    path: str = "the engines' steps"  # The manifest lists the fingerprint under this label.

    def fingerprint(self) -> str:
        return digest([step and step["key"] for step in self.steps().values()])

    def paths(self) -> list[str]:
        return [path for system in self.systems for path in system.text.paths()]

    def steps(self) -> dict[str, Step | None]:
        """Returns the `decode` that wrote each system's output, if one did."""
        found: dict[str, Step | None] = {}
        for system in self.systems:
            place = locate(system.text.paths()[0])
            manifest = None if place.is_file() else open_result(place).manifest
            is_decoded = manifest and manifest.command == "decode"
            found[system.name] = manifest.as_step() if manifest and is_decoded else None
        return found


def pool(task: PoolTask, out: Out) -> Result:
    """Writes the pool to `out`, as an n-best list."""

    def work(workspace: Workspace) -> None:
        language = task.languages.target if task.languages else None
        texts = Compared.read(_systems(task, language), [], task.source, language, task.documents)
        outputs = _only_rated(texts.outputs, task.rated_in) if task.rated_in else texts.outputs
        sources = list(map(Segment, texts.sources or (), texts.origins))
        _require_aligned(sources, outputs)
        steps = _Engines(task.systems).steps()
        engines = {name: steps.get(name) for name in outputs}
        decoded = list(filter(None, engines.values()))
        languages = task.languages or _shared_languages(decoded)
        glossary = task.glossary or recorded_glossary(list(filter(glossary_paths, decoded)))
        entries = pool_outputs(
            sources,
            outputs,
            consensus=task.consensus,
            scores={name: t.for_systems(outputs, every_line=True) for name, t in task.scores},
            by_system=task.by_system,
            subset=task.subset,
            glossary=glossary.open(languages, texts.language) if glossary else None,
        )
        write_nbest(workspace, entries, task.also_moses)
        workspace.counts["systems"] = len(outputs)
        workspace.lineage = {"folder": str(Path.cwd()), "engines": engines}
        if len(entries) < len(sources):
            workspace.details["subset"] = task.subset
        workspace.details.update(_provenance(task).details())
        if languages:
            record_languages(workspace, languages)
        elif texts.language:
            workspace.details["tgt_lang"] = texts.language

    return produce(task, out, work)


def pool_outputs(
    sources: Sequence[Segment],
    outputs: Mapping[str, Sequence[str]],
    *,
    consensus: bool = False,
    scores: Mapping[str, SystemScores] | None = None,
    by_system: bool = False,
    subset: str = WHOLE_SET,
    glossary: Glossary | None = None,
) -> list[Entry]:
    """Makes an entry for each source. Equal outputs all stay, as each is a vote in a consensus.

    Args:
        sources: The test set's segments.
        outputs: Each system's translation of each segment.
        consensus: Adds the consensus by chrF as a feature, and orders the candidates by it.
        scores: Further features by name, each with a score for every system and segment.
        by_system: Adds an indicator feature for each system.
        subset: Keeps only the segments of one original language, as in orig-en.
        glossary: Counts each candidate's wrong terms, which rerankers avoid.
    """
    if not 0 < len(outputs) <= CANDIDATES:
        raise InputError(f"A pool holds 1 to {CANDIDATES:,} systems, not {len(outputs):,}.")
    require_lengths(outputs, len(sources), "lines")
    for name, table in (scores or {}).items():
        require_lengths(table, len(sources), f"scores in '{name}'")
    entries = []
    for number in select_subset([segment.origin for segment in sources], subset):
        offered = [Candidate(lines[number], system=name) for name, lines in outputs.items()]
        # An empty line is a failure to translate, which a language model would score highest.
        written = [candidate for candidate in offered if candidate.text.strip()] or offered[:1]
        for candidate in written:
            candidate.features = _scores_of(str(candidate.system), number, scores or {})
            if by_system:
                candidate.features |= {indicator_of(n): int(n == candidate.system) for n in outputs}
        entries.append(Entry(sources[number].text, written, sources[number].origin))
    if glossary:
        glossary.mark(entries)
    if consensus:
        with_features(entries, [CONSENSUS], FeatureContext())
        for entry in entries:
            entry.candidates.sort(key=by_consensus)
    return entries


def as_entries(
    candidates: Candidates,
    sources: Lines | None,
    scores: Mapping[str, SystemNumbers] | None = None,
    by_system: bool = False,
) -> list[Entry]:
    """Pools the outputs that a program gives, or copies its lists, which will get features."""
    if isinstance(candidates, Sequence) and all(isinstance(c, Entry) for c in candidates):
        if scores or by_system or sources is not None:
            raise InputError("sources, scores and by_system apply to systems' outputs only.")
        return copy.deepcopy(list(candidates))
    outputs = as_outputs(candidates)  # type: ignore[arg-type]
    blank = [""] * len(next(iter(outputs.values()), ()))
    segments = list(map(Segment, blank if sources is None else as_lines(sources, "the sources")))
    entries = pool_outputs(
        segments, outputs, consensus=True, scores=as_tables(scores), by_system=by_system
    )
    _require_aligned(segments, outputs)
    return entries if sources is not None else [replace(e, source=None) for e in entries]


def _require_aligned(sources: Sequence[Segment], outputs: Mapping[str, Sequence[str]]) -> None:
    texts = [segment.text for segment in sources]
    require_aligned(outputs, sources=texts if any(texts) else None)


def require_lengths(by_system: Mapping[str, Sequence[object]], size: int, noun: str) -> None:
    for system, values in by_system.items():
        if len(values) != size:
            raise InputError(
                f"{system} has {len(values):,} {noun}, but there are {size:,} segments."
            )


def _systems(task: PoolTask, language: str | None) -> list[System]:
    given = [*task.systems, *(task.folder.systems() if task.folder else ())]
    return without_skipped(unbundled([system.for_target(language) for system in given]), task.skip)


def _shared_languages(steps: Sequence[Step]) -> Languages | None:
    """Returns the direction of the engines, if those that record one agree."""
    known = list(filter(None, (recorded_languages(step["details"]) for step in steps)))
    return known[0] if known and all(map(known[0].matches, known)) else None


def _only_rated(outputs: dict[str, list[str]], table: SegmentScores) -> dict[str, list[str]]:
    """Leaves out each system that has under half as many ratings as the most rated one."""
    ratings = table.for_systems(outputs, every_system=False)
    counts = {name: len(values) - values.count(None) for name, values in ratings.items()}
    if unrated := [name for name, count in counts.items() if count < max(counts.values()) / 2]:
        logger.info("Leaving out %s, with few or no ratings in %s", ", ".join(unrated), table)
    return {name: lines for name, lines in outputs.items() if name not in unrated}


def _scores_of(system: str, number: int, scores: Mapping[str, SystemScores]) -> dict[str, float]:
    found = {}
    for name, table in scores.items():
        value = table[system][number] if system in table else None
        if value is None or not math.isfinite(value):
            raise InputError(
                f"The table '{name}' has no score for line {number + 1:,} of {system}, and a "
                "feature needs one for every candidate. Complete the table, or leave that system "
                "out. To learn from ratings with gaps, give them to `rerank tune --ratings`."
            )
        found[name] = value
    return found


def _provenance(task: PoolTask) -> Provenance:
    provenance = Provenance()
    for name, table in task.scores:
        # It has no identity, since the next test set comes with another table.
        provenance.recipes[name] = {"kind": "scores", "metric": name, "table": table.fingerprint()}
    if task.consensus:
        CONSENSUS.record(provenance, FeatureContext())
    return provenance
