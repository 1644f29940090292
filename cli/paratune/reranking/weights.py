from paratune.reranking.reranker import Weights as Weights
