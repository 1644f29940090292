"""Measures what tuning on 600 ratings of five engines gains over the engine that they favour.

Start it as `python -m benchmarks.combining FOLDER [DRAWS]`. Each folder within FOLDER is a set in
which every system is rated on every segment. It holds `source.txt`, `systems/`, `documents.tsv`
and `ratings.csv`, in which higher is better. Any tables in `scores/` are quality estimates, and the
set is then run both without and with them, on the same draws. DRAWS is the number for each set.
"""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.inputs import read
from paratune.corpus.segments import Origin, Segment
from paratune.evaluation.ratings.segment_scores import SegmentScores
from paratune.reranking.pool import pool_outputs
from paratune.reranking.reranker import Reranker
from paratune.reranking.tuning import tune_on_ratings

_ENGINES, _RATINGS = 5, 600
_DRAWS_OF_A_POOL = 4  # Pooling takes longer than tuning, so some draws share their engines.
_LOSS = -5  # In percent of the spread.


def gains(folder: Path, draws: int, estimates: list[Path]) -> Iterator[tuple[float, float, bool]]:
    """Yields the gain of the default and of --keep-weights, and whether the two are the same.

    Ratings go to random segments from half of the documents, and the gain is that on the other
    half. It is in percent of the spread, the standard deviation of the ratings within a segment.
    """
    documents = [line.split("\t")[-1] for line in read(folder / "documents.tsv")]
    texts = zip(read(folder / "source.txt"), documents, strict=True)
    sources = [Segment(text, Origin(document=document)) for text, document in texts]
    outputs = {path.stem: read(path) for path in sorted((folder / "systems").iterdir())}
    table = SegmentScores(str(folder / "ratings.csv")).for_systems(outputs)
    scores = {path.stem: SegmentScores(str(path)).for_systems(outputs) for path in estimates}
    generator = random.Random(folder.name)
    for draw in range(draws):
        if draw % _DRAWS_OF_A_POOL == 0:
            engines = {name: outputs[name] for name in generator.sample(list(outputs), _ENGINES)}
            entries = pool_outputs(sources, engines, consensus=True, scores=scores, by_system=True)
            ratings = np.array([table[name] for name in engines])
        names = sorted(set(documents))
        new = set(generator.sample(names, len(names) // 2))
        test = [n for n, document in enumerate(documents) if document in new]
        rest = [n for n, document in enumerate(documents) if document not in new]
        dev = generator.sample(rest, min(_RATINGS // _ENGINES, len(rest)))
        given = dict(zip(engines, ratings[:, dev].tolist(), strict=True))
        report = tune_on_ratings([entries[n] for n in dev], given).report

        favoured = ratings[ratings[:, dev].mean(1).argmax(), test].mean()
        spread, found = (ratings - ratings.mean(0)).std(), []
        kept = {"weights": report.get("tuned_weights", report["weights"]), "stored": "weights"}
        for stored in (report, report | kept):
            picks = Reranker.from_report(stored).choose([entries[n] for n in test]).candidates
            rated = [table[str(pick.system)][n] for pick, n in zip(picks, test, strict=True)]
            found.append(100 * float(np.mean(rated) - favoured) / spread)
        yield found[0], found[1], report["stored"] == "weights"


def main() -> None:
    folders, draws = sorted(Path(sys.argv[1]).iterdir()), int([*sys.argv, 40][2])
    print(f"| set | draws | weights stored | default: mean gain, loses over {-_LOSS}% | kept |")
    print("| --- | --- | --- | --- | --- |")
    rows = defaultdict(list)
    for folder in filter(Path.is_dir, folders):
        rows["all"] += (plain := list(gains(folder, draws, [])))
        _print_row(folder.name, np.array(plain))
        if estimates := sorted(folder.glob("scores/*")):
            rows["those with estimates, without them"] += plain
            rows["those with estimates"] += (found := list(gains(folder, draws, estimates)))
            _print_row(f"{folder.name}, with {len(estimates)} estimates", np.array(found))
    for name, found in rows.items():
        _print_row(name, np.array(found))


def _print_row(name: str, found: np.ndarray) -> None:
    *own, stored = found.T
    cells = [
        f"{each.mean():+.2f}% (± {each.std() / len(each) ** 0.5:.2f}), {(each < _LOSS).mean():.1%}"
        for each in own
    ]
    print(f"| {name} | {len(found)} | {stored.mean():.0%} | {' | '.join(cells)} |", flush=True)


main()
