"""Loads a translation memory of a million units, and looks lines up in it."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from benchmarks.inputs import EN_DE, SELF, Bench, read, write
from benchmarks.measuring import PARATUNE, run

_UNIT = """  <tu creationdate="20{year}0301T{n:06}Z" creationid="translator">
    <prop type="x-project">manual</prop>
    <tuv xml:lang="en-US"><seg>{0}</seg></tuv>
    <tuv xml:lang="de-DE"><seg>{1}</seg></tuv>
  </tu>
"""
_BOLD = '<bpt i="1">&lt;b&gt;</bpt>{}<ept i="1">&lt;/b&gt;</ept> {}'


class Figure(NamedTuple):
    work: str
    measured: str
    target: str = ""
    is_met: bool = True

    def row(self) -> list[str]:
        return [self.work, self.measured, self.target + " (missed)" * (not self.is_met)]


def memory(bench: Bench, size: int = 1_000_000) -> Iterator[Figure]:
    """The peer of the search for near matches is RapidFuzz, which compares with every unit."""
    prefix = bench.corpus(size)
    pairs = list(zip(read(f"{prefix}.en"), read(f"{prefix}.de"), strict=True))
    known = write("known.en", [pairs[1][0]])  # It matches, so the model is never asked.
    model = "--model", "openai:unused", "--endpoint", "http://127.0.0.1:9/v1", *EN_DE
    for name in (_tsv(pairs), _tmx("memory.tmx", pairs), _tmx("with-codes.tmx", pairs, 20)):
        loaded = run(*PARATUNE, "decode", *model, "--input", known, "--memory", name)
        yield Figure(
            f"loading {size:,} units from `{name}`",
            f"{loaded.seconds:.1f} s ({loaded.cpu_seconds:.1f} CPU-s), "
            f"{loaded.peak_bytes / 1e6:,.0f} MB",
            "30 s, 2,000 MB",
            loaded.seconds < 30 and loaded.peak_bytes < 2e9,
        )
    unseen = bench.news_reference.with_suffix(".en")
    searched = run(sys.executable, SELF / "memory_own.py", "memory.tsv", f"{prefix}.en", unseen)
    found = json.loads(searched.output)
    yield Figure("exact matches", f"{found['exact']:,.0f} lines/s")
    yield Figure(
        "the index of near matches",
        f"{found['indexing']:.1f} s, {searched.peak_bytes / 1e6:,.0f} MB with the memory",
    )
    for kind, (speed, peer_speed, as_close, matched) in found["near"].items():
        yield Figure(
            f"near matches of {kind}",
            f"{speed:.0f} lines/s (RapidFuzz: {peer_speed:.1f}); "
            f"its best match for {as_close} of {matched} lines",
            "100 lines/s",
            speed >= 100,
        )


def _tsv(pairs: list[tuple[str, str]]) -> str:
    cells = ((text.replace("\t", " ").lstrip('"') for text in pair) for pair in pairs)
    return write("memory.tsv", ["en\tde", *map("\t".join, cells)])


def _tmx(name: str, pairs: list[tuple[str, str]], coded_every: int = 0) -> str:
    """Every unit has a date and a property, and some may have inline codes."""
    with Path(name).open("w", encoding="utf-8") as file:
        file.write('<tmx version="1.4"><header srclang="en-US"/><body>\n')
        for n, pair in enumerate(pairs):
            texts = [escape(text) for text in pair]
            if coded_every and n % coded_every == 0:
                texts = [_BOLD.format(*text.partition(" ")[::2]) for text in texts]
            file.write(_UNIT.format(*texts, year=10 + n % 15, n=n % 60 + n // 60 % 60 * 100))
        file.write("</body></tmx>\n")
    return name
