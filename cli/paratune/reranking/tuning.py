"""Goes once api/reranking.py imports dev_set."""

from paratune.reranking.dev_set import tune_on_ratings, tune_on_references

__all__ = ["tune_on_ratings", "tune_on_references"]
