"""Compares the tests of all pairs, which every table's ranks need, with those of one baseline."""

import sys
from collections.abc import Iterator

from benchmarks.inputs import Bench
from benchmarks.measuring import Result, Run, medians, run

# `score` always ranks, so this runs its steps apart. It prints the seconds of the tests alone.
_STEPS = """
import sys, time
from paratune.corpus.references import Reference, System
from paratune.corpus.texts import Text
from paratune.evaluation.compared import Compared
from paratune.evaluation.estimates import TableEstimates
from paratune.evaluation.measures import MetricRuns
from paratune.evaluation.scores import Resampling
from paratune.metrics.table import MetricOptions

step, reference, *paths = sys.argv[1:]
systems = [System(path, Text(path)) for path in paths]
texts = Compared.read(systems, [Reference("r", (Text(reference),))], None)
runs = MetricRuns(texts, [MetricOptions().build("bleu")], [*range(len(texts.origins))])
measures = runs.measures(runs.statistics(runs.numbers))
table = TableEstimates(measures, paths, Resampling(), [None] * len(texts.origins))
started = time.perf_counter()
table.rank() if step == "ranks" else table.compare({measures[0].column: paths[0]})
print(time.perf_counter() - started)
"""


def ranks(bench: Bench) -> Iterator[Result]:
    def tests(step: str) -> Run:
        whole = run(
            sys.executable, "-P", "-c", _STEPS, step, bench.news_reference, *bench.submissions
        )
        return whole._replace(seconds=float(whole.output))

    ours, theirs = medians(lambda: tests("ranks"), lambda: tests("baseline"))
    yield Result("BLEU's tests of all 231 pairs", "21 against a baseline", ours, theirs, 0.5, "")
