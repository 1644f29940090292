"""Averages the weights that MERT finds on bootstrap samples of the dev set.

Each run overfits its own sample in a different way, so the mean overfits less than one run does.
"""

import numpy as np

from paratune.reranking.search.mert import Mert
from paratune.reranking.search.problem import Problem


def averaged_weights(problem: Problem, samples: int, seed: int) -> dict[str, float]:
    """Gives each run's weights length 1, in units of the features' spreads, and adds them up."""
    generator, scales = np.random.default_rng(seed), problem.matrix.standardised()[1]
    spreads, total = np.nan_to_num(scales, posinf=0), np.zeros(len(scales))
    for start in generator.integers(2**32, size=samples).tolist():
        found = Mert(problem.resampled(generator)).tune(1, start)
        direction = np.array(list(found.values())) * spreads
        total += direction / (np.linalg.norm(direction) or 1)
    return problem.matrix.named(total / scales)
