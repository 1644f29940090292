"""Runs the benchmarks and prints Markdown tables. Start it as `python -m benchmarks [CASE]...`."""

import argparse
import compileall
import os
import sys
from pathlib import Path

import paratune
from benchmarks import cleaning, decoding, learned, rescoring, scale, scoring, training, tuning
from benchmarks.encoding import encode, restart
from benchmarks.glossary import glossary
from benchmarks.inputs import Bench
from benchmarks.measuring import Result, Skipped
from benchmarks.memory import Figure, memory
from benchmarks.pool import pool
from benchmarks.ranking import ranks

CASES = {
    case.__name__.replace("_", "-"): case
    for case in (
        *(scoring.score, ranks, scoring.start, tuning.tune, cleaning.clean, rescoring.rescore),
        *(decoding.decode, decoding.ensemble, glossary, memory, training.train, learned.comet),
        *(scale.scale_clean, scale.scale_train, scale.scale_decode, encode, restart, pool),
    )
}
_HEADERS = {
    Result: ["work", "peer", "paratune", "the peer", "times as fast", "target", "results"],
    Figure: ["work", "measured", "target"],
    scale.Growth: [
        "command",
        "lines",
        "at that size",
        "at ten times",
        "time grows by",
        "bytes a line",
    ],
}


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("cases", nargs="*", help=f"The default is all: {', '.join(CASES)}.")
    parser.add_argument("--device", default="cpu", help="Either cpu or one GPU, such as cuda:0.")
    parser.add_argument("--moses", type=path, help="A folder with Moses' extractor and mert.")
    parser.add_argument("--opusfilter", type=path, help="The path of the opusfilter command.")
    parser.add_argument(
        "--work",
        type=path,
        default=path("runs/bench"),
        help="The folder that keeps the generated inputs.",
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"unknown case: {', '.join(unknown)}")
    if not os.environ.get("PARATUNE_DATA"):
        parser.error("set PARATUNE_DATA to the folder from `paratune fetch bench-all`")
    bench = Bench(
        path(os.environ["PARATUNE_DATA"]), options.device, options.moses, options.opusfilter
    )
    compileall.compile_dir(paratune.__path__[0], quiet=1)  # pip has compiled the peers too.
    options.work.mkdir(parents=True, exist_ok=True)
    os.chdir(options.work)
    kind = None
    for name in options.cases or CASES:
        try:
            for found in CASES[name](bench):
                if isinstance(found, str):
                    print(found, file=sys.stderr)
                    continue
                if type(found) is not kind:
                    header = _HEADERS[kind := type(found)]
                    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
                print(f"| {' | '.join(found.row())} |", flush=True)
        except Skipped as reason:
            print(reason, file=sys.stderr)


main()
