"""`rerank apply` picks each segment's best candidate under tuned weights."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.nbest.files import NBest
from paratune.corpus.segments import Segment
from paratune.engines.flaws import FLAWS, FlawTally
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.reranking.picking import Picks, counted_picks, untuned_weights, write_picks
from paratune.reranking.provenance import Provenance, identities_agree
from paratune.reranking.weights import LoadedWeights, Weights
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ApplyTask(Task):
    command: ClassVar[str] = "rerank apply"
    kind: ClassVar[str] = "translations"
    revision: ClassVar[int] = 2

    nbest: NBest
    weights: Weights | None = None  # Without them, the consensus or else the first one is picked.
    best_system: bool = False  # Do not rerank, but take the system that did best in tuning.
    allow_flawed: bool = False  # Pick by the weights alone, even a candidate that is flawed.

    def __post_init__(self) -> None:
        if self.best_system and not self.weights:
            raise InputError("--best-system needs --weights, which say which system did best.")


class _Reranked(NamedTuple):
    entries: list[Entry]
    picks: Picks
    loaded: LoadedWeights
    seen: int = 0  # How many of the segments the weights were tuned on.


def apply_weights(task: ApplyTask, out: Out) -> Result:
    def work(workspace: Workspace) -> None:
        entries, picks, loaded, seen = reranked = _rerank(task)
        details, chosen = task.nbest.details(), picks.candidates
        write_picks(workspace, entries, chosen, details, loaded.weights, loaded.tuned_for)
        workspace.counts["segments"] = len(chosen)
        workspace.counts.update(_report_flaws(task, reranked, workspace.files / FLAWS))
        if seen:
            workspace.details["tuned_on"] = seen

    return produce(task, out, work)


def rerank(task: ApplyTask) -> list[Segment]:
    entries, picks, *_ = reranked = _rerank(task)
    _report_flaws(task, reranked)
    return [Segment(c.text, e.origin) for e, c in zip(entries, picks.candidates, strict=True)]


def _checks(task: ApplyTask, fallback: OutputChecks | None) -> OutputChecks:
    """The list's own languages come before those that the weights were tuned for."""
    own = OutputChecks.recorded_in(task.nbest.details())
    return fallback if fallback and own == OutputChecks() else own


def _report_flaws(
    task: ApplyTask, reranked: _Reranked, listing: Path | None = None
) -> dict[str, int]:
    entries, picks, loaded, _ = reranked
    checks, tally = _checks(task, loaded.checks), FlawTally("The decoder", listing)
    for line, (entry, chosen) in enumerate(zip(entries, picks.candidates, strict=True), 1):
        tally.add(line, checks.flaws(entry.source, chosen))
    if not picks.avoided:
        return tally.report()
    logger.info(
        "In %d of %d segments, a flawed candidate scored best and was passed over "
        "(--allow-flawed keeps it).",
        *(picks.avoided, len(entries)),
    )
    return tally.report() | {"flawed_avoided": picks.avoided}


def _rerank(task: ApplyTask) -> _Reranked:
    entries, provenance = list(task.nbest.entries()), Provenance.from_details(task.nbest.details())
    if task.weights is None:
        loaded = LoadedWeights(untuned_weights(entries, provenance), {}, checks=OutputChecks())
        logger.info("With no --weights, picking by %s", next(iter(loaded.weights), "the order"))
    else:
        loaded = task.weights.load()
    avoids = loaded.checks and not task.allow_flawed
    loaded = loaded._replace(checks=_checks(task, loaded.checks) if avoids else None)
    if task.weights is None:
        return _Reranked(entries, counted_picks(entries, loaded), loaded)
    if task.best_system:
        picks = Picks(_written_by(loaded.best_system, entries))
        return _Reranked(entries, picks, LoadedWeights({}, {}))
    for name, identity in provenance.identities.items():
        if not identities_agree(loaded.models.get(name, identity), identity):
            raise InputError(
                f"The feature '{name}' of {task.nbest} comes from another model, or is for other "
                f"languages, than the one that {task.weights.path} was tuned with. Use the same, "
                "or tune again."
            )
    picks = counted_picks(entries, loaded)
    present = {name for e in entries for c in e.candidates for name in c.features.keys() - e.sparse}
    if unused := sorted(present - loaded.weights.keys()):
        logger.warning("These features have no weight and are ignored: %s", ", ".join(unused))
    return _Reranked(entries, picks, loaded, loaded.count_seen(entries))


def _written_by(system: str | None, entries: list[Entry]) -> list[Candidate]:
    if system is None:
        raise InputError("These weights name no best system. Tune them on a pool, with a verdict.")
    found = [next((c for c in entry.candidates if c.system == system), None) for entry in entries]
    if not any(found):
        raise InputError(f"The best system in tuning was {system}, and this list lacks it.")
    logger.info("The best system in tuning was %s", system)
    return [candidate or Candidate("", system=system) for candidate in found]
