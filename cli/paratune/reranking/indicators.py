from paratune.reranking.reranker import indicator_of, is_indicator, system_of

__all__ = ["indicator_of", "is_indicator", "system_of"]
