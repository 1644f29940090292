"""Replays campaigns on fully rated sets, through the product's own planner and statistics.

Start it as `python -m benchmarks.campaign FOLDER TABLE [REPLAYS] [SYSTEMS]`. FOLDER is as for
`benchmarks.combining`. Each set gets REPLAYS campaigns among all of its systems, or among so many
SYSTEMS drawn at random. Figures are in percent of the spread, the standard deviation of the
ratings within a segment. TABLE is one of:

    loss     how far the winner's true mean is below the best, for several budgets
    honesty  the verdict, means and gaps that `score` reports after 600 judgements
    ties     the same, with each segment's ratings shuffled so that no system is better
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.inputs import read
from paratune.evaluation.estimates import TableEstimates
from paratune.evaluation.measures import ScoreTable, table_measure
from paratune.evaluation.ratings.segment_scores import SegmentScores
from paratune.evaluation.scores import RATINGS, Resampling
from paratune.evaluation.statistics.selection import Disagreement
from paratune.human.planning import Planner

_BUDGETS, _BUDGET = (150, 300, 600, 1200), 600
_SEED = 2024  # The methods were chosen on other draws than these.


class Draw(NamedTuple):
    ratings: np.ndarray  # (systems, segments), in percent of the spread.
    planner: Planner
    documents: list[str]
    generator: np.random.Generator

    def loss(self, winner: int) -> float:
        means = self.ratings.mean(1)
        return float(means.max() - means[winner])


def draws(folder: Path, replays: int, systems: int | None) -> Iterator[Draw]:
    outputs = {path.stem: read(path) for path in sorted((folder / "systems").iterdir())}
    table = SegmentScores(str(folder / "ratings.csv")).for_systems(outputs)
    every, whole = np.array([table[name] for name in outputs]), Disagreement.of([*outputs.values()])
    domains, documents = zip(*(n.split("\t") for n in read(folder / "documents.tsv")), strict=True)
    numbers = np.unique(domains, return_inverse=True)[1]
    for replay in range(replays):
        generator = np.random.default_rng([_SEED, replay, *folder.name.encode()])
        drawn = generator.permutation(len(every))[:systems]
        ratings = 100 * every[drawn] / (every[drawn] - every[drawn].mean(0)).std()
        own = replace(whole, distances=whole.distances[np.ix_(drawn, drawn)])
        planner = Planner(own, numbers, _BUDGET, seed=_SEED + replay)
        if planner.originals.any():  # Or else the systems all wrote the same, and none is rated.
            yield Draw(ratings, planner, list(documents), generator)


def collect(planner: Planner, ratings: np.ndarray) -> np.ndarray:
    """Runs a whole campaign, and returns the ratings that it has seen."""
    seen, spent = np.full(ratings.shape, np.nan), 0
    while (coming := planner.plan(seen, spent)).cost:
        seen[coming.asked], spent = ratings[coming.asked], spent + coming.cost
    assert spent <= planner.budget
    return seen


def halving(draw: Draw, budget: int, rounds: int) -> int:
    """Draws segments evenly, and pays for every text. With one round it is even spending."""
    alive, order = np.arange(len(draw.ratings)), draw.generator.permutation(draw.ratings.shape[1])
    used = 0
    for _ in range(rounds):
        used += budget // rounds // len(alive)
        means = draw.ratings[np.ix_(alive, order[:used])].mean(1)
        alive = alive[np.argsort(-means, kind="stable")[: math.ceil(len(alive) / 2)]]
    return int(alive[0])


def losses(draw: Draw) -> dict[str, float]:
    found = {}
    for budget in _BUDGETS:
        planner = replace(draw.planner, budget=budget)
        winners = {
            "evenly": halving(draw, budget, 1),
            "plain halving": halving(draw, budget, math.ceil(math.log2(len(draw.ratings)))),
            "paratune": planner.best(collect(planner, draw.ratings), 1)[0],
        }
        found |= {f"{budget}, {way}": draw.loss(winner) for way, winner in winners.items()}
    return found


def honesty(draw: Draw) -> dict[str, float]:
    """A figure that does not apply to this campaign is NaN."""
    seen, truth = collect(draw.planner, draw.ratings), draw.ratings.mean(1)
    names, rated = [str(n) for n in range(len(seen))], np.isfinite(seen)
    table = ScoreTable(dict(zip(names, seen.tolist(), strict=True)), "")
    measure = table_measure(RATINGS, table, names, seen.shape[1])
    if draw.planner.disagreement.explains(rated):
        measure = replace(measure, chosen_by=draw.planner.disagreement)
    estimates = TableEstimates([measure], names, Resampling(2000, 500), draw.documents)
    gaps = estimates.rank()
    means = np.array([score.score for score in estimates.scores])
    winner, is_certain = means.argmax(), bool(gaps) and all(gap.is_significant for gap in gaps)
    true_gaps = [truth[int(gap.system)] - truth[winner] for gap in gaps]
    return {
        "loss": draw.loss(winner),
        "certain, %": 100 * is_certain,
        "certain and wrong, %": 100 * (is_certain and draw.loss(winner) > 0),
        "wrong of the certain, %": 100 * (draw.loss(winner) > 0) if is_certain else np.nan,
        "any is beaten, %": 100 * any(gap.is_significant for gap in gaps),
        "bias of plain means": (np.nanmean(seen, 1) - truth).mean(),
        "bias of means": (means - truth).mean(),
        "bias of the winner's": (means - truth)[winner],
        "bias of gaps": np.mean(np.subtract(true_gaps, [g.delta for g in gaps]))
        if gaps
        else np.nan,
        "means covered, %": _covered([score.interval for score in estimates.scores], truth),
        "winner's covered, %": _covered([estimates.scores[winner].interval], [truth[winner]]),
        "gaps covered, %": _covered([gap.interval for gap in gaps], true_gaps),
    }


def ties(draw: Draw) -> dict[str, float]:
    found = honesty(draw._replace(ratings=draw.generator.permuted(draw.ratings, axis=0)))
    return {name: found[name] for name in ("certain, %", "any is beaten, %")}


def _covered(intervals: list, truths: list) -> float:
    pairs = zip(intervals, truths, strict=True)
    inside = [ends[0] - 1e-9 <= truth <= ends[1] + 1e-9 for ends, truth in pairs if ends]
    return 100 * float(np.mean(inside)) if inside else np.nan


def main() -> None:
    folder, table, *numbers = sys.argv[1:]
    replays, systems = [*map(int, numbers), *[400, None][len(numbers) :]]
    figures, every = {"loss": losses, "honesty": honesty, "ties": ties}[table], []
    for own in sorted(filter(Path.is_dir, Path(folder).iterdir())):
        found = [figures(draw) for draw in draws(own, replays, systems)]
        if not every:
            print(f"| set | {' | '.join(found[0])} |\n|{' --- |' * (len(found[0]) + 1)}")
        every += found
        _print_row(own.name, found)
    _print_row("all", every)


def _print_row(name: str, found: list[dict[str, float]]) -> None:
    """Each mean comes with its standard error."""
    columns = (each[np.isfinite(each)] for each in np.array([[*n.values()] for n in found]).T)
    cells = [f"{c.mean():.2f} ± {c.std() / len(c) ** 0.5:.2f}" if len(c) else "-" for c in columns]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


main()
