"""Compares cross-validated picks with the first candidates and with the best single system."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.corpus.nbest.candidates import Entry
from paratune.reranking.diagnosis import Folds
from paratune.reranking.objective import Objective

_SAMPLES = 1000


@dataclass(frozen=True)
class Lead:
    """The picks against one baseline, in the metric's own units and direction."""

    baseline: str
    baseline_score: float
    difference: float
    interval: tuple[float, float]  # It holds the true difference with 95% confidence.
    segments: int


def contrasts(
    objective: Objective, entries: Sequence[Entry], rows: Integers, folds: Folds, seed: int
) -> dict[str, Lead]:
    """`rows` are the picks' rows in the objective's statistics."""

    def contrast(name: str, baseline: Integers) -> Lead:
        shared = baseline >= 0
        pair = objective.statistics[np.stack([rows[shared], baseline[shared]], 1)]
        picked, other = objective.score(pair.sum(0)).tolist()
        margin = _margin(objective, pair, folds.groups[shared], seed)
        interval = (picked - other - margin, picked - other + margin)
        return Lead(name, other, picked - other, interval, int(shared.sum()))

    firsts = np.cumsum([0, *(len(entry.candidates) for entry in entries)])[:-1]
    found = {"first_best": contrast("the first-best", firsts)}
    if systems := _rows_by_system(entries, folds.groups):
        best = min(systems, key=lambda name: _lead(objective, rows, systems[name]))
        found["best_system"] = contrast(best, systems[best])
    return found


def verdict_sentence(
    objective: Objective, score: float, found: dict[str, Lead], folds: Folds, scope: str = ""
) -> str:
    """`scope` says what the reranker chose among, if that was not every candidate."""
    first, best = found["first_best"], found.get("best_system")
    clauses = [_clause(objective, first, first.baseline)]
    if best:
        clauses.append(_clause(objective, best, f"the best single system, {best.baseline}"))
    return (
        f"Cross-validated by {'document' if folds.by_document else 'segment'}{scope}, the "
        f"reranker's {objective.title} is {score:.{objective.decimals}f}"
        f"{'' if objective.higher_is_better else ' (lower is better)'}: "
        f"it {', and it '.join(clauses)}."
    )


def _clause(objective: Objective, contrast: Lead, baseline: str) -> str:
    worst, best = sorted(objective.sign * end for end in contrast.interval)
    if worst > 0:
        outcome = "beats"
    elif best < 0:
        outcome = "is worse than"
    elif objective.sign * contrast.difference > 0:
        outcome = "does not clearly beat"
    else:
        outcome = "does not beat"
    numbers = (contrast.difference, *contrast.interval)
    difference, low, high = (f"{number:+.{objective.decimals}f}" for number in numbers)
    return f"{outcome} {baseline} ({difference}, 95% interval {low} to {high})"


def _rows_by_system(entries: Sequence[Entry], groups: Integers) -> dict[str, Integers]:
    """Returns each system's row in each segment, or -1 where it has no candidate.

    A system with few candidates is left out, since it could come first by luck.
    """
    found, row = dict[str, Integers](), 0
    for number, entry in enumerate(entries):
        for candidate in entry.candidates:
            if candidate.system is not None:
                if candidate.system not in found:
                    found[candidate.system] = np.full(len(entries), -1)
                if found[candidate.system][number] < 0:
                    found[candidate.system][number] = row
            row += 1
    most = max(((own >= 0).sum() for own in found.values()), default=0)
    return {
        name: own
        for name, own in found.items()
        if (own >= 0).sum() >= most / 2 and len(set(groups[own >= 0])) > 1
    }


def _lead(objective: Objective, rows: Integers, baseline: Integers) -> float:
    picked, other = (objective.statistics[r[baseline >= 0]].sum(0) for r in (rows, baseline))
    return objective.sign * float(objective.score(picked) - objective.score(other))


def _margin(objective: Objective, pair: Floats, groups: Integers, seed: int) -> float:
    """Returns half the width of the interval, from a paired bootstrap over whole groups.

    `pair` has the shape (segments, 2, columns). Student's t widens the interval for few groups.
    """
    from scipy.special import stdtrit

    _, numbers = np.unique(groups, return_inverse=True)
    size, generator = numbers.max() + 1, np.random.default_rng(seed)
    totals = np.zeros((size, *pair.shape[1:]))
    np.add.at(totals, numbers, pair)
    draws = (np.bincount(generator.choice(size, size), minlength=size) for _ in range(_SAMPLES))
    scores = objective.score(np.array([np.tensordot(counts, totals, 1) for counts in draws]))
    error = (scores[:, 0] - scores[:, 1]).std() * np.sqrt(size / (size - 1))
    return float(stdtrit(size - 1, 0.975) * error)
