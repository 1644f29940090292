"""Times and checks a memory's searches. It takes the memory, its sources, and some other lines."""

import json
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

from rapidfuzz import fuzz, process

from paratune.corpus.memory.memory import Memory
from paratune.corpus.memory.units import MemoryCorpus
from paratune.engines.guidance import Assets
from paratune.text.languages import Languages

_CHECKED = 50  # RapidFuzz searches for this many lines of each kind.


def timed(look_up: Callable[[str], float], lines: list[str]) -> tuple[list[float], float]:
    """Returns what is found for each line, and the lines per CPU-second."""
    start = time.process_time()
    return list(map(look_up, lines)), len(lines) / (time.process_time() - start)


def edited(line: str, others: list[str], generator: random.Random) -> str:
    """Replaces about every fifth word, and at least one."""
    words = line.split()
    for place in generator.sample(range(len(words)), len(words) // 5 or 1):
        words[place] = generator.choice(generator.choice(others).split())
    return " ".join(words)


def searches(memory: Memory, sources: list[str], unseen: list[str]) -> dict[str, object]:
    generator, lowered = random.Random(1), [source.lower() for source in sources]
    known = generator.sample([source for source in sources if source], 20_000)

    def ours(line: str) -> float:
        return max((match.similarity for match in memory.near(line)), default=0)

    def peers(line: str) -> float:
        best = process.extractOne(line.lower(), lowered, scorer=fuzz.ratio, score_cutoff=60)
        return best[1] / 100 if best else 0

    _, exact = timed(lambda line: memory.translation(line) is not None, known + unseen)
    indexing, near = 1 / timed(ours, ["a"])[1], {}
    for kind, lines in {
        "edited sources": [edited(line, unseen, generator) for line in known[:500]],
        "edited short sources": [edited(s, unseen, generator) for s in known if len(s) < 40][:500],
        "unrelated news": generator.sample(unseen, 500),
    }.items():
        (found, speed), (best, peer_speed) = timed(ours, lines), timed(peers, lines[:_CHECKED])
        as_close = sum(own >= other > 0 for own, other in zip(found, best, strict=False))
        near[kind] = speed, peer_speed, as_close, sum(map(bool, best))
    return {"exact": exact, "indexing": indexing, "near": near}


if __name__ == "__main__":
    loaded = Assets(memory=(MemoryCorpus(sys.argv[1]),)).open(Languages("en", "de")).memory
    assert loaded
    texts = (Path(path).read_text(encoding="utf-8").split("\n")[:-1] for path in sys.argv[2:])
    print(json.dumps(searches(loaded, *texts)))
