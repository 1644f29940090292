"""Measures what a large glossary adds to the time of lines that have none of its terms."""

import random
import re
from collections.abc import Iterator
from functools import partial

from benchmarks.inputs import Bench, read, write
from benchmarks.measuring import PARATUNE, Result, medians, require, run
from paratune.corpus.glossary.terms import Glossary, Term
from paratune.text.languages import Languages

_TERMS, _LINES = 10_000, 5_000


def glossary(bench: Bench) -> Iterator[Result]:
    text = bench.sources(_LINES)
    command = *PARATUNE, "decode", "--model", bench.model, "--input", text, *bench.float32
    command += "--threads", 1
    ours, plain = medians(
        partial(run, *command, "--glossary", _absent_terms(bench, read(text))),
        partial(run, *command),
    )
    work = f"{_TERMS:,} terms, {_LINES:,} sentences without any"
    agreement = require(ours.output == plain.output, "the same translations")
    yield Result(work, "no glossary", ours, plain, 0.953, agreement)  # That is under 5% more time.


def _absent_terms(bench: Bench, lines: list[str]) -> str:
    """Takes words and pairs of words from the news, so that many begin as the lines' words do."""
    news = (read(bench.data / f"wmt/txt/newstest{year}-ende.en") for year in (2017, 2018))
    text = " ".join(line for each in news for line in each)
    phrases = {*re.findall(r"\b[a-z]{4,}\b", text), *re.findall(r"\b[a-z]{4,} [a-z]{4,}\b", text)}
    terms = {Term(phrase, (phrase[::-1].title(),)) for phrase in phrases}
    while True:  # A longer match may hide a shorter one.
        whole = Glossary(terms, Languages("en", "de"))
        if not (present := {term for line in lines for term in whole.find(line)}):
            break
        terms -= present
    chosen = random.Random(1).sample(sorted(terms), _TERMS)
    return write("glossary.tsv", ["en\tde", *(f"{t.source}\t{t.allowed[0]}" for t in chosen)])
