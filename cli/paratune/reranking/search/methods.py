"""Runs the search for weights that the settings ask for."""

from paratune.reranking.search.problem import Problem
from paratune.reranking.settings import TuningSettings


def search_weights(settings: TuningSettings, problem: Problem) -> dict[str, float]:
    """Returns weights whose picks score at least as well as the first that are not avoided."""
    problem = problem.eligible()
    first_best = dict.fromkeys(problem.matrix.names, 0.0)
    # Each method loads only its own library, since SciPy and numba are both slow to import.
    if settings.method == "smooth" and first_best:
        from paratune.reranking.search.smooth import smooth_weights

        return max(smooth_weights(problem), first_best, key=problem.evaluate)
    if settings.method == "averaged":
        from paratune.reranking.search.averaged import averaged_weights

        found = averaged_weights(problem, max(settings.restarts, 1), settings.seed)
        return max(found, first_best, key=problem.evaluate)
    from paratune.reranking.search.mert import Mert

    return Mert(problem).tune(settings.restarts, settings.seed)
