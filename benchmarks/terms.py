"""Measures what a glossary does for t5-small: the share of terms, chrF, and the time.

Start it as `python -m benchmarks.terms FOLDER`. The folder has source.en, reference.de,
glossary.tsv, and terms.jsonl with the terms that each line is judged on, as {"order": "Auftrag"}.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import sacrebleu

from benchmarks.inputs import EN_DE, read, write
from benchmarks.measuring import PARATUNE, run
from paratune.metrics.table import MetricOptions


def has_term(translation: str, term: str) -> bool:
    """This rule shares nothing with paratune's: each word appears, but for its last two letters."""
    return all(
        word[: max(3, len(word) - 2)] in translation.lower() for word in term.lower().split()
    )


def main(folder: Path) -> None:
    sources, references = read(folder / "source.en"), read(folder / "reference.de")
    judged = [json.loads(line).values() for line in read(folder / "terms.jsonl")]
    glossary = folder / "glossary.tsv"
    metric = MetricOptions(language="de").build(f"terms:{glossary}")
    decode = *PARATUNE, "decode", "--model", "hf:google-t5/t5-small", *EN_DE, "--threads", 1
    run(*decode, "--input", write("one.en", ["Hello"]))  # Converting the model must not be timed.
    print("| | judged terms | terms:GLOSSARY | chrF | CPU time |\n|" + " --- |" * 5)
    for name, options in ("no glossary", ()), ("--glossary", ("--glossary", glossary)):
        done = run(*decode, "--input", folder / "source.en", *options)
        lines = done.output.split("\n")[:-1]
        right = [has_term(line, t) for line, own in zip(lines, judged, strict=True) for t in own]
        share = metric.score(metric.statistics(lines, [], None, sources).sum(0))
        chrf = sacrebleu.corpus_chrf(lines, [references]).score
        cells = f"{sum(right) / len(right):.1%}", f"{share:.1f}%", f"{chrf:.1f}"
        print(f"| {name} | {' | '.join(cells)} | {done.cpu_seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    data = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(data)
