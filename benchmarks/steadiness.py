"""Measures how much the result of tuning on paraphrases varies with the seed and the dev set.

Start it as `python -m benchmarks.steadiness RUN`, where RUN is the output folder of the pipeline
`newstest` or `newstest-t5`.
"""

import os
import sys

import numpy as np

from paratune.corpus.nbest.files import NBest
from paratune.corpus.references import Reference
from paratune.corpus.texts import Text
from paratune.metrics.table import MetricOptions
from paratune.reranking.objective import metric_objective
from paratune.reranking.search.matrix import FeatureMatrix, Problem
from paratune.reranking.search.mert import Mert, averaged_weights
from paratune.reranking.search.smooth import smooth_weights
from paratune.reranking.verdict import cross_validate, deal_folds

RUN, PARAPHRASES = sys.argv[1], f"{os.environ['PARATUNE_DATA']}/paraphrased"
TRIALS = range(1, 11)


def problem(part: str, reference: str) -> Problem:
    entries = list(NBest(f"{RUN}/{part}-features").entries())
    aligned = Reference("", (Text(reference),)).align([e.origin for e in entries], part)
    bleu, every = MetricOptions().build("bleu"), range(len(entries))
    return metric_objective(bleu, entries, every, [aligned]).problem(FeatureMatrix.of(entries))


def main() -> None:
    dev = problem("dev", f"{PARAPHRASES}/wmt18-ende-wmtp.ref")
    documents = [entry.origin.document for entry in NBest(f"{RUN}/dev-features").entries()]
    tests = problem("test", f"{RUN}/test"), problem("test", f"{PARAPHRASES}/wmt19-ende-wmtp.ref")
    methods = {
        "mert": lambda part, seed: Mert(part).tune(20, seed),
        "averaged": lambda part, seed: averaged_weights(part, 20, seed),
        "smooth": lambda part, _: smooth_weights(part),
    }
    print("method, cross-validated BLEUP, then test BLEU and BLEUP by seed, and by dev sample")
    for name, method in methods.items():
        unseen = [
            cross_validate(dev, lambda p, m=method: m(p, 1), deal_folds(documents, 5, seed)).score
            for seed in (1, 2, 3)
        ]
        cells = [name, f"{np.mean(unseen):.2f}"]
        for found in (
            [method(dev, n) for n in TRIALS],
            [method(dev.resampled(np.random.default_rng(n)), 1) for n in TRIALS],
        ):
            for scores in ([test.evaluate(weights) for weights in found] for test in tests):
                cells.append(f"{min(scores):.2f} to {max(scores):.2f}")
        print(f"| {' | '.join(cells)} |", flush=True)


main()
