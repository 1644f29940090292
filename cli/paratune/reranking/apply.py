"""`rerank apply` picks each segment's best candidate under tuned weights."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from paratune.corpus.folders import TRANSLATIONS, write_origins
from paratune.corpus.lines import write_lines
from paratune.corpus.nbest.candidates import PICKED_SYSTEMS, Candidate, Entry
from paratune.corpus.nbest.files import NBest
from paratune.engines.flaws import FLAWS, FlawTally
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.metrics.table import metric_class
from paratune.reranking.features import CONSENSUS, is_indicator
from paratune.reranking.provenance import Provenance, identities_agree
from paratune.reranking.reranker import Reranker, Weights
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Details, Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ApplyTask(Task):
    command: ClassVar[str] = "rerank apply"
    kind: ClassVar[str] = "translations"
    revision: ClassVar[int] = 4

    nbest: NBest
    weights: Weights | None = None  # Without them, the consensus or else the first one is picked.
    best_system: bool = False  # Do not rerank, but take the system that did best in tuning.
    allow_flawed: bool = False  # Pick by the weights alone, even a candidate that is flawed.

    def __post_init__(self) -> None:
        if self.best_system and not self.weights:
            raise InputError("--best-system needs --weights, which say which system did best.")


def apply_weights(task: ApplyTask, out: Out) -> Result:
    """Writes the picks to the output folder `out`."""

    def work(workspace: Workspace) -> None:
        entries = list(task.nbest.entries())
        reranker = _reranker(task, entries)
        picks, flaws = _pick(task, reranker, entries, workspace.files / FLAWS)
        write_picks(workspace, entries, picks, task.nbest.details(), reranker)
        if seen := reranker.count_seen(entries):
            workspace.details["tuned_on"] = seen
        workspace.counts.update(segments=len(entries), **flaws)

    return produce(task, out, work)


def rerank(task: ApplyTask) -> list[str]:
    """Returns the picks, and writes no folder."""
    entries = list(task.nbest.entries())
    reranker = _reranker(task, entries)
    reranker.count_seen(entries)
    return [candidate.text for candidate in _pick(task, reranker, entries)[0]]


def write_picks(
    workspace: Workspace,
    entries: Sequence[Entry],
    picks: Sequence[Candidate],
    list_details: Details,
    reranker: Reranker,
) -> None:
    """Also records what chose the picks, so that `score` can warn if the same metric judges."""
    write_lines(workspace.files / TRANSLATIONS, (candidate.text for candidate in picks))
    write_origins(workspace.files, (entry.origin for entry in entries))
    if any(candidate.system for candidate in picks):
        write_lines(workspace.files / PICKED_SYSTEMS, (c.system or "" for c in picks))
    if source := list_details.get("src_lang"):
        workspace.details["src_lang"] = source
    if target := list_details.get("tgt_lang"):
        workspace.details["tgt_lang"] = target
    workspace.details.update(reranker.details(Provenance.from_details(list_details)))


def _reranker(task: ApplyTask, entries: Sequence[Entry]) -> Reranker:
    provenance = Provenance.from_details(task.nbest.details())
    if task.weights is None:
        reranker = Reranker(_untuned_weights(entries, provenance), OutputChecks())
        logger.info("With no --weights, picking by %s", next(iter(reranker.weights), "the order"))
    elif task.best_system:
        return Reranker({}, best_system=task.weights.load().best_system)
    else:
        reranker = task.weights.load()
        _check_features(task, reranker, provenance, entries)
    avoids = reranker.checks and not task.allow_flawed
    return replace(reranker, checks=_checks(task, reranker) if avoids else None)


def _pick(
    task: ApplyTask, reranker: Reranker, entries: Sequence[Entry], listing: Path | None = None
) -> tuple[list[Candidate], dict[str, int]]:
    """Also reports and counts the picks' flaws, and writes them to `listing`."""
    if task.best_system:
        picks, avoided = _of_best_system(reranker, entries), 0
    else:
        picks, avoided = reranker.choose(entries)
    checks, tally = _checks(task, reranker), FlawTally("The decoder", listing)
    for line, (entry, chosen) in enumerate(zip(entries, picks, strict=True), 1):
        tally.add(line, checks.flaws(entry.source, chosen))
    counts = tally.report()
    if avoided:
        counts["flawed_avoided"] = avoided
        logger.info(
            "In %d of %d segments, a flawed candidate scored best and was passed over "
            "(--allow-flawed keeps it).",
            *(avoided, len(entries)),
        )
    return picks, counts


def _of_best_system(reranker: Reranker, entries: Sequence[Entry]) -> list[Candidate]:
    if (system := reranker.best_system) is None:
        raise InputError("These weights name no best system. Tune them on a pool, with a verdict.")
    found = [next((c for c in entry.candidates if c.system == system), None) for entry in entries]
    if not any(found):
        raise InputError(f"The best system in tuning was {system}, and this list lacks it.")
    logger.info("The best system in tuning was %s", system)
    return [candidate or Candidate("", system=system) for candidate in found]


def _untuned_weights(entries: Sequence[Entry], provenance: Provenance) -> dict[str, float]:
    """Gives all the weight to the consensus feature that was added last, if there is one."""
    for name, recipe in reversed(provenance.recipes.items()):
        if recipe["kind"] == CONSENSUS.role:
            return {name: 1 if metric_class(recipe["metric"]).higher_is_better else -1}
    return {CONSENSUS.name: 1} if CONSENSUS.name in entries[0].candidates[0].features else {}


def _check_features(
    task: ApplyTask, reranker: Reranker, provenance: Provenance, entries: Sequence[Entry]
) -> None:
    tuned, listed = reranker.provenance.identities, provenance.identities
    for name in reranker.used():
        if name in tuned and name in listed and not identities_agree(tuned[name], listed[name]):
            raise InputError(
                f"The feature '{name}' of {task.nbest} comes from another model, or is for other "
                f"languages, than the one that {task.weights} was tuned with. Use the same, or "
                "tune again."
            )
    present = {name for e in entries for c in e.candidates for name in c.features.keys() - e.sparse}
    unused = sorted(name for name in present - reranker.weights.keys() if not is_indicator(name))
    if unused and not reranker.is_baseline:
        logger.warning("These features have no weight and are ignored: %s", ", ".join(unused))


def _checks(task: ApplyTask, reranker: Reranker) -> OutputChecks:
    """The list's own languages come before those that the weights were tuned for."""
    own = OutputChecks.recorded_in(task.nbest.details())
    return reranker.checks if reranker.checks and own == OutputChecks() else own
