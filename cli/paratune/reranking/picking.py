"""Picks each segment's best candidate, and stores the picks."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from paratune.corpus.folders import TRANSLATIONS, write_origins
from paratune.corpus.lines import write_lines
from paratune.corpus.nbest.candidates import PICKED_SYSTEMS, Candidate, Entry
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.metrics.table import metric_class
from paratune.reranking.features import CONSENSUS
from paratune.reranking.indicators import is_indicator, system_of
from paratune.reranking.provenance import Provenance
from paratune.reranking.weights import LoadedWeights
from paratune.storage.workspace import Workspace

if TYPE_CHECKING:
    from paratune.reranking.search.matrix import FeatureMatrix


class Picks(NamedTuple):
    candidates: list[Candidate]
    avoided: int = 0  # In so many segments, the candidate with the best score was passed over.


def pick(
    entries: Sequence[Entry], weights: Mapping[str, float], checks: OutputChecks | None = None
) -> list[Candidate]:
    return pick_by(entries, LoadedWeights(dict(weights), {}, checks=checks))


def pick_by(entries: Sequence[Entry], loaded: LoadedWeights) -> list[Candidate]:
    return counted_picks(entries, loaded).candidates


def counted_picks(entries: Sequence[Entry], loaded: LoadedWeights) -> Picks:
    if not entries:
        return Picks([])
    matrix, checks = _matrix(entries, loaded.weights, loaded.sparse), loaded.checks
    ranks = best = matrix.choose(loaded.weights) - matrix.offsets[:-1]
    if checks:
        # The other candidates need checking only where the best one is flawed.
        avoided = (
            checks.avoided(entry)
            if checks.flaws(entry.source, entry.candidates[rank])
            else [False] * len(entry.candidates)
            for entry, rank in zip(entries, best, strict=True)
        )
        ranks = matrix.avoiding(chain(*avoided)).choose(loaded.weights) - matrix.offsets[:-1]
    chosen = [entry.candidates[rank] for entry, rank in zip(entries, ranks, strict=True)]
    return Picks(chosen, int((ranks != best).sum()))


def _matrix(
    entries: Sequence[Entry], weights: Mapping[str, float], sparse: Collection[str]
) -> "FeatureMatrix":
    """`sparse` names the features that count as 0 for a candidate that lacks them."""
    from paratune.reranking.search.matrix import FeatureMatrix

    present = {name for entry in entries for c in entry.candidates for name in c.features}
    _require_known_systems(entries, weights, present)
    # A system that has left the pool needs no indicator.
    wanted = [name for name in weights if name in present or not is_indicator(name)]
    if missing := sorted(set(wanted) - present - set(sparse)):
        raise InputError(
            f"There are weights for {', '.join(missing)}, which the list lacks (it has: "
            f"{', '.join(sorted(present)) or 'no features'}). Add them with `rerank features`, or "
            "with --scores in `rerank pool`."
        )
    return FeatureMatrix.of(entries, wanted, sparse)


def untuned_weights(entries: Sequence[Entry], provenance: Provenance) -> dict[str, float]:
    """Gives all the weight to the consensus feature that was added last, if there is one."""
    for name, recipe in reversed(provenance.recipes.items()):
        if recipe["kind"] == CONSENSUS.role:
            return {name: 1 if metric_class(recipe["metric"]).higher_is_better else -1}
    return {CONSENSUS.name: 1} if CONSENSUS.name in entries[0].candidates[0].features else {}


def write_picks(
    workspace: Workspace,
    entries: Sequence[Entry],
    picks: Sequence[Candidate],
    list_details: Mapping[str, Any],
    weights: Mapping[str, float],
    tuned_for: Sequence[str],
) -> None:
    """Also records what chose the picks, so that `score` can warn if the same metric judges."""
    write_lines(workspace.files / TRANSLATIONS, (candidate.text for candidate in picks))
    write_origins(workspace.files, (entry.origin for entry in entries))
    if any(candidate.system for candidate in picks):
        write_lines(workspace.files / PICKED_SYSTEMS, (c.system or "" for c in picks))
    used = [name for name, weight in weights.items() if weight]
    details = {
        "src_lang": list_details.get("src_lang"),
        "tgt_lang": list_details.get("tgt_lang"),
        "chosen_by": Provenance.from_details(list_details).metrics(used),
        "tuned_for": list(tuned_for),
    }
    workspace.details.update({key: value for key, value in details.items() if value})


def _require_known_systems(
    entries: Sequence[Entry], weights: Mapping[str, float], present: Collection[str]
) -> None:
    if not (known := [system_of(name) for name in weights if is_indicator(name)]):
        return
    pooled = {c.system for entry in entries for c in entry.candidates if c.system}
    if unknown := sorted(pooled - set(known)):
        raise InputError(
            f"The weights say how far to trust each system, and do not know {', '.join(unknown)}. "
            f"They know {', '.join(known)}. Name the systems as they were named for tuning, leave "
            "a new one out, or tune again: with it, or on a pool made without --by-system."
        )
    if not any(map(is_indicator, present)):
        raise InputError(
            "The weights say how far to trust each system, and the list has no such features. "
            "Make it with `rerank pool --by-system`."
        )
