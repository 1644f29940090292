from paratune.reranking.pool import SystemFolder as SystemFolder
