"""Tests tuned weights on segments that they have not seen, and without each feature."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from paratune import progress
from paratune.arrays import Integers
from paratune.errors import InputError
from paratune.reranking.search.problem import Problem

WeightSearch = Callable[[Problem], dict[str, float]]


class Folds(NamedTuple):
    numbers: Integers  # The fold of each segment.
    groups: Integers  # The document of each segment, or else a number of its own.
    by_document: bool


class CrossValidated(NamedTuple):
    weights: list[dict[str, float]]  # For each fold, the weights that the other folds gave.
    rows: Integers  # For each segment, the row of the candidate that those weights pick.
    score: float


def deal_folds(documents: Sequence[str | None], count: int, seed: int) -> Folds:
    """Keeps documents whole if there are enough of them, since their segments are alike."""
    if len(documents) < count:
        raise InputError(f"--folds {count} needs as many segments, and has {len(documents)}.")
    by_document = None not in documents and len(set(documents)) >= count
    groups = np.arange(len(documents))
    if by_document:
        groups = np.unique(np.array(documents), return_inverse=True)[1]
    dealt = np.random.default_rng(seed).permutation(groups.max() + 1) % count
    return Folds(dealt[groups], groups, by_document)


def cross_validate(problem: Problem, search: WeightSearch, folds: Folds) -> CrossValidated:
    """Reranks each fold with weights that were tuned on the others."""
    count, rows, found = folds.numbers.max() + 1, np.zeros_like(folds.numbers), []
    for fold in progress.track(range(count), "fold", int(count)):
        inside = folds.numbers == fold
        found.append(search(problem.counted((~inside).astype(np.int64))))
        rows[inside] = problem.matrix.choose(found[-1])[inside]
    return CrossValidated(found, rows, float(problem.objective(problem.statistics[rows].sum(0))))


def feature_worth(
    problem: Problem, search: WeightSearch, folds: Folds | None, with_all: float
) -> dict[str, float]:
    """Returns how far the score falls when the weights are tuned without each feature."""
    found, names = {}, problem.matrix.names
    for name in progress.track(names, "leaving out feature", len(names)):
        part = problem.without(name)
        score = cross_validate(part, search, folds).score if folds else part.evaluate(search(part))
        found[name] = with_all - score
    return found
