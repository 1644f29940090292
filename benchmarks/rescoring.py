"""Forward scoring of 50-best lists against CTranslate2's score_batch."""

import json
import sys
from collections.abc import Iterator

from benchmarks.inputs import EN_DE, SELF, Bench, read, write
from benchmarks.measuring import PARATUNE, Result, require, run


def rescore(bench: Bench) -> Iterator[Result]:
    news = write("news.en", read(bench.data / "wmt/txt/newstest2019-ende.en")[::170])
    cases = {
        "forward scores, 150 lists": (bench.model, bench.sources(150)),
        "forward scores by t5-small, 12 lists": ("hf:google-t5/t5-small", news),
    }
    for number, (work, (model, text)) in enumerate(cases.items()):
        lists = "--input", text, "--nbest", 50, "--out", f"lists-{number}"
        run(*PARATUNE, "decode", "--model", model, *EN_DE, *lists, threads=2)
        runs, scores = [], []
        for engine in ("auto", "ctranslate2"):
            found = run(
                sys.executable, SELF / "score_pairs.py", model, lists[-1], engine, bench.device
            )
            seconds, logprobs = json.loads(found.output)
            runs.append(found._replace(seconds=seconds))
            scores.append(logprobs)
        apart = max(abs(a - b) for a, b in zip(*scores, strict=True))
        yield Result(work, "CTranslate2", *runs, 3, require(apart < 1e-3, f"within {apart:.0e}"))
