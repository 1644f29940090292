"""MERT on bootstrap samples of the dev set. Each finds its own lucky step, and they cancel out."""

import numpy as np

from paratune.reranking.mert import Mert
from paratune.reranking.problem import Problem


def averaged_weights(problem: Problem, samples: int, seed: int) -> dict[str, float]:
    """The mean of their directions, in units of each feature's spread."""
    generator, scales = np.random.default_rng(seed), problem.matrix.standardised()[1]
    spreads, total = np.nan_to_num(scales, posinf=0), np.zeros(len(scales))
    for start in generator.integers(2**32, size=samples).tolist():
        found = Mert(problem.resampled(generator)).tune(1, start)
        direction = np.array(list(found.values())) * spreads
        total += direction / (np.linalg.norm(direction) or 1)
    return problem.matrix.named(total / scales)
