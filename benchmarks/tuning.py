"""Compares `rerank tune`, with its default settings, with Moses' extractor and mert."""

import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import sacrebleu

from benchmarks.inputs import Bench, read, write
from benchmarks.measuring import Result, Skipped, paratune_into, require, run

_SEGMENTS, _CANDIDATES, _FEATURES = 1500, 50, 24
# The other segments of newstest2019 are held out, each with four lists, which steadies the score.
_HELD_OUT = [*range(_SEGMENTS, 1997)] * 4


def tune(bench: Bench) -> Iterator[Result]:
    texts, features, reference = _candidates(bench, range(_SEGMENTS), seed=1)
    rows = [
        f"{segment} ||| {text} ||| f= {' '.join(map(str, values))} ||| 0"
        for segment, each in enumerate(zip(texts, features.tolist(), strict=True))
        for text, values in zip(*each, strict=True)
    ]
    inputs = "--nbest", write("tune.nbest", rows), "--ref", write("tune.ref", reference)
    ours = paratune_into("tuned", "rerank", "tune", *inputs, "--tokenize", "none")
    if not bench.moses:
        raise Skipped(f"Moses was skipped: give --moses. paratune took {ours.seconds:.1f} s.")
    files = "--scfile", "moses.scores", "--ffile", "moses.features"
    extracting = run(bench.moses / "extractor", *files, "-r", "tune.ref", "-n", "tune.nbest")
    start = write("moses.start", [" ".join([value] * _FEATURES) for value in ("0.1", "-1", "1")])
    options = "-d", _FEATURES, "-n", 20, "-r", 1, "--ifile", start
    theirs = extracting.then(run(bench.moses / "mert", *files, *options))

    texts, features, reference = _candidates(bench, _HELD_OUT, seed=2)

    def held_out_bleu(weights: Sequence[float]) -> float:
        chosen = (features @ weights).argmax(1)
        picked = [each[index] for each, index in zip(texts, chosen, strict=True)]
        return sacrebleu.corpus_bleu(picked, [reference], tokenize="none", force=True).score

    stored = json.loads(Path("tuned/weights.json").read_text())["weights"]
    own = held_out_bleu([stored[f"f_{n}"] for n in range(_FEATURES)])
    other = held_out_bleu(np.loadtxt("weights.txt").tolist())
    agreement = require(own >= other - 0.1, f"held-out BLEU {own:.2f} against {other:.2f}")
    yield Result("`rerank tune`, 1,500 x 50 x 24", "Moses", ours, theirs, 50, agreement)


def _candidates(
    bench: Bench, numbers: Sequence[int], seed: int
) -> tuple[list[list[str]], np.ndarray, list[str]]:
    """Joins halves of two real submissions into each candidate.

    The first feature counts its words. The others count the words that the reference lacks, with
    noise added.
    """
    generator, tokenise = random.Random(seed), sacrebleu.BLEU().tokenizer
    reference, *outputs = (
        [tokenise(lines[number]).replace("|", "/").split() for number in numbers]
        for lines in map(read, (bench.news_reference, *bench.submissions))
    )
    shape = len(numbers), _CANDIDATES, _FEATURES
    texts, features = [], np.random.default_rng(seed).normal(0, 6, shape)
    for segment, known in enumerate(map(set, reference)):
        pairs = [
            generator.sample([each[segment] for each in outputs], 2) for _ in range(_CANDIDATES)
        ]
        words = [a[: len(a) // 2] + b[len(b) // 2 :] or ["-"] for a, b in pairs]
        features[segment] -= np.c_[[sum(word not in known for word in each) for each in words]]
        features[segment, :, 0] = [len(each) for each in words]
        texts.append([" ".join(each) for each in words])
    return texts, features.round(3), [" ".join(words) for words in reference]
