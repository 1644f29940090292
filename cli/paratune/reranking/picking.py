from typing import Any

from paratune.reranking import apply
from paratune.reranking.reranker import Reranker


def write_picks(*arguments: Any) -> None:
    workspace, entries, picks, details, weights, tuned_for = arguments
    reranker = Reranker(weights, tuned_for=tuple(tuned_for))
    apply.write_picks(workspace, entries, picks, details, reranker)
