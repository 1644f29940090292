from paratune.corpus.nbest.files import NBest
from paratune.reranking.provenance import tuning_lineage
from paratune.storage.workspace import Lineage


def lineage_record(nbest: NBest) -> Lineage:
    lineage = tuning_lineage(nbest, list(nbest.entries()), lambda _: [])
    lineage.pop("picks", None)
    return lineage
