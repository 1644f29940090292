"""How far tuning on the paraphrases varies. python -m benchmarks.steadiness RUN

RUN is the output of `wmt-pool` or `newstest-t5`.
"""

import os
import sys

import numpy as np

from paratune.corpus.nbest import NBest
from paratune.corpus.references import Reference
from paratune.corpus.texts import Text
from paratune.evaluation.bleu import Bleu
from paratune.reranking.diagnosis import cross_validated, deal_folds
from paratune.reranking.matrix import FeatureMatrix
from paratune.reranking.mert import Mert
from paratune.reranking.objective import Objective
from paratune.reranking.problem import Problem
from paratune.reranking.smooth import smooth_weights

RUN, PARAPHRASES = sys.argv[1], f"{os.environ['PARATUNE_DATA']}/paraphrased"
TRIALS = range(1, 11)


def problem(part: str, reference: str) -> Problem:
    entries = list(NBest(f"{RUN}/{part}-features").entries())
    aligned = Reference("", (Text(reference),)).align([e.origin for e in entries], part)
    objective = Objective(entries, [aligned], Bleu())
    return Problem(FeatureMatrix.of(entries), objective.statistics, objective.score)


def mert(dev: Problem, seed: int, restarts: int = 20) -> dict[str, float]:
    return Mert(dev).tune(restarts, seed)


def resampled(dev: Problem, seed: int) -> Problem:
    size = len(dev.matrix.offsets) - 1
    return dev.counted(np.bincount(np.random.default_rng(seed).choice(size, size), minlength=size))


def averaged(dev: Problem, seed: int) -> dict[str, float]:
    """The mean direction of MERT on 20 bootstrap samples."""
    scales = dev.matrix.standardised()[1]
    seeds = range(100 * seed, 100 * seed + 20)
    found = np.array([list(mert(resampled(dev, s), s, 1).values()) for s in seeds]) * scales
    return dev.matrix.named((found / np.linalg.norm(found, axis=1)[:, None]).mean(0) / scales)


def main() -> None:
    dev = problem("dev", f"{PARAPHRASES}/wmt18-ende-wmtp.ref")
    documents = [entry.origin.document for entry in NBest(f"{RUN}/dev-features").entries()]
    tests = problem("test", f"{RUN}/test"), problem("test", f"{PARAPHRASES}/wmt19-ende-wmtp.ref")
    methods = {"mert": mert, "averaged": averaged, "smooth": lambda part, _: smooth_weights(part)}
    print("method, cross-validated BLEUP, then test BLEU and BLEUP by seed, and by dev sample")
    for name, method in methods.items():
        unseen = [
            cross_validated(dev, lambda part, m=method: m(part, 1), deal_folds(documents, 5, seed))
            for seed in (1, 2, 3)
        ]
        cells = [name, f"{np.mean(unseen):.2f}"]
        for found in (
            [method(dev, n) for n in TRIALS],
            [method(resampled(dev, n), 1) for n in TRIALS],
        ):
            for scores in ([test.evaluate(weights) for weights in found] for test in tests):
                cells.append(f"{min(scores):.2f} to {max(scores):.2f}")
        print(f"| {' | '.join(cells)} |", flush=True)


main()
