"""Compares `score` with sacreBLEU's command."""

import json
import sys
from collections.abc import Iterator

from benchmarks.inputs import Bench
from benchmarks.measuring import PARATUNE, Result, medians, require, run

_SACREBLEU = sys.executable, "-m", "sacrebleu"


def score(bench: Bench) -> Iterator[Result]:
    systems, reference = bench.submissions, bench.news_reference
    ours = run(*PARATUNE, "score", *systems, "--ref", reference, "--baseline", systems[0], "--json")
    theirs = run(*_SACREBLEU, reference, "-i", *systems, "--paired-ar", "--format", "json")
    own = [each["score"] for each in json.loads(ours.output)["scores"]]
    other = [each["BLEU"]["score"] for each in json.loads(theirs.output)]
    same = all(abs(a - b) < 1e-9 for a, b in zip(own, other, strict=True))
    work = "BLEU of 22 systems, 10,000 trials"
    yield Result(work, "sacreBLEU", ours, theirs, 30, require(same, "equal scores"))


def start(bench: Bench) -> Iterator[Result]:
    system, reference = bench.submissions[0], bench.news_reference
    ours, theirs = medians(
        lambda: run(*PARATUNE, "score", system, "--ref", reference),
        lambda: run(*_SACREBLEU, reference, "-i", system, "-w", 2),
        rounds=9,
    )
    same = f"{json.loads(theirs.output)['score']:.2f} ±" in ours.output
    yield Result("`score` on one file", "sacreBLEU", ours, theirs, 1, require(same, "equal score"))
    ours, theirs = medians(
        lambda: run(*PARATUNE, "--help"), lambda: run(*_SACREBLEU, "--help"), rounds=9
    )
    yield Result("`--help`", "sacreBLEU", ours, theirs, 1, "")
