"""Counts false stars and missed intervals in simulations where the truth is known.

Start it as `python -m benchmarks.calibration [TABLES]`. With PARATUNE_DATA set, it also draws
documents from real ratings and from the WMT19 submissions.
"""

import csv
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.corpus.references import Reference, System
from paratune.corpus.texts import Text
from paratune.evaluation.compared import Compared
from paratune.evaluation.estimates import TableEstimates
from paratune.evaluation.measures import Measure, MetricRuns, ScoreTable, table_measure
from paratune.evaluation.scores import Resampling
from paratune.metrics.table import MetricOptions

Generator = np.random.Generator
# For some equally good systems and some documents: a measure, its documents and the true score.
Draw = Callable[[Generator, int, int], tuple[Measure, Integers, float]]


def _ratings(scores: Floats, raters: Integers | None = None) -> Measure:
    names = list(map(str, range(len(scores))))
    by_rater = {
        name: [{str(rater): score} for rater, score in zip(who, own, strict=True)]
        for name, who, own in zip(names, () if raters is None else raters, scores, strict=False)
    }
    table = ScoreTable(dict(zip(names, scores.tolist(), strict=True)), "", raters=by_rater)
    return table_measure("ratings", table, names, scores.shape[1])


def _unequal_documents(generator: Generator, count: int) -> Integers:
    return np.arange(count).repeat(np.ceil(generator.lognormal(2, 1, count)).astype(int))


def normal(generator: Generator, systems: int, count: int) -> tuple[Measure, Integers, float]:
    """Each system has its good and bad documents."""
    documents = _unequal_documents(generator, count)
    scores = generator.normal(size=(systems, count))[:, documents]
    return _ratings(scores + generator.normal(size=scores.shape)), documents, 0


def skewed(generator: Generator, systems: int, count: int) -> tuple[Measure, Integers, float]:
    """As in MQM, most segments have no error, and a few have many."""
    documents = _unequal_documents(generator, count)
    rates = generator.exponential(0.5, (systems, count))[:, documents]
    return _ratings(-5.0 * generator.poisson(rates)), documents, -2.5


def raters(generator: Generator, systems: int, count: int) -> tuple[Measure, Integers, float]:
    """Ratings come from four raters of unequal leniency, and each system has its usual one."""
    measure, documents, truth = normal(generator, systems, count)
    anybody = generator.integers(4, size=measure.present.shape)
    who = np.where(generator.random(anybody.shape) < 0.5, anybody, np.arange(systems)[:, None] % 4)
    leniency = np.array([-3, -1, 1, 3])[who]
    return _ratings(measure.each_score() + leniency - leniency.mean(), who), documents, truth


def rounds(generator: Generator, systems: int, count: int) -> tuple[Measure, Integers, float]:
    """After half of the documents the worse systems leave, and the others get harder ones."""
    measure, documents, _ = normal(generator, systems, count)
    is_late = documents >= count - count // 2
    scores = measure.each_score() - 5 * is_late
    left = np.argsort(scores[:, ~is_late].mean(1))[: systems // 2]
    scores[np.ix_(left, is_late)] = np.nan
    return _ratings(scores), documents, -5 * is_late.mean()


def real(measure: Measure, documents: list[str | None]) -> Draw:
    """Draws documents, and for each system and document one of the real systems."""
    numbers = np.unique(np.array(documents, str), return_inverse=True)[1]
    lines = [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]
    truth = float(measure.score(measure.statistics.sum((0, 1))))

    def draw(generator: Generator, systems: int, count: int) -> tuple[Measure, Integers, float]:
        drawn = [lines[number] for number in generator.integers(len(lines), size=count)]
        own = np.arange(count).repeat(list(map(len, drawn)))
        authors = generator.integers(len(measure.statistics), size=(systems, count))[:, own]
        statistics = measure.statistics[authors, np.concatenate(drawn)]
        present, covered = np.ones(authors.shape, bool), list(range(len(own)))
        return replace(measure, numbers=covered, statistics=statistics, present=present), own, truth

    return draw


def rates(draw: Draw, systems: int, count: int, tables: int) -> dict[str, float]:
    """Returns the share of tables with a false star, and of intervals that hold the truth."""
    generator, names = np.random.default_rng(1), list(map(str, range(systems)))
    found: dict[str, list[bool]] = {"baseline": [], "best": [], "scores": [], "differences": []}
    for seed in range(tables):
        measure, documents, truth = draw(generator, systems, count)
        table = TableEstimates(
            [measure], names, Resampling(999, 500, seed), list(map(str, documents))
        )
        best = max(table.scores, key=lambda score: score.score).system
        fixed = table.compare({measure.column: "0"})
        picked = table.compare({measure.column: best}, picked=True)
        found["baseline"].append(any(each.is_significant for each in fixed))
        found["best"].append(any(each.is_significant for each in picked))
        found["scores"] += (i[0] <= truth <= i[1] for each in table.scores if (i := each.interval))
        found["differences"] += (i[0] <= 0 <= i[1] for each in fixed if (i := each.interval))
    return {name: float(np.mean(outcomes)) for name, outcomes in found.items()}


def _real_draws(data: Path) -> Iterator[tuple[str, Draw]]:
    for name in ("wmt23-en-de", "bio-en-de"):
        folder, scores = data / "rated" / name, dict[str, list[float]]()
        with (folder / "ratings.csv").open() as file:
            for row in sorted(csv.DictReader(file), key=lambda row: int(row["line"])):
                scores.setdefault(row["system"], []).append(float(row["score"]))
        documents: list[str | None] = [*(folder / "documents.tsv").read_text().splitlines()]
        yield f"{name} ratings", real(_ratings(np.array(list(scores.values()))), documents)
    systems = [System(p.name, Text(str(p))) for p in sorted((data / "systems/wmt19").iterdir())]
    reference = Reference("r", (Text(f"{data}/wmt/sgm/newstest2019-ende-ref.de.sgm"),))
    compared = Compared.read(systems, [reference], None)
    runs = MetricRuns(compared, [MetricOptions().build("bleu")], [*range(len(compared.origins))])
    (bleu,) = runs.measures(runs.statistics(runs.numbers))
    yield "WMT19 BLEU", real(bleu, [origin.document for origin in compared.origins])


def main() -> None:
    tables = int(sys.argv[1]) if sys.argv[1:] else 1000
    draws: dict[str, Draw] = {each.__name__: each for each in (normal, skewed, raters, rounds)}
    if data := os.environ.get("PARATUNE_DATA"):
        draws.update(_real_draws(Path(data)))
    print(
        "| scores | systems | documents | a star, with --baseline | with --against-best "
        f"| scores covered | differences covered |\n|{' --- |' * 7}"
    )
    for name, draw in draws.items():
        for systems, count in ((5, 5), (2, 10), (8, 10), (20, 40)):
            shares = " | ".join(f"{n:.1%}" for n in rates(draw, systems, count, tables).values())
            print(f"| {name} | {systems} | {count} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
